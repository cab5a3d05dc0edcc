#include "delegates/cpu/plan/schedule.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/status_macros.h"
#include "compute/thread_pool.h"
#include "compute/waiting.h"

namespace gearbox::cpu {
namespace {

// Reading the clock at every stage would show in runs that are much shorter than this.
constexpr std::chrono::milliseconds kPacingInterval(1);

double Nanoseconds(std::chrono::duration<double, std::nano> time) { return time.count(); }

}  // namespace

Schedule::Schedule(std::shared_ptr<const graph::Graph> graph,
                   std::vector<std::unique_ptr<Stage>> stages, WorkersBySize& pools, int threads,
                   bool is_worth_waking)
    : graph_(std::move(graph)), stages_(std::move(stages)), is_worth_waking_(is_worth_waking) {
  const auto is_shared = [](const auto& stage) { return stage->uses_pool || stage->tasks > 1; };
  if (std::any_of(stages_.begin(), stages_.end(), is_shared)) pool_ = pools.Get(threads);
  if (pool_ != nullptr) threads_ = pool_->count();
  if (threads_ > 1) progress_ = std::vector<Progress>(stages_.size());
  pace_ = Pace(threads_);
  for (size_t index = 0; index < stages_.size(); ++index) {
    const Stage& stage = *stages_[index];
    scratch_stride_ = std::max(scratch_stride_, (stage.scratch_bytes + 63) / 64 * 64);
    if (index == 0 || stage.uses_pool || stages_[index - 1]->uses_pool) {
      sequences_.push_back({index, index, false});
    }
    ++sequences_.back().end;
    if (threads_ == 1) continue;
    if (stage.tasks > 1) sequences_.back().is_shared = true;
    progress_[index].claims = std::make_unique<Counter[]>(stage.tasks);
  }
}

absl::Status Schedule::Bind() {
  for (const auto& stage : stages_) GEARBOX_RETURN_IF_ERROR(stage->Bind());
  return absl::OkStatus();
}

void Schedule::BeginRun(char* scratch, const RunControl* control) {
  scratch_ = scratch;
  control_ = control;
  is_stopped_.store(false, std::memory_order_relaxed);
  ++run_;
}

absl::Status Schedule::EndRun() {
  if (is_stopped_.load(std::memory_order_relaxed)) status_.Update(absl::CancelledError());
  return std::exchange(status_, absl::OkStatus());
}

absl::Status Schedule::Run(char* scratch, const RunControl* control) {
  BeginRun(scratch, control);
  const auto wakes_workers = [this](const Sequence& sequence) {
    return sequence.is_shared || stages_[sequence.begin]->uses_pool;
  };
  const auto last = std::find_if(sequences_.rbegin(), sequences_.rend(), wakes_workers);
  const uint32_t pauses = pool_ != nullptr ? pool_->BeginRun() : 0;
  const bool is_back_to_back = std::exchange(pauses_, pauses) == pauses;
  const Clock::time_point start = pool_ != nullptr ? Clock::now() : paced_at_;
  // A first run is mostly page faults.
  is_paced_ = run_ > 1 && start - paced_at_ >= kPacingInterval;
  for (Sequence sequence : sequences_) {
    const bool is_last = last != sequences_.rend() && sequence.begin == last->begin;
    sequence.is_shared &= (is_back_to_back || is_worth_waking_) && pace_.has_helpers();
    RunSequence(sequence, is_last && !is_back_to_back && is_worth_waking_);
  }
  if (std::exchange(is_paced_, false)) {
    pace_.EndRun(Nanoseconds(Clock::now() - start), Nanoseconds(std::exchange(waited_, {})));
    paced_at_ = start;
  }
  if (pool_ != nullptr) pool_->EndRun();
  return EndRun();
}

absl::Status Schedule::RunTimed(char* scratch, const RunControl* control,
                                Stage::TimeReport report) {
  BeginRun(scratch, control);
  for (size_t index = 0; index < stages_.size(); ++index) {
    const auto start = Clock::now();
    RunSequence({index, index + 1, threads_ > 1 && stages_[index]->tasks > 1}, false);
    stages_[index]->Report(Clock::now() - start, report);
  }
  if (pool_ != nullptr) pool_->Sleep();
  return EndRun();
}

void Schedule::RunSequence(const Sequence& sequence, bool then_sleep) {
  current_ = sequence;
  if (sequence.is_shared) {
    pool_->Run([this](int thread) { Work(thread); }, then_sleep);
    if (is_paced_) waited_ += Clock::now() - finished_at_.load(std::memory_order_relaxed);
    return;
  }
  RunAlone();
  if (then_sleep && pool_ != nullptr) pool_->Sleep();
}

// After a failure or a stop the stages only count their tasks, so that they write nothing more. A
// stage that fails has one task, and the barrier after it publishes the status.
void Schedule::RunTask(Stage& stage, int task, bool resumes, char* scratch) {
  if (!status_.ok()) return;
  if (control_ != nullptr && control_->ShouldStop()) {
    return is_stopped_.store(true, std::memory_order_relaxed);
  }
  if (absl::Status status = stage.Run(task, resumes, scratch); !status.ok()) {
    status_ = std::move(status);
  }
}

void Schedule::RunAlone() {
  const compute::FlushDenormals flush;
  for (size_t index = current_.begin; index < current_.end; ++index) {
    Stage& stage = *stages_[index];
    for (int task = 0; task < stage.tasks; ++task) RunTask(stage, task, task > 0, scratch_);
    if (threads_ > 1) progress_[index].done.value += stage.tasks;
  }
}

void Schedule::Work(int thread) {
  size_t end = current_.end;
  // The caller waits for every worker that has come, so one that has nothing more to do leaves.
  while (end > current_.begin && pace_.Quota(thread, stages_[end - 1]->tasks) == 0) --end;
  const Clock::time_point came_at = is_paced_ ? Clock::now() : Clock::time_point();
  for (size_t index = current_.begin; index < end; ++index) {
    Progress& progress = progress_[index];
    const bool is_timed = is_paced_ && stages_[index]->tasks > 1;
    const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
    if (const int finished = WorkOn(index, thread); finished > 0) {
      const double spent = is_timed ? Nanoseconds(Clock::now() - start) : 0;
      if (is_timed && thread == 0) {
        progress.task_time.store(static_cast<float>(spent / finished), std::memory_order_relaxed);
      }
      progress.done.value.fetch_add(finished, std::memory_order_release);
      const double due = finished * progress.task_time.load(std::memory_order_relaxed);
      if (is_timed && due > 0) pace_.Add(thread, spent, due);
    }
    const uint32_t all = run_ * stages_[index]->tasks;
    const auto is_done = [&] { return progress.done.value.load(std::memory_order_acquire) == all; };
    if (is_done()) continue;
    const bool is_wait_timed = is_paced_ && thread == 0;
    if (is_wait_timed) waited_ -= Clock::now().time_since_epoch();
    compute::WaitUntil(is_done);
    if (is_wait_timed) waited_ += Clock::now().time_since_epoch();
  }
  if (!is_paced_ || end == current_.begin) return;
  if (thread == 0) return finished_at_.store(Clock::now(), std::memory_order_relaxed);
  // It has lost its processor between two tasks, and the caller has been waiting for it.
  const Clock::time_point finished_at = finished_at_.load(std::memory_order_relaxed);
  if (finished_at > came_at) pace_.Add(thread, Nanoseconds(Clock::now() - finished_at), 0);
}

int Schedule::WorkOn(size_t index, int thread) {
  Stage& stage = *stages_[index];
  Progress& progress = progress_[index];
  const int quota = pace_.Quota(thread, stage.tasks);
  int finished = 0;
  const auto try_task = [&](int task, bool resumes) {
    if (finished == quota) return false;
    std::atomic<uint32_t>& claim = progress.claims[task].value;
    if (claim.load(std::memory_order_relaxed) == run_ ||
        claim.exchange(run_, std::memory_order_relaxed) == run_) {
      return false;
    }
    RunTask(stage, task, resumes, scratch_ + thread * scratch_stride_);
    ++finished;
    return true;
  };
  const auto share_of = [&](int owner) {
    return static_cast<int>((int64_t{stage.tasks} * owner + threads_ - 1) / threads_);
  };
  const int first = share_of(thread);
  for (int task = first; task < share_of(thread + 1) && try_task(task, task > first);) ++task;
  // A lone task stays with the first thread, whose cache most likely has its input. That thread is
  // the caller's, so it is always running.
  for (int other = 1; other < threads_ && stage.tasks > 1 && quota == Pace::kUnlimited; ++other) {
    const int owner = (thread + other) % threads_;
    for (int task = share_of(owner + 1) - 1; task >= share_of(owner) && try_task(task, false);)
      --task;
  }
  return finished;
}

}  // namespace gearbox::cpu
