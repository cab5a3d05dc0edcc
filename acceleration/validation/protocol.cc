#include "acceleration/validation/protocol.h"

#include <algorithm>
#include <cstring>

#include "base/status_macros.h"
#include "base/version.h"

namespace gearbox::protocol {
namespace {

// A delegate that writes to a descriptor that is not its own must not be taken for the child.
constexpr uint64_t kFrameMark = 0x01'58'4F'42'52'41'45'47;
constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 33;

class Writer {
 public:
  void Number(int64_t value) { bytes_.append(reinterpret_cast<const char*>(&value), sizeof value); }
  void Count(size_t count) { Number(static_cast<int64_t>(count)); }
  void Text(std::string_view text) {
    Count(text.size());
    bytes_.append(text);
  }
  void Ints(const std::vector<int>& values) {
    Count(values.size());
    for (const int value : values) Number(value);
  }
  void Texts(const std::vector<std::string>& texts) {
    Count(texts.size());
    for (const std::string& text : texts) Text(text);
  }
  void Options(const std::map<std::string, std::string>& options) {
    Count(options.size());
    for (const auto& [key, value] : options) {
      Text(key);
      Text(value);
    }
  }
  // Without their quantisation, which the app knows.
  void Tensors(const TensorCopies& tensors) {
    Count(tensors.size());
    for (const TensorCopy& tensor : tensors) {
      Number(tensor.type);
      Ints(tensor.shape);
      Text(tensor.bytes);
      Ints(tensor.runs);
    }
  }

  std::string Take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// After a fault it gives zeros and empty text.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  void Fail() {
    failed_ = true;
    rest_ = {};
  }
  bool Finished() const { return !failed_ && rest_.empty(); }

  int64_t Number() {
    int64_t value = 0;
    if (rest_.size() < sizeof value) {
      Fail();
      return 0;
    }
    std::memcpy(&value, rest_.data(), sizeof value);
    rest_.remove_prefix(sizeof value);
    return value;
  }
  int64_t UpTo(int64_t highest) {
    const int64_t value = Number();
    if (value >= 0 && value <= highest) return value;
    Fail();
    return 0;
  }
  // Of things that take at least `bytes_each`.
  size_t Count(size_t bytes_each = sizeof(int64_t)) {
    const auto count = static_cast<uint64_t>(Number());
    if (count <= rest_.size() / bytes_each) return count;
    Fail();
    return 0;
  }
  std::string Text() {
    const size_t size = Count(1);
    std::string text(rest_.substr(0, size));
    rest_.remove_prefix(size);
    return text;
  }
  std::vector<int> Ints() {
    std::vector<int> values(Count());
    for (int& value : values) value = static_cast<int>(Number());
    return values;
  }
  std::vector<std::string> Texts() {
    std::vector<std::string> texts(Count());
    for (std::string& text : texts) text = Text();
    return texts;
  }
  std::map<std::string, std::string> Options() {
    std::map<std::string, std::string> options;
    for (size_t left = Count(); left > 0; --left) {
      const std::string key = Text();
      options[key] = Text();
    }
    return options;
  }
  TensorCopies Tensors() {
    constexpr int kLastType = 31;
    TensorCopies tensors(Count());
    for (TensorCopy& tensor : tensors) {
      tensor.type = static_cast<TfLiteType>(UpTo(kLastType));
      tensor.shape = Ints();
      tensor.bytes = Text();
      tensor.runs = Ints();
      if (!tensor.HasSoundRuns()) Fail();
    }
    return tensors;
  }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

void Write(const Candidate& candidate, Writer& out) {
  out.Text(candidate.name);
  out.Text(candidate.kind);
  out.Number(candidate.plugin.ok() ? 1 : 0);
  out.Text(candidate.plugin.value_or(std::string(candidate.plugin.status().message())));
  out.Text({candidate.settings.flatbuffer().data(), candidate.settings.flatbuffer().size()});
  out.Options(candidate.options);
  out.Text(candidate.cache_directory);
  out.Texts({candidate.excluded_ops.begin(), candidate.excluded_ops.end()});
  out.Ints({candidate.excluded_nodes.begin(), candidate.excluded_nodes.end()});
  out.Number(candidate.is_default ? 1 : 0);
  out.Number(candidate.for_leftovers ? 1 : 0);
  if (candidate.for_leftovers) Write(*candidate.for_leftovers, out);
}

void Read(Reader& in, Candidate& candidate) {
  candidate.name = in.Text();
  candidate.kind = in.Text();
  const bool has_plugin = in.Number() != 0;
  candidate.plugin = in.Text();
  if (!has_plugin) candidate.plugin = Unavailable(*candidate.plugin);
  absl::StatusOr<Settings> settings = Settings::FromFlatBuffer(in.Text());
  if (!settings.ok()) return in.Fail();
  candidate.settings = *std::move(settings);
  candidate.options = in.Options();
  candidate.cache_directory = in.Text();
  for (const std::string& op : in.Texts()) candidate.excluded_ops.insert(op);
  for (const int node : in.Ints()) candidate.excluded_nodes.insert(node);
  candidate.is_default = in.Number() != 0;
  if (in.Number() == 0) return;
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
  out.Text(job.signature);
  out.Count(job.shapes.size());
  for (const auto& [position, shape] : job.shapes) {
    out.Count(position);
    out.Ints(shape);
  }
  out.Ints(job.probes);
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
  job.signature = in.Text();
  for (size_t left = in.Count(); left > 0; --left) {
    const auto position = static_cast<size_t>(in.Number());
    job.shapes[position] = in.Ints();
  }
  job.probes = in.Ints();
  job.plugins = in.Texts();
  job.ops.resize(in.Count());
  for (auto& [code, name, version] : job.ops) {
    code = static_cast<int>(in.Number());
    name = in.Text();
    version = static_cast<int>(in.Number());
  }
  return in.Finished();
}

std::string Encode(Request::Kind kind, const TensorCopies& inputs) {
  Writer out;
  out.Number(static_cast<int>(kind));
  out.Tensors(inputs);
  return out.Take();
}

bool Decode(std::string_view bytes, Request& request) {
  Reader in(bytes);
  request.kind = static_cast<Request::Kind>(in.UpTo(static_cast<int>(Request::Kind::kTearDown)));
  request.inputs = in.Tensors();
  return in.Finished();
}

std::string Encode(const Reply& reply) {
  Writer out;
  out.Number(static_cast<int>(reply.outcome));
  out.Text(reply.reason);
  out.Number(reply.duration.count());
  out.Tensors(reply.tensors);
  out.Number(reply.is_transient ? 1 : 0);
  return out.Take();
}

bool Decode(std::string_view bytes, Reply& reply) {
  Reader in(bytes);
  reply.outcome = static_cast<Outcome>(in.UpTo(static_cast<int>(Outcome::kNoNodes)));
  reply.reason = in.Text();
  reply.duration = std::chrono::nanoseconds(in.Number());
  reply.tensors = in.Tensors();
  reply.is_transient = in.Number() != 0;
  return in.Finished();
}

absl::Status Send(const Channel& channel, std::string_view message,
                  Channel::KeepWaiting keep_waiting) {
  const uint64_t header[] = {kFrameMark, message.size()};
  GEARBOX_RETURN_IF_ERROR(
      channel.Write({reinterpret_cast<const char*>(header), sizeof header}, keep_waiting));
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
