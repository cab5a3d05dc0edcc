// How the CPU engine shares a stage's tasks when one of its threads is slow.

#include "delegates/cpu/plan/schedule.h"

#include <random>
#include <thread>

#include "delegates/cpu/back_end.h"
#include "gmock/gmock.h"

namespace gearbox::cpu {
namespace {

using std::chrono::milliseconds;

// Its tasks sleep, so that it behaves the same on a machine with no core to spare.
struct SleepingStage : Stage {
  explicit SleepingStage(int count) : runs(count) { tasks = count; }

  absl::Status Run(int task, bool /*resumes*/, char* /*scratch*/) override {
    const bool is_worker = std::this_thread::get_id() != caller;
    std::this_thread::sleep_for(is_worker ? workers_time : milliseconds(2));
    ++runs[task];
    by_workers += is_worker ? 1 : 0;
    return absl::OkStatus();
  }

  std::thread::id caller = std::this_thread::get_id();
  milliseconds workers_time{2};
  std::vector<int> runs;
  std::atomic<int> by_workers{0};
};

TEST(Schedule, LeavesOutAThrottledWorkerUntilItHasRecovered) {
  WorkersBySize pools(BackEnd::NewThreadPool);
  std::vector<std::unique_ptr<Stage>> stages;
  auto& stage =
      static_cast<SleepingStage&>(*stages.emplace_back(std::make_unique<SleepingStage>(2)));
  Schedule schedule(nullptr, std::move(stages), pools, 2, /*is_worth_waking=*/true);
  int runs = 0;
  const auto helped_in = [&](int count) {
    for (int run = 0; run < count; ++run, ++runs) EXPECT_TRUE(schedule.Run(nullptr, nullptr).ok());
    return stage.by_workers.exchange(0);
  };
  stage.workers_time = milliseconds(40);
  while (helped_in(1) == 0 || runs < 3) {
  }
  EXPECT_LE(helped_in(40), 8);
  stage.workers_time = milliseconds(2);
  while (helped_in(10) < 8) ASSERT_LT(runs, 5000);
  EXPECT_THAT(stage.runs, ::testing::Each(runs));
}

Pace After(int runs, const std::vector<double>& slowness) {
  Pace pace(static_cast<int>(slowness.size()));
  for (int run = 0; run < runs; ++run) {
    for (size_t thread = 0; thread < slowness.size(); ++thread) {
      pace.Add(static_cast<int>(thread), 1e6 * slowness[thread], 1e6);
    }
    pace.EndRun(1e6, 0);
  }
  return pace;
}

TEST(Pace, ASlowThreadEndsItsQuotaBeforeTheQuickOnesWouldHave) {
  std::mt19937 random(20);
  for (int trial = 0; trial < 200; ++trial) {
    const int quick = 1 + static_cast<int>(random() % 4);
    const int tasks = 1 + static_cast<int>(random() % 40);
    std::vector<double> slowness(quick, 1);
    slowness.push_back(std::uniform_real_distribution<>(1.7, 8)(random));
    const Pace pace = After(300, slowness);
    EXPECT_EQ(pace.Quota(quick - 1, tasks), Pace::kUnlimited);
    const int quota = pace.Quota(quick, tasks);
    const int rounds_without_it = (tasks + quick - 1) / quick;
    EXPECT_LE(quota * slowness.back(), rounds_without_it + 0.01);
    // Nor does it idle while it could help: its share is at most one task short of the fair one.
    EXPECT_GE(quota + 1, tasks / (quick * slowness.back() + 1));
  }
}

TEST(Pace, OneInterruptionDoesNotMakeAThreadSlow) {
  Pace pace = After(100, {1, 1});
  pace.Add(1, 9e6, 1e6);
  pace.EndRun(9e6, 8e6);
  EXPECT_EQ(pace.Quota(1, 2), Pace::kUnlimited);
}

// Each run is 40 tasks of 25 microseconds. In every tenth run that it joins, the worker loses its
// core for 9 ms.
TEST(Pace, AThreadThatKeepsLosingItsCoreCostsLittle) {
  constexpr int kTasks = 40, kRuns = 20000;
  constexpr double kTask = 25e3;
  Pace pace(2);
  double total = 0;
  for (int run = 0, joined = 0; run < kRuns; ++run) {
    const int quota = pace.Quota(1, kTasks);
    const int taken = quota == Pace::kUnlimited ? kTasks / 2 : quota;
    const double away = taken > 0 && ++joined % 10 == 0 ? 9e6 : 0;
    const double working = (kTasks - taken) * kTask;
    pace.Add(0, working, working);
    pace.Add(1, taken * kTask + away, taken * kTask);
    pace.EndRun(working + away, away);
    total += working + away;
  }
  EXPECT_LT(total / (kRuns * kTasks * kTask), 1.05);
}

}  // namespace
}  // namespace gearbox::cpu
