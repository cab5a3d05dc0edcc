// What the app and the process that holds a candidate say to each other. Both must be of one
// release, which the greeting checks, so none of this is a stored format.
//
// The child greets. The app sends a Job and then the model, and gets a Reply that says whether the
// child has all that it needs. After that, each Request gets one Reply.
//
// Validation and a runner set a candidate up and tear it down with the same requests. Validation
// then sends tensors by value, since it keeps them packed and may have only a thread to talk to. A
// runner's tensors are in shared memory; shared_protocol.h has the bodies of those requests.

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
#include "acceleration/execution/tensor_copy.h"
#include "acceleration/record.h"
#include "base/process.h"
#include "base/wire.h"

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
  // Tensors of the primary subgraph to return after the outputs.
  std::vector<int> probes;
  bool is_model_shared = false;  // It follows as a SharedMemory, and not as plain bytes.
  size_t model_bytes = 0;
  // What the app has, and so the child must: plugins, and kernels for the model's ops.
  std::vector<std::string> plugins;
  std::vector<Op> ops;
};

struct Request {
  enum class Kind : uint8_t {
    kCreate,   // The delegates.
    kPrepare,  // One entry point. The body is its signature and its InputShapes.
    kRun,      // The entry point that was prepared last, on `inputs`.
    kTime,     // Some more runs on the last inputs.
    // These are a runner's.
    kConfigure,
    kMap,
    kRestoreState,  // The body is a ModelState's variables and its tables.
    kRunShared,
    kTrimMemory,
    // The last request.
    kTearDown,
  };

  Kind kind = Kind::kCreate;
  std::string_view body;
  TensorCopies inputs;
};

struct Reply {
  // Only kPrepare gives kNoNodes, and the candidate can be used after that.
  Outcome outcome = Outcome::kOk;
  std::string reason;
  // Of the step of set-up, or of one run with the copies of its inputs and outputs.
  std::chrono::nanoseconds duration{};
  TensorCopies tensors;
  absl::StatusCode code = absl::StatusCode::kOk;
  bool is_transient = false;  // The failure came of a shortage.
  std::string body;
  std::string reports;  // For PlayReports.
};

// For wire::Encode and wire::Decode.
void Code(wire::Coder& coder, Job& job);
void Code(wire::Coder& coder, Request& request);
void Code(wire::Coder& coder, Reply& reply);
// The same bytes as for a Request, without a copy of the inputs.
std::string EncodeRequest(Request::Kind kind, std::string_view body = {},
                          const TensorCopies& inputs = {});

absl::Status Send(const Channel& channel, std::string_view message,
                  Channel::KeepWaiting keep_waiting);
// kDataLoss for bytes that are no message.
absl::StatusOr<std::string> Receive(const Channel& channel, Channel::KeepWaiting keep_waiting);

}  // namespace gearbox::protocol
