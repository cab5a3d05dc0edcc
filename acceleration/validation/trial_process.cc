#include "acceleration/validation/trial_process.h"

#include <utility>

#include "acceleration/isolation/model_server.h"
#include "base/status_macros.h"
#include "base/thread.h"

namespace gearbox {
namespace {

using protocol::Reply;
using Kind = protocol::Request::Kind;

// A thread cannot be stopped. Once cancelled, a call is waited for until it has lasted this long.
constexpr std::chrono::seconds kLongestCancelledCall(5);
constexpr char kDuringSetUp[] = "during set-up";

}  // namespace

// The thread owns its job and its model, since it is left behind if the candidate hangs.
struct TrialProcess::Worker {
  void Serve() {
    const auto model = tflite::FlatBufferModel::BuildFromBuffer(file.data(), file.size());
    parts.model = model.get();
    if (model == nullptr) return;
    ModelServer server(job, parts);
    ServeRequests(channel, server, std::move(marker));
  }

  Channel channel;
  protocol::Job job;
  InterpreterParts parts;
  std::string file;
  std::unique_ptr<CrashMarker> marker;
};

TrialProcess::TrialProcess(const TrialConfig& config, const Candidate& candidate,
                           std::vector<int> probes, Duration time_limit)
    : config_(config), connection_([this] { return CheckCancelled(); }) {
  const protocol::Job job = {candidate, config.parts.plugin_context.options,
                             config.parts.plugin_context.cache_directory, std::move(probes)};
  const auto send_model = [&config](const Channel& channel, Channel::KeepWaiting keep_waiting) {
    return channel.Write(config.parts.model->bytes(), keep_waiting);
  };
  const bool needs_child = candidate.needs_isolation;
  absl::Status started =
      config.in_process && !needs_child
          ? Unavailable("the policy says in_process")
          : connection_.StartChild(config.child_program, config.parts, job, send_model);
  // A shortage passes, and is no reason to let a candidate crash the app.
  if (!started.ok() && !needs_child && !config.cancelled && !absl::IsResourceExhausted(started)) {
    result_.why_not_isolated = std::string(started.message());
    started = StartThread(job);
  }
  is_listening_ = started.ok();
  if (!started.ok()) {
    result_.outcome = Outcome::kUnavailable;
    result_.is_transient = true;
    result_.reason = absl::StrCat("it cannot be validated: ", started.message());
  }
  connection_.SetTimeLimit(time_limit);
  connection_.ResetSpent();
}

// A thread that is still listening would tear the candidate down after its runner has gone.
TrialProcess::~TrialProcess() {
  if (!connection_.has_child()) TearDown();
}

absl::Status TrialProcess::StartThread(const protocol::Job& job) {
  GEARBOX_ASSIGN_OR_RETURN(auto ends, Channel::MakePair());
  connection_.Attach(std::move(ends.first));
  auto* const worker = new Worker{
      std::move(ends.second), job, config_.parts, std::string(config_.parts.model->bytes()),
      config_.mark ? config_.mark(job.candidate)
                   : std::make_unique<CrashMarker>(CrashMarker::Options())};
  Thread thread;
  const auto serve = [worker] { std::unique_ptr<Worker>(worker)->Serve(); };
  if (!thread.Start(serve, Thread::kDriverStackBytes)) {
    delete worker;
    return Unavailable("cannot start a thread");
  }
  thread.Detach();
  return absl::OkStatus();
}

absl::Status TrialProcess::CheckCancelled() const {
  const bool gives_up = config_.cancelled && (connection_.has_child() ||
                                              config_.waiting.Elapsed() > kLongestCancelledCall);
  return gives_up ? absl::CancelledError("cancelled") : absl::OkStatus();
}

std::optional<Reply> TrialProcess::Call(Kind kind, const std::string& when, std::string_view body,
                                        const TensorCopies& inputs) {
  if (!is_listening_ || (!result_.ok() && kind != Kind::kTearDown)) return std::nullopt;
  const std::string request = protocol::EncodeRequest(kind, body, inputs);
  stage_ = StageOf(kind);
  config_.waiting.Start();
  const absl::Status sent = connection_.Send(request);
  absl::StatusOr<Reply> reply = sent.ok() ? connection_.Receive() : sent;
  if (!reply.ok()) Record(connection_.Lose(reply.status(), when));
  config_.waiting.Stop();
  if (!reply.ok()) return std::nullopt;
  if (reply->outcome == Outcome::kOk) return *std::move(reply);
  result_.outcome = reply->outcome;
  result_.is_transient = reply->is_transient;
  result_.stage = stage_;
  result_.reason =
      stage_ == Stage::kSetUp ? reply->reason : absl::StrCat(when, ": ", reply->reason);
  return std::nullopt;
}

// A crash says more than an error before it, and "unavailable" would be tried again.
void TrialProcess::Record(const Connection::Loss& loss) {
  is_listening_ = false;
  result_.outcome = loss.outcome;
  result_.reason = loss.reason;
  result_.stage = stage_;
  result_.is_transient = loss.is_transient;
  if (loss.ending) result_.ending = *loss.ending;
}

std::optional<TrialProcess::Duration> TrialProcess::SetUp() {
  const std::optional<Reply> created = Call(Kind::kCreate, kDuringSetUp);
  const std::optional<Reply> prepared =
      Call(Kind::kPrepare, kDuringSetUp, wire::Encode(config_.signature, config_.shapes));
  return created && prepared ? std::optional(created->duration + prepared->duration) : std::nullopt;
}

std::optional<TensorCopies> TrialProcess::Run(const TensorCopies& inputs, size_t count,
                                              const std::string& what) {
  const std::string when = absl::StrCat("in ", what);
  std::optional<Reply> reply = Call(Kind::kRun, when, {}, inputs);
  if (!reply) return std::nullopt;
  last_duration_ = reply->duration;
  if (reply->tensors.size() == count) return std::move(reply->tensors);
  Record(connection_.Lose(absl::DataLossError("it sent the wrong number of tensors"), when));
  return std::nullopt;
}

std::optional<Reply> TrialProcess::Repeat() {
  return Call(Kind::kTime, "while it was being timed");
}

void TrialProcess::Reject(const std::string& reason) {
  if (!result_.ok()) return;
  result_.outcome = Outcome::kWrong;
  result_.reason = reason;
  result_.stage = Stage::kRun;
}

void TrialProcess::TearDown() {
  const bool was_torn_down = Call(Kind::kTearDown, "during teardown").has_value();
  is_listening_ = false;
  if (was_torn_down && connection_.has_child()) {
    config_.waiting.Start();
    if (const std::optional<Connection::Loss> loss = connection_.AwaitExit()) Record(*loss);
    config_.waiting.Stop();
  }
  connection_.KillChild();
}

}  // namespace gearbox
