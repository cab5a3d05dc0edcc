#include "acceleration/isolation/protocol.h"

#include <algorithm>

#include "base/status_macros.h"
#include "base/version.h"

namespace gearbox {
namespace wire {

// Without its quantisation, which the app knows.
static void Code(Coder& coder, TensorCopy& tensor) {
  coder.Enum(tensor.type, kTfLiteFloat8E5M2);
  coder(tensor.shape, tensor.bytes, tensor.runs);
  coder.Require(tensor.HasSoundRuns());
}

static void Code(Coder& coder, Candidate& candidate) {
  bool has_plugin = candidate.plugin.ok();
  std::string_view plugin = has_plugin ? *candidate.plugin : candidate.plugin.status().message();
  std::string_view settings = candidate.settings.flatbuffer();
  bool has_leftovers = candidate.for_leftovers != nullptr;
  coder(candidate.name, candidate.kind, has_plugin, plugin, settings, candidate.options,
        candidate.cache_directory, candidate.excluded_ops, candidate.excluded_nodes,
        candidate.is_default, has_leftovers);
  if (coder.is_reading()) {
    candidate.plugin = std::string(plugin);
    if (!has_plugin) candidate.plugin = Unavailable(plugin);
    absl::StatusOr<Settings> read = Settings::FromFlatBuffer(std::string(settings));
    coder.Require(read.ok());
    if (read.ok()) candidate.settings = *std::move(read);
    if (has_leftovers) candidate.for_leftovers = std::make_shared<Candidate>();
  }
  if (has_leftovers) coder(const_cast<Candidate&>(*candidate.for_leftovers));
}

static void Code(Coder& coder, protocol::Op& op) { coder(op.code, op.name, op.version); }

}  // namespace wire

namespace protocol {
namespace {

// A delegate that writes to a descriptor that is not its own must not be taken for the child.
constexpr uint64_t kFrameMark = 0x01'58'4F'42'52'41'45'47;
constexpr uint64_t kMaxMessageBytes = std::min<uint64_t>(uint64_t{1} << 33, SIZE_MAX / 4);
// A message up to this size goes in one piece with its header, so the reader is woken only once.
constexpr size_t kMostJoinedBytes = 64 << 10;
// Beyond this, a message gets memory only as its bytes arrive, since its header may be wrong.
constexpr size_t kMostTrustedBytes = 16 << 20;

}  // namespace

std::string Greeting() { return absl::StrCat("Gearbox ", kVersion); }

bool HasKernel(const tflite::OpResolver& resolver, const Op& op) {
  const auto code = static_cast<tflite::BuiltinOperator>(op.code);
  return (code == tflite::BuiltinOperator_CUSTOM ? resolver.FindOp(op.name.c_str(), op.version)
                                                 : resolver.FindOp(code, op.version)) != nullptr;
}

void Code(wire::Coder& coder, Job& job) {
  coder(job.candidate, job.plugin_options, job.cache_directory, job.probes, job.is_model_shared,
        job.model_bytes, job.plugins, job.ops);
}

void Code(wire::Coder& coder, Request& request) {
  coder.Enum(request.kind, Request::Kind::kTearDown);
  coder(request.body, request.inputs);
}

std::string EncodeRequest(Request::Kind kind, std::string_view body, const TensorCopies& inputs) {
  return wire::Encode(static_cast<int>(kind), body, inputs);
}

void Code(wire::Coder& coder, Reply& reply) {
  coder.Enum(reply.outcome, Outcome::kNoNodes);
  coder.Enum(reply.code, absl::StatusCode::kDataLoss);
  int64_t nanoseconds = reply.duration.count();
  coder(reply.reason, nanoseconds, reply.tensors, reply.is_transient, reply.body, reply.reports);
  if (coder.is_reading()) reply.duration = std::chrono::nanoseconds(nanoseconds);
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
  if (header[0] != kFrameMark || header[1] > kMaxMessageBytes) {
    return absl::DataLossError("it sent bytes that are no message");
  }
  std::string message;
  for (size_t done = 0; done < header[1]; done = message.size()) {
    message.resize(std::min<size_t>(header[1], 2 * done + kMostTrustedBytes));
    GEARBOX_RETURN_IF_ERROR(channel.Read(&message[done], message.size() - done, keep_waiting));
  }
  return message;
}

}  // namespace protocol
}  // namespace gearbox
