// What the app and the process that tries a candidate say to each other. Both must be of one
// release, which the greeting checks, so none of this is a stored format.
//
// The child greets. The app sends a Job and then the model, and gets a Reply that says whether the
// child has all that it needs. After that, each Request gets one Reply.

#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/execution/delegated_interpreter.h"
#include "acceleration/record.h"
#include "acceleration/validation/tensor_copy.h"
#include "base/process.h"

namespace gearbox::protocol {

inline constexpr char kChildFlag[] = "--gearbox-validation-child";
// How a child ends when it cannot go on for lack of memory, disk or descriptors: EX_TEMPFAIL.
inline constexpr int kShortageExitCode = 75;
std::string Greeting();

struct Op {
  int code = 0;      // A BuiltinOperator.
  std::string name;  // As OpName spells it.
  int version = 1;
};

bool HasKernel(const tflite::OpResolver& resolver, const Op& op);

struct Job {
  Candidate candidate;
  std::map<std::string, std::string> plugin_options;
  std::string cache_directory;
  std::string signature;
  InputShapes shapes;
  // Tensors of the primary subgraph to return after the outputs.
  std::vector<int> probes;
  // What the app has, and so the child must: plugins, and kernels for the model's ops.
  std::vector<std::string> plugins;
  std::vector<Op> ops;
};

struct Request {
  enum class Kind : uint8_t {
    kSetUp,
    kRun,
    kTime,  // Some more runs on the last inputs.
    kTearDown,
  };

  Kind kind = Kind::kSetUp;
  TensorCopies inputs;
};

struct Reply {
  Outcome outcome = Outcome::kOk;
  std::string reason;
  // Of the set-up, or of one run with the copies of its inputs and outputs.
  std::chrono::nanoseconds duration{};
  TensorCopies tensors;
  bool is_transient = false;  // The failure came of a shortage.
};

std::string Encode(const Job& job);
std::string Encode(Request::Kind kind, const TensorCopies& inputs);
std::string Encode(const Reply& reply);
// False if the bytes are malformed.
bool Decode(std::string_view bytes, Job& job);
bool Decode(std::string_view bytes, Request& request);
bool Decode(std::string_view bytes, Reply& reply);

absl::Status Send(const Channel& channel, std::string_view message,
                  Channel::KeepWaiting keep_waiting);
// kDataLoss for bytes that are no message.
absl::StatusOr<std::string> Receive(const Channel& channel, Channel::KeepWaiting keep_waiting);

}  // namespace gearbox::protocol
