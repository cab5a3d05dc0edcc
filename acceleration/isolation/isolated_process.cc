#include "acceleration/isolation/isolated_process.h"

#include <algorithm>
#include <new>

#include "acceleration/isolation/model_server.h"
#include "acceleration/isolation/reports.h"
#include "acceleration/isolation/shared_protocol.h"
#include "base/mapped_file.h"
#include "base/pages.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

using protocol::Reply;

// A teardown may store a cache, but the app is waiting.
constexpr std::chrono::seconds kTearDownLimit(2);
// A child that goes on this long after the app has stopped its run is killed, unless runs may take
// that long anyway. A new one may need seconds to set up.
constexpr std::chrono::milliseconds kStopGrace(100);
constexpr int kUsualRunRatio = 4;
// An app that gives each run a deadline would otherwise never leave a driver that keeps hanging.
constexpr int kMostIgnoredStops = 3;
constexpr int kRunsToForgetIgnoredStops = 1000;
// The model is copied in pieces, so that the app never has all of it resident twice.
constexpr size_t kCopyPieceBytes = 4 << 20;

const char* When(protocol::Request::Kind kind) {
  return StageOf(kind) == Stage::kRun ? "in a run" : "during set-up";
}

}  // namespace

IsolatedProcess::IsolatedProcess(LaunchContext& launch, const Candidate& candidate,
                                 const InterpreterParts& parts, const tflite::Interpreter& plain,
                                 int entry_subgraph, const ChildOptions& options)
    : launch_(launch),
      candidate_(candidate),
      parts_(parts),
      plain_(plain),
      entry_subgraph_(entry_subgraph),
      program_(options.program),
      set_up_limit_(options.set_up_limit ? *options.set_up_limit : DefaultSetUpLimit(parts)),
      run_timeout_(launch.ProtectionOf(candidate).run_timeout),
      is_built_in_cpu_(launch.IsBuiltInCpu(candidate)),
      connection_([this] { return PassOnStop(); }) {
  parts_.plugin_context = launch.ContextFor(parts.plugin_context);
}

// A crash now harms nobody, and is not counted.
IsolatedProcess::~IsolatedProcess() {
  if (!is_running()) return;
  connection_.SetTimeLimit(std::min<Duration>(kTearDownLimit, set_up_limit_));
  connection_.ResetSpent();
  if (connection_.Send(protocol::EncodeRequest(Kind::kTearDown)).ok() &&
      connection_.Receive().ok()) {
    connection_.AwaitExit();
  }
}

absl::Status IsolatedProcess::ShareModel() {
  constexpr auto kUnusable = SharedMemory::AfterFork::kUnusable;
  GEARBOX_ASSIGN_OR_RETURN(stop_token_, SharedMemory::Create(sizeof(StopToken), kUnusable));
  new (stop_token_->data()) StopToken;
  const std::string_view file = parts_.model->bytes();
  GEARBOX_ASSIGN_OR_RETURN(model_,
                           SharedMemory::Create(file.size() + IoTensor::kPadding, kUnusable));
  for (size_t done = 0; done < file.size(); done += kCopyPieceBytes) {
    const std::string_view piece = file.substr(done, kCopyPieceBytes);
    Prefault(model_->data() + done, piece.size());
    std::copy(piece.begin(), piece.end(), model_->data() + done);
    DropFilePages(model_->data() + done, piece.size());
    MappedFile::Release(piece);
  }
  return absl::OkStatus();
}

absl::Status IsolatedProcess::Start() {
  const TracedStep step = launch_.TraceStep("start a child for", candidate_.name);
  outcome_ = Outcome::kUnavailable;
  was_killed_ = has_run_ = false;
  mapped_.clear();
  if (model_ == nullptr) GEARBOX_RETURN_IF_ERROR(ShareModel());
  protocol::Job job = {candidate_, parts_.plugin_context.options,
                       parts_.plugin_context.cache_directory};
  job.is_model_shared = true;
  const auto send_model = [this](const Channel& channel, Channel::KeepWaiting /*keep_waiting*/) {
    return model_->Send(channel, Access::kReadOnly);
  };
  if (const absl::Status status = connection_.StartChild(program_, parts_, job, send_model);
      !status.ok()) {
    was_killed_ = absl::IsResourceExhausted(status);
    return was_killed_ ? status : Unavailable(status.message());
  }
  const protocol::Configuration configuration = {entry_subgraph_, parts_.profiler != nullptr,
                                                 parts_.plugin_context.profile_ops};
  return Exchange(Kind::kConfigure, wire::Encode(configuration), stop_token_.get(),
                  Access::kReadOnly)
      .status();
}

absl::StatusOr<int> IsolatedProcess::Map(const std::shared_ptr<SharedMemory>& block,
                                         Access access) {
  const auto known = mapped_.find({block.get(), access});
  if (known != mapped_.end() && !known->second.block.expired()) return known->second.number;
  protocol::Mapping mapping = {++last_number_};
  for (auto each = mapped_.begin(); each != mapped_.end();) {
    const bool is_freed = each->second.block.expired();
    if (is_freed) mapping.freed_blocks.push_back(each->second.number);
    each = is_freed ? mapped_.erase(each) : std::next(each);
  }
  GEARBOX_RETURN_IF_ERROR(
      Exchange(Kind::kMap, wire::Encode(mapping), block.get(), access).status());
  mapped_[{block.get(), access}] = {block, mapping.block};
  return mapping.block;
}

absl::StatusOr<Reply> IsolatedProcess::Call(Kind kind, std::string_view body) {
  if (kind != Kind::kRunShared) {
    has_run_ &= kind == Kind::kRestoreState;
    return Exchange(kind, body, nullptr, Access::kReadOnly);
  }
  const StopToken* const app = parts_.resources.stop;
  stop_token().Disarm();
  if (app != nullptr && app->is_armed()) {
    stop_token().Arm(stop_token().cancellations(), app->deadline());
    if (app->IsCancelled()) stop_token().Cancel();
  }
  stopped_after_.reset();
  is_in_run_ = true;
  absl::StatusOr<Reply> reply = Exchange(kind, body, nullptr, Access::kReadOnly);
  is_in_run_ = false;
  if (!reply.ok()) return reply;
  runs_since_ignored_stop_ = std::min(runs_since_ignored_stop_ + 1, kRunsToForgetIgnoredStops);
  // A first run says little of the rest.
  if (std::exchange(has_run_, true)) longest_run_ = std::max(longest_run_, connection_.spent());
  return reply;
}

IsolatedProcess::Duration IsolatedProcess::TimeLimit(Kind kind) const {
  if (kind != Kind::kRunShared) return set_up_limit_;
  if (run_timeout_.count() > 0) return run_timeout_;
  // A model's loop may run for as long as it likes.
  if (is_built_in_cpu_) return Duration::max();
  const Duration least = has_run_ ? CrashMarker::kOverdueRun : set_up_limit_;
  return std::max(least, CrashMarker::kOverdueRatio * longest_run_);
}

absl::StatusOr<Reply> IsolatedProcess::Exchange(Kind kind, std::string_view body,
                                                const SharedMemory* block, Access access) {
  outcome_.reset();
  was_killed_ = false;
  connection_.SetTimeLimit(TimeLimit(kind));
  connection_.ResetSpent();
  absl::Status sent = connection_.Send(protocol::EncodeRequest(kind, body));
  if (sent.ok() && block != nullptr) sent = block->Send(connection_.channel(), access);
  absl::StatusOr<Reply> reply = sent.ok() ? connection_.Receive() : sent;
  if (!reply.ok()) return OnLost(reply.status(), kind);
  const StopToken* const app = parts_.resources.stop;
  const bool may_be_cancelled = is_in_run_ && app != nullptr && app->IsRequested();
  if (!PlayReports(reply->reports, parts_, plain_) ||
      (reply->code == absl::StatusCode::kCancelled && !may_be_cancelled)) {
    return RejectReply(kind);
  }
  if (reply->code == absl::StatusCode::kOk) return reply;
  if (reply->outcome == Outcome::kUnavailable) outcome_ = reply->outcome;
  return absl::Status(reply->code, reply->reason);
}

absl::Status IsolatedProcess::PassOnStop() {
  const StopToken* const app = parts_.resources.stop;
  if (!is_in_run_ || app == nullptr || !app->IsRequested()) return absl::OkStatus();
  stop_token().Cancel();
  const Duration spent = connection_.spent();
  if (!stopped_after_) stopped_after_ = spent;
  // A first run is left to its deadline, so a delegate that always hangs is blamed in the end.
  const bool gives_up =
      has_run_ && spent > *stopped_after_ + kStopGrace && spent > kUsualRunRatio * longest_run_;
  return gives_up ? absl::CancelledError("the run was cancelled") : absl::OkStatus();
}

void IsolatedProcess::OnStopIgnored() {
  Kill();
  if (std::exchange(runs_since_ignored_stop_, 0) >= kRunsToForgetIgnoredStops) ignored_stops_ = 0;
  if (++ignored_stops_ <= kMostIgnoredStops || !launch_.decision().fall_back_on_execution_error) {
    return;
  }
  launch_.log().Bar({candidate_.name, Outcome::kTimedOut,
                     Invalid("its runs keep hanging until the app stops them")});
}

absl::Status IsolatedProcess::RejectReply(Kind kind) {
  return OnLost(absl::DataLossError("it sent a malformed reply"), kind);
}

absl::Status IsolatedProcess::OnLost(const absl::Status& cause, Kind kind) {
  if (absl::IsCancelled(cause)) {
    OnStopIgnored();
    return cause;
  }
  const Connection::Loss loss = connection_.Lose(cause, When(kind));
  // An app that ignores SIGCHLD leaves no evidence of how its child ended.
  const bool is_unknown = loss.ending && !loss.ending->signal && !loss.ending->exit_code;
  was_killed_ = loss.is_transient || is_unknown;
  outcome_ = was_killed_ ? Outcome::kUnavailable : loss.outcome;
  if (was_killed_) return OverLimit(loss.reason);
  CountCrash(loss, /*is_late_run=*/loss.outcome == Outcome::kTimedOut && kind == Kind::kRunShared &&
                       run_timeout_.count() > 0);
  return Invalid(loss.reason);
}

// As for a crash in the app's own process, and for a run there that passes the guard's deadline.
void IsolatedProcess::CountCrash(const Connection::Loss& loss, bool is_late_run) {
  if (candidate_.is_cpu()) return;
  launch_.log().Emit({Event::Kind::kCrashFound, candidate_.name, loss.outcome, loss.reason});
  launch_.NoteCrash(candidate_);
  VerdictStore& store = launch_.verdicts();
  uint32_t crashes = 0;
  store.Update(store.KeyOf(candidate_), candidate_, [&crashes](CandidateHistory& entry) {
    crashes = std::max(crashes, ++entry.crashes);
    entry.changed_at = {};
  });
  if (is_late_run || crashes >= CandidateHistory::kCrashesToQuarantine) {
    launch_.Quarantine(candidate_, loss.outcome, loss.reason);
  }
}

}  // namespace gearbox
