#include "acceleration/isolation/protocol.h"

#include <algorithm>

#include "base/status_macros.h"
#include "base/version.h"
#include "base/wire.h"

namespace gearbox::protocol {
namespace {

// A delegate that writes to a descriptor that is not its own must not be taken for the child.
constexpr uint64_t kFrameMark = 0x01'58'4F'42'52'41'45'47;
constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 33;
// A message up to this size goes in one piece with its header, so the reader is woken only once.
constexpr size_t kMostJoinedBytes = 64 << 10;

using wire::Reader;
using wire::Writer;

// Without their quantisation, which the app knows.
void Write(const TensorCopies& tensors, Writer& out) {
  out.Count(tensors.size());
  for (const TensorCopy& tensor : tensors) {
    out.Number(tensor.type);
    out.Ints(tensor.shape);
    out.Text(tensor.bytes);
    out.Ints(tensor.runs);
  }
}

void Read(Reader& in, TensorCopies& tensors) {
  constexpr int kLastType = 31;
  tensors = TensorCopies(in.Count());
  for (TensorCopy& tensor : tensors) {
    tensor.type = static_cast<TfLiteType>(in.UpTo(kLastType));
    tensor.shape = in.Ints();
    tensor.bytes = in.Text();
    tensor.runs = in.Ints();
    if (!tensor.HasSoundRuns()) in.Fail();
  }
}

void Write(const Candidate& candidate, Writer& out) {
  out.Text(candidate.name);
  out.Text(candidate.kind);
  out.Flag(candidate.plugin.ok());
  out.Text(candidate.plugin.value_or(std::string(candidate.plugin.status().message())));
  out.Text({candidate.settings.flatbuffer().data(), candidate.settings.flatbuffer().size()});
  out.Options(candidate.options);
  out.Text(candidate.cache_directory);
  out.Texts({candidate.excluded_ops.begin(), candidate.excluded_ops.end()});
  out.Ints(std::vector<int>(candidate.excluded_nodes.begin(), candidate.excluded_nodes.end()));
  out.Flag(candidate.is_default);
  out.Flag(candidate.for_leftovers != nullptr);
  if (candidate.for_leftovers) Write(*candidate.for_leftovers, out);
}

void Read(Reader& in, Candidate& candidate) {
  candidate.name = in.Text();
  candidate.kind = in.Text();
  const bool has_plugin = in.Flag();
  candidate.plugin = in.Text();
  if (!has_plugin) candidate.plugin = Unavailable(*candidate.plugin);
  absl::StatusOr<Settings> settings = Settings::FromFlatBuffer(in.Text());
  if (!settings.ok()) return in.Fail();
  candidate.settings = *std::move(settings);
  candidate.options = in.Options();
  candidate.cache_directory = in.Text();
  for (const std::string& op : in.Texts()) candidate.excluded_ops.insert(op);
  for (const int node : in.Ints()) candidate.excluded_nodes.insert(node);
  candidate.is_default = in.Flag();
  if (!in.Flag()) return;
  const auto for_leftovers = std::make_shared<Candidate>();
  Read(in, *for_leftovers);
  candidate.for_leftovers = for_leftovers;
}

}  // namespace

std::string Greeting() { return absl::StrCat("Gearbox ", kVersion); }

bool HasKernel(const tflite::OpResolver& resolver, const Op& op) {
  const auto code = static_cast<tflite::BuiltinOperator>(op.code);
  return (code == tflite::BuiltinOperator_CUSTOM ? resolver.FindOp(op.name.c_str(), op.version)
                                                 : resolver.FindOp(code, op.version)) != nullptr;
}

std::string Encode(const Job& job) {
  Writer out;
  Write(job.candidate, out);
  out.Options(job.plugin_options);
  out.Text(job.cache_directory);
  out.Ints(job.probes);
  out.Flag(job.is_model_shared);
  out.Count(job.model_bytes);
  out.Texts(job.plugins);
  out.Count(job.ops.size());
  for (const auto& [code, name, version] : job.ops) {
    out.Number(code);
    out.Text(name);
    out.Number(version);
  }
  return out.Take();
}

bool Decode(std::string_view bytes, Job& job) {
  Reader in(bytes);
  Read(in, job.candidate);
  job.plugin_options = in.Options();
  job.cache_directory = in.Text();
  job.probes = in.Ints();
  job.is_model_shared = in.Flag();
  job.model_bytes = static_cast<size_t>(in.Number());
  job.plugins = in.Texts();
  job.ops.resize(in.Count());
  for (auto& [code, name, version] : job.ops) {
    code = in.Int();
    name = in.Text();
    version = in.Int();
  }
  return in.Finished();
}

std::string Encode(Request::Kind kind, std::string_view body, const TensorCopies& inputs) {
  Writer out;
  out.Number(static_cast<int>(kind));
  out.Text(body);
  Write(inputs, out);
  return out.Take();
}

bool Decode(std::string_view bytes, Request& request) {
  Reader in(bytes);
  request.kind = static_cast<Request::Kind>(in.UpTo(static_cast<int>(Request::Kind::kTearDown)));
  request.body = in.Text();
  Read(in, request.inputs);
  return in.Finished();
}

std::string Encode(const Reply& reply) {
  Writer out;
  out.Number(static_cast<int>(reply.outcome));
  out.Text(reply.reason);
  out.Number(reply.duration.count());
  Write(reply.tensors, out);
  out.Number(static_cast<int>(reply.code));
  out.Flag(reply.is_transient);
  out.Text(reply.body);
  out.Text(reply.reports);
  return out.Take();
}

bool Decode(std::string_view bytes, Reply& reply) {
  Reader in(bytes);
  reply.outcome = static_cast<Outcome>(in.UpTo(static_cast<int>(Outcome::kNoNodes)));
  reply.reason = in.Text();
  reply.duration = std::chrono::nanoseconds(in.Number());
  Read(in, reply.tensors);
  reply.code =
      static_cast<absl::StatusCode>(in.UpTo(static_cast<int>(absl::StatusCode::kDataLoss)));
  reply.is_transient = in.Flag();
  reply.body = in.Text();
  reply.reports = in.Text();
  return in.Finished();
}

std::string EncodeShapes(const std::string& signature, const InputShapes& shapes) {
  Writer out;
  out.Text(signature);
  out.Count(shapes.size());
  for (const auto& [position, shape] : shapes) {
    out.Count(position);
    out.Ints(shape);
  }
  return out.Take();
}

bool DecodeShapes(std::string_view bytes, std::string& signature, InputShapes& shapes) {
  Reader in(bytes);
  signature = in.Text();
  for (size_t left = in.Count(); left > 0; --left) {
    const auto position = static_cast<size_t>(in.Number());
    shapes[position] = in.Ints();
  }
  return in.Finished();
}

absl::Status Send(const Channel& channel, std::string_view message,
                  Channel::KeepWaiting keep_waiting) {
  const uint64_t header[] = {kFrameMark, message.size()};
  std::string first(reinterpret_cast<const char*>(header), sizeof header);
  if (message.size() <= kMostJoinedBytes) first.append(std::exchange(message, {}));
  GEARBOX_RETURN_IF_ERROR(channel.Write(first, keep_waiting));
  return channel.Write(message, keep_waiting);
}

absl::StatusOr<std::string> Receive(const Channel& channel, Channel::KeepWaiting keep_waiting) {
  uint64_t header[2];
  GEARBOX_RETURN_IF_ERROR(channel.Read(header, sizeof header, keep_waiting));
  if (header[0] != kFrameMark || header[1] > std::min<uint64_t>(kMaxMessageBytes, SIZE_MAX)) {
    return absl::DataLossError("it sent bytes that are no message");
  }
  std::string message(header[1], '\0');
  GEARBOX_RETURN_IF_ERROR(channel.Read(message.data(), message.size(), keep_waiting));
  return message;
}

}  // namespace gearbox::protocol
