#include "acceleration/isolation/connection.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "base/file_handle.h"
#include "base/os.h"
#include "base/path.h"
#include "base/sanitiser.h"
#include "base/shared_library.h"
#include "base/status_macros.h"
#include "base/system.h"
#include "runtime/c/views/op_name.h"

namespace gearbox {
namespace {

using Clock = std::chrono::steady_clock;
using protocol::Reply;

// A driver may compile a program for each node.
constexpr std::chrono::seconds kLeastSetUpLimit(20);
constexpr std::chrono::seconds kSetUpLimitPerNode(1);
constexpr int kMostNodesAllowedFor = 280;
// For the child to start and take the model, before the candidate's own time begins.
constexpr std::chrono::seconds kStartTimeLimit(20);
// A longer gap between two looks at the clock means that the app was suspended.
constexpr std::chrono::milliseconds kLongestTick(250);
// Named like a library, since Android installs no other kind of program from an APK.
constexpr const char* kChildName =
    kIsWindows ? "gearbox_validation_child.exe" : "libgearbox_validation_child.so";
constexpr std::chrono::microseconds kEndingPause(200);
#ifdef GEARBOX_ADDRESS_SANITISER
constexpr bool kExitCodeCounts = false;  // A driver's leaks would set it.
#else
constexpr bool kExitCodeCounts = true;
#endif

std::atomic<const char*> declared_program_name{nullptr};

// Those of the model's ops that the app has a kernel for.
std::vector<protocol::Op> OpsWithKernels(const InterpreterParts& parts) {
  std::vector<protocol::Op> ops;
  const absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> cpu =
      DelegatedInterpreter::Create(parts);
  if (!cpu.ok()) return ops;
  const tflite::Interpreter& interpreter = (*cpu)->interpreter();
  for (int subgraph = 0; subgraph < static_cast<int>(interpreter.subgraphs_size()); ++subgraph) {
    for (int i = 0; const auto* node = interpreter.node_and_registration(subgraph, i); ++i) {
      protocol::Op op = {node->second.builtin_code, OpName(node->second), node->second.version};
      const auto is_it = [&op](const protocol::Op& other) {
        return other.code == op.code && other.name == op.name && other.version == op.version;
      };
      if (protocol::HasKernel(*parts.resolver, op) && std::none_of(ops.begin(), ops.end(), is_it)) {
        ops.push_back(std::move(op));
      }
    }
  }
  return ops;
}

std::vector<std::string> Plugins(const Candidate& first, const PluginRegistry& registry) {
  const std::vector<std::string> known = registry.Names();
  std::vector<std::string> plugins;
  for (const Candidate* one = &first; one != nullptr; one = one->for_leftovers.get()) {
    if (one->plugin.ok() && std::binary_search(known.begin(), known.end(), *one->plugin)) {
      plugins.push_back(*one->plugin);
    }
  }
  return plugins;
}

// The program that is shipped beside this library, for hosts such as a JVM whose main() is not
// the app's. Empty if there is none.
std::string ShippedChild() {
  const std::string folder = FolderOf(SharedLibrary::OwnPath());
  if (folder.empty()) return "";  // A program that was found on the PATH.
  const std::string child = folder + kChildName;
  const bool is_in_archive = absl::StrContains(child, "!/");
  return is_in_archive || FactsOf(child) ? child : "";
}

bool IsTransient(const ChildProcess::Ending& ending) {
  return ending.was_killed || ending.exit_code == protocol::kShortageExitCode;
}

std::string Describe(const ChildProcess::Ending& ending) {
  const bool was_short = ending.exit_code == protocol::kShortageExitCode;
  return was_short ? "ran out of memory, disk or descriptors" : ending.Describe();
}

}  // namespace

std::chrono::nanoseconds DefaultSetUpLimit(const InterpreterParts& parts) {
  const absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> cpu =
      DelegatedInterpreter::Create(parts);
  int nodes = 0;
  for (size_t index = 0; cpu.ok() && index < (*cpu)->interpreter().subgraphs_size(); ++index) {
    nodes += (*cpu)->placement(static_cast<int>(index)).total_nodes;
  }
  return kLeastSetUpLimit + kSetUpLimitPerNode * std::min(nodes, kMostNodesAllowedFor);
}

void DeclareProgramAsChild(const char* name) { declared_program_name = name; }

absl::Status Connection::StartChild(std::string program, const InterpreterParts& parts,
                                    protocol::Job job, SendModel send_model) {
  if (kOs == Os::kIos) return Unavailable("iOS lets no app start a process");
  const char* const declared = declared_program_name;
  const bool has_own_registry = parts.registry != &PluginRegistry::Global();
  if (program.empty() && declared == nullptr && !has_own_registry) program = ShippedChild();
  std::string name = program;
  if (program.empty()) {
    if (declared == nullptr) {
      return Unavailable("the app names no child_program and does not call ServeValidationIfAsked");
    }
    if (has_own_registry) {
      return Unavailable("a child process would not see the app's own plugin registry");
    }
    program = ProgramPath();
    name = declared;
  }
  job.plugins = Plugins(job.candidate, *parts.registry);
  job.ops = OpsWithKernels(parts);
  job.model_bytes = parts.model->bytes().size();
  GEARBOX_ASSIGN_OR_RETURN(child_, ChildProcess::Spawn(program, {name, protocol::kChildFlag}));
  time_limit_ = kStartTimeLimit;
  spent_ = {};
  absl::Status status = Greet(name, job, send_model);
  const auto ending = absl::IsAborted(status) ? AwaitEnding() : std::nullopt;
  if (!status.ok()) child_.reset();
  if (ending && IsTransient(*ending)) {
    return OverLimit("its process ", Describe(*ending), " as it started");
  }
  return status;
}

absl::Status Connection::Greet(const std::string& name, const protocol::Job& job,
                               SendModel send_model) {
  last_tick_ = Clock::now();
  const auto keep_waiting = [this] { return KeepWaiting(); };
  const absl::StatusOr<std::string> greeting = protocol::Receive(channel(), keep_waiting);
  if (greeting.value_or("") != protocol::Greeting()) {
    return {greeting.ok() ? absl::StatusCode::kUnavailable : greeting.status().code(),
            absl::StrCat(name, " did not answer as a validation child of ", protocol::Greeting())};
  }
  GEARBOX_RETURN_IF_ERROR(At(name, Send(wire::Encode(job))));
  GEARBOX_RETURN_IF_ERROR(At(name, send_model(channel(), keep_waiting)));
  const absl::StatusOr<Reply> ready = Receive();
  if (!ready.ok()) return At(name, ready.status());
  return ready->outcome == Outcome::kOk ? absl::OkStatus() : Unavailable(ready->reason);
}

absl::Status Connection::KeepWaiting() {
  const auto now = Clock::now();
  spent_ += std::min<Duration>(now - std::exchange(last_tick_, now), kLongestTick);
  GEARBOX_RETURN_IF_ERROR(interrupt_());
  // What the child forked may keep the channel open.
  if (child_ != nullptr && child_->Poll()) return absl::AbortedError("it ended");
  return spent_ < time_limit_ ? absl::OkStatus() : absl::DeadlineExceededError("no answer in time");
}

absl::Status Connection::Send(std::string_view request) {
  last_tick_ = Clock::now();
  return protocol::Send(channel(), request, [this] { return KeepWaiting(); });
}

absl::StatusOr<Reply> Connection::Receive() {
  GEARBOX_ASSIGN_OR_RETURN(const std::string message,
                           protocol::Receive(channel(), [this] { return KeepWaiting(); }));
  Reply reply;
  if (!wire::Decode(message, reply)) return absl::DataLossError("it sent a malformed reply");
  return reply;
}

std::optional<ChildProcess::Ending> Connection::AwaitEnding() {
  while (KeepWaiting().ok()) std::this_thread::sleep_for(kEndingPause);
  return child_->Poll();
}

Connection::Loss Connection::Lose(const absl::Status& cause, const std::string& when) {
  const bool timed_out = absl::IsDeadlineExceeded(cause);
  Loss loss = {timed_out ? Outcome::kTimedOut : Outcome::kCrashed};
  if (child_ != nullptr && absl::IsAborted(cause)) loss.ending = AwaitEnding();
  loss.is_transient = loss.ending ? IsTransient(*loss.ending) : absl::IsResourceExhausted(cause);
  if (timed_out) {
    const auto limit = std::chrono::duration_cast<std::chrono::milliseconds>(time_limit_);
    loss.reason = absl::StrCat("it passed its deadline of ", limit.count(), " ms ", when);
  } else if (loss.ending) {
    loss.reason = absl::StrCat("its process ", Describe(*loss.ending), " ", when);
    const std::string words = child_->LastWords();
    if (!words.empty()) absl::StrAppend(&loss.reason, "; its last output was: ", words);
  } else {
    loss.reason = absl::StrCat("contact was lost ", when, ": ", cause.message());
  }
  child_.reset();
  return loss;
}

std::optional<Connection::Loss> Connection::AwaitExit() {
  const std::optional<ChildProcess::Ending> ending = AwaitEnding();
  if (ending && !ending->signal && (!kExitCodeCounts || ending->exit_code.value_or(0) == 0)) {
    return std::nullopt;
  }
  return Lose(ending ? absl::AbortedError("") : absl::DeadlineExceededError(""),
              "at exit, after teardown");
}

}  // namespace gearbox
