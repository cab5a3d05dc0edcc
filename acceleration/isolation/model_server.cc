#include "acceleration/isolation/model_server.h"

#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/fingerprint.h"
#include "base/os.h"
#include "base/shortage.h"
#include "base/statistics.h"
#include "base/status_macros.h"
#include "base/system.h"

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

}  // namespace

Stage StageOf(Request::Kind kind) {
  if (kind == Request::Kind::kTearDown) return Stage::kTeardown;
  const bool is_run = kind == Request::Kind::kRun || kind == Request::Kind::kTime ||
                      kind == Request::Kind::kRunShared;
  return is_run ? Stage::kRun : Stage::kSetUp;
}

ModelServer::ModelServer(const protocol::Job& job, const InterpreterParts& parts)
    : job_(job), parts_{parts.model, parts.resolver, parts.registry} {
  parts_.plugin_context.options = job.plugin_options;
  parts_.plugin_context.cache_directory = job.cache_directory;
  // As in the runner, whose caches would otherwise have other keys.
  parts_.plugin_context.model = {parts.model->bytes(), Fingerprint(parts.model->bytes())};
}

Reply ModelServer::FailureReply(Outcome outcome, const absl::Status& status) {
  const int error = errno;
  Reply reply = {outcome, std::string(status.message())};
  reply.code = status.code();
  reply.is_transient =
      IsShortage(error) || absl::IsResourceExhausted(status) || absl::IsDataLoss(status);
  return reply;
}

Reply ModelServer::Answer(Request& request) {
  const auto start = Clock::now();
  if (request.kind == Request::Kind::kCreate) {
    if (const absl::Status status = Create(); !status.ok()) {
      const bool is_missing = absl::IsUnavailable(status);
      return FailureReply(is_missing ? Outcome::kUnavailable : Outcome::kCompilationError, status);
    }
    return {Outcome::kOk, "", Clock::now() - start};
  }
  if (request.kind == Request::Kind::kTearDown || interpreter_ == nullptr) {
    interpreter_.reset();
    return {};
  }
  if (request.kind == Request::Kind::kPrepare) {
    if (const absl::Status status = Prepare(request.body); !status.ok()) {
      return FailureReply(Outcome::kCompilationError, status);
    }
    if (interpreter_->IsIdle()) return {Outcome::kNoNodes, "it took no node of the graph"};
    return {Outcome::kOk, "", Clock::now() - start};
  }
  if (request.kind == Request::Kind::kTime) return Time();
  inputs_ = std::move(request.inputs);
  if (const absl::Status status = Run(); !status.ok()) {
    return FailureReply(Outcome::kExecutionError, status);
  }
  return {Outcome::kOk, "", last_run_, outputs_};
}

absl::Status ModelServer::Create() {
  GEARBOX_ASSIGN_OR_RETURN(interpreter_, DelegatedInterpreter::Create(parts_, job_.candidate));
  return absl::OkStatus();
}

absl::Status ModelServer::Prepare(std::string_view body) {
  std::string signature;
  InputShapes shapes;
  if (!wire::Decode(body, signature, shapes)) return Invalid("the shapes are malformed");
  GEARBOX_ASSIGN_OR_RETURN(entry_, interpreter_->Find(signature));
  GEARBOX_RETURN_IF_ERROR(interpreter_->ExposeTensors(job_.probes));
  for (const int probe : job_.probes) entry_.outputs.push_back({"", probe});
  return interpreter_->Allocate(entry_, shapes);
}

absl::Status ModelServer::Run() {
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
absl::Status ModelServer::RunFor(nanoseconds duration, std::vector<double>& times) {
  const auto end = Clock::now() + duration;
  times.clear();
  do {
    GEARBOX_RETURN_IF_ERROR(Run());
    times.push_back(static_cast<double>(last_run_.count()));
  } while (times.size() < kMaxRunsInRound && Clock::now() < end);
  return absl::OkStatus();
}

Reply ModelServer::Time() {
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

void ServeRequests(const Channel& channel, ModelServer& server,
                   std::unique_ptr<CrashMarker> marker) {
  const bool is_child = marker == nullptr;
  if (is_child) marker = std::make_unique<CrashMarker>(CrashMarker::Options());
  const int self = ProcessId();
  Request request;
  do {
    const absl::StatusOr<std::string> message = protocol::Receive(channel, Channel::Forever);
    if (!message.ok() || !wire::Decode(*message, request)) return;
    const Reply reply = [&] {
      const CrashMarker::Scope scope = marker->Enter(StageOf(request.kind));
      errno = 0;
      return server.Answer(request);
    }();
    // The app may exit as soon as it has the last reply.
    if (request.kind == Request::Kind::kTearDown) marker.reset();
    if (ProcessId() != self) {
      std::fputs("the delegate forked and both halves returned, which would double the app\n",
                 stderr);
      if (is_child) AbortOriginal(self);
      std::_Exit(0);
    }
    if (!protocol::Send(channel, wire::Encode(reply), Channel::Forever).ok()) return;
  } while (request.kind != Request::Kind::kTearDown);
}

}  // namespace gearbox
