#include "acceleration/validation/trial_server.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "acceleration/validation/child.h"
#include "base/fatal_signals.h"
#include "base/fingerprint.h"
#include "base/os.h"
#include "base/shortage.h"
#include "base/statistics.h"
#include "base/status_macros.h"
#include "base/system.h"
#include "runtime/kernels/linked_kernels.h"
#include "schema/model_generated.h"

namespace gearbox {
namespace {

using Clock = std::chrono::steady_clock;
using protocol::Reply;
using protocol::Request;
using std::chrono::nanoseconds;

// One round of timing: runs that warm the caches again, then runs that count.
constexpr std::chrono::microseconds kWarmUpTime(1000);
constexpr std::chrono::microseconds kRoundTime(3000);
// Workers that have just woken may share a core until the scheduler spreads them.
constexpr int kLongerWithWorkers = 10;
constexpr size_t kMaxRunsInRound = 255;
// A slower run gains nothing from a warm-up.
constexpr std::chrono::milliseconds kSlowRun(50);
// Longer than a scheduler tick, at which other threads' CPU time is booked.
constexpr std::chrono::milliseconds kQuietWindow(kIsWindows ? 20 : 5);
constexpr int kMaxQuietWindows = 20;

std::atomic<const char*> declared_program_name{nullptr};

absl::Status Forever() { return absl::OkStatus(); }

Reply FailureReply(Outcome outcome, const absl::Status& status) {
  const int error = errno;
  Reply reply = {outcome, std::string(status.message())};
  reply.is_transient =
      IsShortage(error) || absl::IsResourceExhausted(status) || absl::IsDataLoss(status);
  return reply;
}

nanoseconds OtherThreadsTime() { return ProcessCpuTime() - ThreadCpuTime(); }

// A back end's workers spin for a while after a run, which would slow the next candidate's turn.
// False if there were none.
bool WaitForWorkersToRest(nanoseconds before) {
  for (int window = 0; window < kMaxQuietWindows; ++window) {
    const nanoseconds now = OtherThreadsTime();
    if (now - before < kWarmUpTime / 4) return window > 0;
    before = now;
    std::this_thread::sleep_for(kQuietWindow);
  }
  return true;
}

class TrialServer {
 public:
  TrialServer(const protocol::Job& job, const InterpreterParts& parts) : job_(job), parts_(parts) {}

  Reply Answer(Request& request) {
    if (request.kind == Request::Kind::kSetUp) return SetUp();
    if (request.kind == Request::Kind::kTearDown || interpreter_ == nullptr) {
      interpreter_.reset();
      return {};
    }
    if (request.kind == Request::Kind::kTime) return Time();
    inputs_ = std::move(request.inputs);
    if (const absl::Status status = Run(); !status.ok()) {
      return FailureReply(Outcome::kExecutionError, status);
    }
    return {Outcome::kOk, "", last_run_, outputs_};
  }

 private:
  Reply SetUp() {
    const auto start = Clock::now();
    if (const absl::Status status = Create(); !status.ok()) {
      const bool is_missing = absl::IsUnavailable(status);
      return FailureReply(is_missing ? Outcome::kUnavailable : Outcome::kCompilationError, status);
    }
    if (const absl::Status status = Allocate(); !status.ok()) {
      return FailureReply(Outcome::kCompilationError, status);
    }
    if (interpreter_->IsIdle()) return {Outcome::kNoNodes, "it took no node of the graph"};
    return {Outcome::kOk, "", Clock::now() - start};
  }

  absl::Status Create() {
    GEARBOX_ASSIGN_OR_RETURN(interpreter_, DelegatedInterpreter::Create(parts_, job_.candidate));
    return absl::OkStatus();
  }

  absl::Status Allocate() {
    GEARBOX_ASSIGN_OR_RETURN(entry_, interpreter_->Find(job_.signature));
    GEARBOX_RETURN_IF_ERROR(interpreter_->ExposeTensors(job_.probes));
    for (const int probe : job_.probes) entry_.outputs.push_back({"", probe});
    return interpreter_->Allocate(entry_, job_.shapes);
  }

  absl::Status Run() {
    if (inputs_.size() != entry_.inputs.size()) return Invalid("the wrong number of inputs");
    outputs_.resize(entry_.outputs.size());
    const auto start = Clock::now();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      GEARBOX_RETURN_IF_ERROR(inputs_[i].WriteTo(interpreter_->input(entry_, i)));
    }
    GEARBOX_RETURN_IF_ERROR(interpreter_->Invoke(entry_));
    for (size_t i = 0; i < outputs_.size(); ++i)
      outputs_[i].ReadFrom(interpreter_->output(entry_, i));
    last_run_ = Clock::now() - start;
    return absl::OkStatus();
  }

  // Runs at least once, and until `duration` has passed.
  absl::Status RunFor(nanoseconds duration, std::vector<double>& times) {
    const auto end = Clock::now() + duration;
    times.clear();
    do {
      GEARBOX_RETURN_IF_ERROR(Run());
      times.push_back(static_cast<double>(last_run_.count()));
    } while (times.size() < kMaxRunsInRound && Clock::now() < end);
    return absl::OkStatus();
  }

  Reply Time() {
    const nanoseconds others = OtherThreadsTime();
    std::vector<double> times;
    times.reserve(kMaxRunsInRound);
    const nanoseconds warm_up = kWarmUpTime * (has_workers_ ? kLongerWithWorkers : 1);
    absl::Status status = last_run_ < kSlowRun ? RunFor(warm_up, times) : absl::OkStatus();
    if (status.ok()) status = RunFor(kRoundTime, times);
    if (!status.ok()) return FailureReply(Outcome::kExecutionError, status);
    has_workers_ |= WaitForWorkersToRest(others);
    return {Outcome::kOk, "", nanoseconds(std::llround(Median(std::move(times)))), outputs_};
  }

  const protocol::Job& job_;
  const InterpreterParts& parts_;
  std::unique_ptr<DelegatedInterpreter> interpreter_;
  EntryPoint entry_;
  TensorCopies inputs_;
  TensorCopies outputs_;
  nanoseconds last_run_{};
  bool has_workers_ = false;
};

absl::Status CheckEquipment(const protocol::Job& job, const tflite::OpResolver& resolver) {
  const std::vector<std::string> plugins = PluginRegistry::Global().Names();
  for (const std::string& plugin : job.plugins) {
    if (!std::binary_search(plugins.begin(), plugins.end(), plugin)) {
      return Unavailable("the child program lacks the plugin '", plugin, "'");
    }
  }
  for (const protocol::Op& op : job.ops) {
    if (protocol::HasKernel(resolver, op)) continue;
    const char* kind = op.code == tflite::BuiltinOperator_CUSTOM ? "custom op" : "kernel";
    return Unavailable("the child program lacks the ", kind, " '", op.name, "'");
  }
  return absl::OkStatus();
}

// An app may link its provider of Flex, and the child program not.
absl::Status CheckFlex(const InterpreterParts& parts) {
  const auto* codes = parts.model->GetModel()->operator_codes();
  const auto needs_flex = [&parts](const tflite::OperatorCode* code) {
    const char* name = flatbuffers::GetCstring(code->custom_code());
    return std::strncmp(name, "Flex", 4) == 0 &&
           parts.resolver->FindOp(name, code->version()) == nullptr;
  };
  if (codes == nullptr || std::none_of(codes->begin(), codes->end(), needs_flex)) {
    return absl::OkStatus();
  }
  const absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> interpreter =
      DelegatedInterpreter::Create(parts);
  if (!interpreter.ok() || (*interpreter)->interpreter().HasDelegates()) return absl::OkStatus();
  return Unavailable("the child program lacks the Flex delegate");
}

// So that the parent does not take a shortage for the candidate's crash.
void ExitOnShortage() {
  static constexpr FatalSignalObserver kObserver = {[](const FatalSignal& signal) -> void* {
                                                      if (IsShortage(signal.error))
                                                        std::_Exit(protocol::kShortageExitCode);
                                                      return nullptr;
                                                    },
                                                    [](void* /*note*/) {}};
  ObserveFatalSignals(kObserver);
}

absl::Status ServeParent(const std::function<void(tflite::MutableOpResolver&)>& add_ops) {
  GEARBOX_ASSIGN_OR_RETURN(const Channel* const channel, JoinParent());
  GEARBOX_RETURN_IF_ERROR(protocol::Send(*channel, protocol::Greeting(), Forever));
  GEARBOX_ASSIGN_OR_RETURN(const std::string job_bytes, protocol::Receive(*channel, Forever));
  GEARBOX_ASSIGN_OR_RETURN(const std::string file, protocol::Receive(*channel, Forever));
  protocol::Job job;
  if (!protocol::Decode(job_bytes, job)) return Invalid("the job is malformed");
  const auto model = tflite::FlatBufferModel::BuildFromBuffer(file.data(), file.size());
  if (model == nullptr) return Invalid("the model cannot be read");
  tflite::MutableOpResolver resolver = *LinkedKernels();
  if (add_ops) add_ops(resolver);
  absl::Status equipped = CheckEquipment(job, resolver);
  if (equipped.ok()) equipped = CheckFlex({model.get(), &resolver});
  const Reply ready = {equipped.ok() ? Outcome::kOk : Outcome::kUnavailable,
                       std::string(equipped.message())};
  GEARBOX_RETURN_IF_ERROR(protocol::Send(*channel, protocol::Encode(ready), Forever));
  if (equipped.ok()) ServeRequests(*channel, job, {model.get(), &resolver}, nullptr);
  return equipped;
}

}  // namespace

void ServeRequests(const Channel& channel, const protocol::Job& job, InterpreterParts parts,
                   std::unique_ptr<CrashMarker> marker) {
  const bool is_child = marker == nullptr;
  if (is_child) marker = std::make_unique<CrashMarker>(CrashMarker::Options());
  parts.plugin_context = {};
  parts.plugin_context.options = job.plugin_options;
  parts.plugin_context.cache_directory = job.cache_directory;
  // As in the runner, whose caches would otherwise have other keys.
  parts.plugin_context.model = {parts.model->bytes(), Fingerprint(parts.model->bytes())};
  parts.profiler = nullptr;
  const int self = ProcessId();
  TrialServer server(job, parts);
  Request request;
  do {
    const absl::StatusOr<std::string> message = protocol::Receive(channel, Forever);
    if (!message.ok() || !protocol::Decode(*message, request)) return;
    const bool is_last = request.kind == Request::Kind::kTearDown;
    const Reply reply = [&] {
      const CrashMarker::Scope scope =
          marker->Enter(is_last                                 ? Stage::kTeardown
                        : request.kind == Request::Kind::kSetUp ? Stage::kSetUp
                                                                : Stage::kRun);
      errno = 0;
      return server.Answer(request);
    }();
    if (is_last) marker.reset();  // The app may exit as soon as it has the reply.
    if (ProcessId() != self) {
      std::fputs("the delegate forked and both halves returned, which would double the app\n",
                 stderr);
      if (is_child) AbortOriginal(self);
      std::_Exit(0);
    }
    if (!protocol::Send(channel, protocol::Encode(reply), Forever).ok()) return;
  } while (request.kind != Request::Kind::kTearDown);
}

const char* DeclaredProgramName() { return declared_program_name; }

void ServeValidationIfAsked(int argc, const char* const* argv,
                            const std::function<void(tflite::MutableOpResolver&)>& add_ops) {
  if (argc != 2 || std::strcmp(argv[1], protocol::kChildFlag) != 0) {
    declared_program_name = argc > 0 ? argv[0] : "";
    return;
  }
  ExitOnShortage();
  const absl::Status status = ServeParent(add_ops);
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  // Exit handlers run, since a driver that crashes in them would do so in the app too.
  std::exit(status.ok() ? 0 : absl::IsResourceExhausted(status) ? protocol::kShortageExitCode : 1);
}

}  // namespace gearbox
