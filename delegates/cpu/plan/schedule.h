#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "base/fork_safety.h"
#include "delegates/cpu/plan/pace.h"
#include "delegates/cpu/plan/stage.h"
#include "delegates/cpu/plan/workers.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// Runs stages in order, and shares out their tasks.
//
// The workers are woken once for a whole sequence of stages. Each thread works through its own
// share of a stage's tasks and then takes others' from the far end, so a worker that is slow to
// wake holds nothing up. One that works slowly takes fewer tasks, or none: see Pace. When the last
// stage is over, the workers sleep, unless runs have been coming back to back. They then spin for a
// moment, and an app that stops burns only that moment.
class Schedule {
 public:
  // Starts no thread unless a stage can use it. `graph` is the one that the stages were made from.
  // Unless it `is_worth_waking` the workers, they help only with runs that come back to back.
  Schedule(std::shared_ptr<const graph::Graph> graph, std::vector<std::unique_ptr<Stage>> stages,
           WorkersBySize& pools, int threads, bool is_worth_waking);

  // For all threads together.
  size_t scratch_bytes() const { return threads_ * scratch_stride_; }
  int threads() const { return threads_; }
  // Null if the caller works alone.
  Workers* pool() const { return pool_; }
  // Whether it counts on workers that a fork has left behind.
  bool has_lost_workers() const { return pool_ != nullptr && fork_depth_ != ForkDepth(); }

  absl::Status Bind();
  // `control` may be null. If it stops the run, no further task begins, and these give kCancelled.
  absl::Status Run(char* scratch, const RunControl* control);
  absl::Status RunTimed(char* scratch, const RunControl* control, Stage::TimeReport report);

 private:
  using Clock = std::chrono::steady_clock;

  struct alignas(64) Counter {
    std::atomic<uint32_t> value{0};
  };
  struct Progress {
    std::unique_ptr<Counter[]> claims;  // By task: the last run in which it was taken.
    std::atomic<float> task_time{0};    // The caller's, when it was last measured.
    Counter done;                       // Tasks, over all runs.
  };
  struct Sequence {
    size_t begin;
    size_t end;
    bool is_shared;
  };

  void BeginRun(char* scratch, const RunControl* control);
  absl::Status EndRun();
  void RunSequence(const Sequence& sequence, bool then_sleep);
  void RunTask(Stage& stage, int task, bool resumes, char* scratch);
  void RunAlone();
  void Work(int thread);
  // Returns how many tasks it ran.
  int WorkOn(size_t index, int thread);

  std::shared_ptr<const graph::Graph> graph_;
  std::vector<std::unique_ptr<Stage>> stages_;
  Workers* pool_ = nullptr;
  uint32_t fork_depth_ = ForkDepth();
  int threads_ = 1;
  bool is_worth_waking_;
  uint32_t pauses_ = 0;  // The pool's, when the last run began.
  size_t scratch_stride_ = 0;
  std::vector<Sequence> sequences_;
  std::vector<Progress> progress_;
  Pace pace_;
  Clock::time_point paced_at_;  // When the pace was last measured.

  // Of the run in progress.
  uint32_t run_ = 0;
  bool is_paced_ = false;
  Clock::duration waited_{};  // By the caller, for the workers.
  Sequence current_ = {};
  std::atomic<Clock::time_point> finished_at_{};  // When the caller last finished a sequence.
  char* scratch_ = nullptr;
  const RunControl* control_ = nullptr;
  std::atomic<bool> is_stopped_{false};
  absl::Status status_;
};

}  // namespace gearbox::cpu
