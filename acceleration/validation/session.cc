#include "acceleration/validation/session.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/base/config.h"
#include "acceleration/validation/service.h"
#include "base/status_macros.h"
#include "runtime/c/views/op_name.h"

namespace gearbox {
namespace {

using Clock = std::chrono::steady_clock;
using protocol::Reply;
using Kind = protocol::Request::Kind;

// For the child to start and take the model, before the candidate's own time begins.
constexpr std::chrono::seconds kStartAllowance(20);
// A longer gap between two looks at the clock means that the app was suspended.
constexpr std::chrono::milliseconds kLongestTick(250);
constexpr int kEndingPauseMicroseconds = 200;
constexpr size_t kThreadStackBytes = size_t{8} << 20;
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
constexpr bool kExitCodeCounts = false;  // A driver's leaks would set it.
#else
constexpr bool kExitCodeCounts = true;
#endif

// Those of the model's ops that the app has a kernel for.
std::vector<protocol::Op> OpsWithKernels(const EngineParts& parts) {
  std::vector<protocol::Op> ops;
  const absl::StatusOr<std::unique_ptr<Engine>> cpu = Engine::Create(parts);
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

std::string Describe(const ChildProcess::Ending& ending) {
  if (ending.signal) {
    return absl::StrCat("died of signal ", *ending.signal, " (", strsignal(*ending.signal), ")");
  }
  return ending.exit_code ? absl::StrCat("exited with status ", *ending.exit_code) : "died";
}

}  // namespace

// The thread owns its job and its model, since it is left behind if the candidate hangs.
struct Session::Worker {
  static void* Main(void* pointer) {
    const std::unique_ptr<Worker> self(static_cast<Worker*>(pointer));
    const auto model =
        tflite::FlatBufferModel::BuildFromBuffer(self->file.data(), self->file.size());
    self->parts.model = model.get();
    if (model != nullptr) ServeRequests(self->channel, self->job, self->parts, /*is_child=*/false);
    return nullptr;
  }

  Channel channel;
  protocol::Job job;
  EngineParts parts;
  std::string file;
};

Session::Session(const Venue& venue, const Candidate& candidate, std::vector<int> probes,
                 Duration allowance)
    : venue_(venue),
      job_{candidate,
           venue.parts.plugin_context.options,
           venue.parts.plugin_context.cache_directory,
           venue.signature,
           venue.shapes,
           std::move(probes)},
      allowance_(kStartAllowance) {
  absl::Status started = StartChild();
  if (!started.ok() && !venue.cancelled) {
    child_.reset();
    finding_.why_not_isolated = std::string(started.message());
    started = StartThread();
  }
  is_listening_ = started.ok();
  if (!started.ok()) {
    finding_.outcome = Outcome::kUnavailable;
    finding_.reason = absl::StrCat("it cannot be validated: ", started.message());
  }
  allowance_ = allowance;
  spent_ = {};
}

// A thread that is still listening would tear the candidate down after its mark has gone.
Session::~Session() {
  if (child_ == nullptr) TearDown();
}

absl::Status Session::StartChild() {
  if (venue_.in_process) return Unavailable("the policy says in_process");
  std::string program = venue_.child_program;
  std::string name = program;
  if (program.empty()) {
    if (DeclaredProgramName() == nullptr) {
      return Unavailable("the app names no child_program and does not call ServeValidationIfAsked");
    }
    if (venue_.parts.registry != &PluginRegistry::Global()) {
      return Unavailable("a child process would not see the app's own plugin registry");
    }
    program = "/proc/self/exe";
    name = DeclaredProgramName();
  }
  job_.plugins = Plugins(job_.candidate, *venue_.parts.registry);
  job_.ops = OpsWithKernels(venue_.parts);
  GEARBOX_ASSIGN_OR_RETURN(child_, ChildProcess::Spawn(program, {name, protocol::kChildFlag}));
  last_tick_ = Clock::now();
  const auto patience = [this] { return KeepWaiting(); };
  if (protocol::Receive(channel(), patience).value_or("") != protocol::Greeting()) {
    return Unavailable(name, " did not answer as a validation child of ", protocol::Greeting());
  }
  GEARBOX_RETURN_IF_ERROR(At(name, protocol::Send(channel(), protocol::Encode(job_), patience)));
  GEARBOX_RETURN_IF_ERROR(
      At(name, protocol::Send(channel(), venue_.parts.model->bytes(), patience)));
  const absl::StatusOr<Reply> ready = ReceiveReply();
  if (!ready.ok()) return At(name, ready.status());
  return ready->outcome == Outcome::kOk ? absl::OkStatus() : Unavailable(ready->reason);
}

absl::Status Session::StartThread() {
  GEARBOX_ASSIGN_OR_RETURN(auto ends, Channel::MakePair());
  thread_channel_ = std::move(ends.first);
  auto* const worker = new Worker{std::move(ends.second), job_, venue_.parts,
                                  std::string(venue_.parts.model->bytes())};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, kThreadStackBytes);
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, Worker::Main, worker);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    delete worker;
    return Unavailable("cannot start a thread");
  }
  if (venue_.mark) marker_ = venue_.mark(job_.candidate);
  return absl::OkStatus();
}

absl::Status Session::KeepWaiting() {
  const auto now = Clock::now();
  spent_ += std::min<Duration>(now - std::exchange(last_tick_, now), kLongestTick);
  // A thread cannot be stopped, and is only left behind if it hangs.
  if (child_ != nullptr && venue_.cancelled) return absl::CancelledError("cancelled");
  // What the child forked may keep the channel open.
  if (child_ != nullptr && child_->Poll()) return absl::AbortedError("it ended");
  return spent_ < allowance_ ? absl::OkStatus() : absl::DeadlineExceededError("no answer in time");
}

absl::StatusOr<Reply> Session::ReceiveReply() {
  GEARBOX_ASSIGN_OR_RETURN(const std::string message,
                           protocol::Receive(channel(), [this] { return KeepWaiting(); }));
  Reply reply;
  if (!protocol::Decode(message, reply)) return absl::DataLossError("it sent a malformed reply");
  return reply;
}

std::optional<Reply> Session::Call(Kind kind, const TensorCopies& inputs, const std::string& when) {
  if (!is_listening_ || (!finding_.ok() && kind != Kind::kTearDown)) return std::nullopt;
  const std::string request = protocol::Encode(kind, inputs);
  if (kind != Kind::kSetUp) stage_ = kind == Kind::kTearDown ? Stage::kTeardown : Stage::kRun;
  const CrashMarker::Scope scope = marker_->Enter(stage_);
  last_tick_ = Clock::now();
  const absl::Status sent = protocol::Send(channel(), request, [this] { return KeepWaiting(); });
  absl::StatusOr<Reply> reply = sent.ok() ? ReceiveReply() : sent;
  if (!reply.ok()) {
    Lose(reply.status(), when);
    return std::nullopt;
  }
  if (reply->outcome == Outcome::kOk) return *std::move(reply);
  finding_.outcome = reply->outcome;
  finding_.stage = stage_;
  finding_.reason = kind == Kind::kSetUp ? reply->reason : absl::StrCat(when, ": ", reply->reason);
  return std::nullopt;
}

std::optional<ChildProcess::Ending> Session::AwaitEnding() {
  while (KeepWaiting().ok()) usleep(kEndingPauseMicroseconds);
  return child_->Poll();
}

void Session::Lose(const absl::Status& cause, const std::string& when) {
  is_listening_ = false;
  const bool timed_out = absl::IsDeadlineExceeded(cause);
  std::optional<ChildProcess::Ending> ending;
  if (child_ != nullptr && absl::IsAborted(cause)) ending = AwaitEnding();
  // A crash says more than an error before it, and "unavailable" would be tried again.
  finding_.outcome = timed_out ? Outcome::kTimedOut : Outcome::kCrashed;
  finding_.stage = stage_;
  if (timed_out) {
    const auto limit = std::chrono::duration_cast<std::chrono::milliseconds>(allowance_);
    finding_.reason = absl::StrCat("it passed its deadline of ", limit.count(), " ms ", when);
  } else if (ending) {
    finding_.reason = absl::StrCat("its process ", Describe(*ending), " ", when);
    finding_.ending = *ending;
    const std::string words = child_->LastWords();
    if (!words.empty()) absl::StrAppend(&finding_.reason, "; its last output was: ", words);
  } else {
    finding_.reason = absl::StrCat("contact was lost ", when, ": ", cause.message());
  }
  child_.reset();
}

std::optional<Session::Duration> Session::SetUp() {
  const std::optional<Reply> reply = Call(Kind::kSetUp, {}, "during set-up");
  return reply ? std::optional(reply->duration) : std::nullopt;
}

std::optional<TensorCopies> Session::Run(const TensorCopies& inputs, size_t count,
                                         const std::string& what) {
  const std::string when = absl::StrCat("in ", what);
  std::optional<Reply> reply = Call(Kind::kRun, inputs, when);
  if (!reply) return std::nullopt;
  last_duration_ = reply->duration;
  if (reply->tensors.size() == count) return std::move(reply->tensors);
  Lose(absl::DataLossError("it sent the wrong number of tensors"), when);
  return std::nullopt;
}

std::optional<Reply> Session::Repeat() { return Call(Kind::kTime, {}, "while it was being timed"); }

void Session::Reject(const std::string& reason) {
  if (!finding_.ok()) return;
  finding_.outcome = Outcome::kWrong;
  finding_.reason = reason;
  finding_.stage = Stage::kRun;
}

void Session::TearDown() {
  const bool was_torn_down = Call(Kind::kTearDown, {}, "during teardown").has_value();
  is_listening_ = false;
  if (was_torn_down && child_ != nullptr) {
    const std::optional<ChildProcess::Ending> ending = AwaitEnding();
    if (!ending || ending->signal || (kExitCodeCounts && ending->exit_code.value_or(0) != 0)) {
      Lose(ending ? absl::AbortedError("") : absl::DeadlineExceededError(""),
           "at exit, after teardown");
    }
  }
  child_.reset();
}

}  // namespace gearbox
