// Four processes share a state folder and are killed at random moments. The folder must always
// open, and hold each quarantine, replacement of settings and exposure that a process reported.
//
// GEARBOX_KILLS sets the number of kills.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "acceleration/experiments/events.h"
#include "tests/acceleration/runner_support.h"

namespace gearbox::testing {
namespace {

constexpr int kWorkers = 4;

// The last round of each kind that a worker's runner has reported as done. In shared memory.
struct Progress {
  std::atomic<int> begun, exposed, quarantined, replaced;
};

// A history of its own for each round, which the guard condemns at the first run.
Settings RoundPolicy(int worker, int round) {
  return PolicyOf(
      {Faulty("nan", absl::StrCat("fault:nan;delay_ms:", round * kWorkers + worker))},
      absl::StrCat(kUnvalidated, ", guard: {}, experiments: [{key: 'w", worker, "r", round,
                   "', arms: [{name: 'a', weight: 0.5, candidates: ['nan']},"
                   "{name: 'b', weight: 0.5, candidates: ['nan']}]}]"));
}

Settings Named(const std::string& name) {
  return PolicyOf({"{name: '" + name + "', tflite_settings: {disable_default_delegates: true}}"});
}

class KillTest : public ::testing::Test {
 protected:
  struct Worker {
    pid_t pid;
    int first_round;
  };

  KillTest() {
    options_.state_dir = absl::StrCat(::testing::TempDir(), "/kills-", getpid());
    void* memory = mmap(nullptr, sizeof(Progress) * kWorkers, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    progress_ = new (memory) Progress[kWorkers]();
  }

  bool DoRound(int worker) {
    Progress& progress = progress_[worker];
    const int round = ++progress.begun;
    RunnerOptions options = options_;
    options.on_event = [&](const Event& event) {
      if (event.outcome == Outcome::kWrong && event.kind == Event::Kind::kQuarantined) {
        progress.quarantined = round;
      }
    };
    const auto runner = Runner::Open(model_, RoundPolicy(worker, round), options).value();
    progress.exposed = round;
    if (RunWith(*runner, 2) != std::vector<float>{4, 7}) return false;
    const auto other =
        Runner::Open(model_, Named(absl::StrCat("shipped", worker)), options_).value();
    if (!other->ReplaceSettings(Named(absl::StrCat(round))).ok()) return false;
    progress.replaced = round;
    return runner->record().warnings.empty() && other->record().warnings.empty();
  }

  // It works until a timer of its own kills it.
  Worker Start(int worker, std::chrono::nanoseconds lifetime) {
    const int first_round = progress_[worker].begun + 1;
    const pid_t pid = fork();
    if (pid != 0) return {pid, first_round};
    sigevent expiry = {};
    expiry.sigev_notify = SIGEV_SIGNAL;
    expiry.sigev_signo = SIGKILL;
    const auto [seconds, nanoseconds] = std::lldiv(lifetime.count() + 1, 1'000'000'000);
    const itimerspec once = {{}, {seconds, nanoseconds}};
    timer_t timer = {};
    if (timer_create(CLOCK_MONOTONIC, &expiry, &timer) != 0 ||
        timer_settime(timer, 0, &once, nullptr) != 0)
      _exit(2);
    while (DoRound(worker)) continue;
    _exit(1);
  }

  void Check(int worker, Worker process) {
    const Progress& progress = progress_[worker];

    const ExportedEvents events = ExportEvents(options_.state_dir).value();
    EXPECT_THAT(events.warnings, ::testing::IsEmpty());
    for (const absl::string_view line : absl::StrSplit(events.lines, '\n')) {
      if (absl::StrContains(line, "\"exposure\"")) absl::StrAppend(&exposures_, line);
    }
    ASSERT_TRUE(AcknowledgeEvents(options_.state_dir, events.lines).ok());
    for (int round = process.first_round; round <= progress.exposed; ++round, ++checked_) {
      EXPECT_TRUE(absl::StrContains(exposures_, absl::StrCat("\"w", worker, "r", round, "\"")));
    }
    for (int round = process.first_round; round <= progress.quarantined; ++round, ++checked_) {
      const auto runner = Runner::Open(model_, RoundPolicy(worker, round), options_).value();
      EXPECT_EQ(runner->record().excluded.size(), 1);
    }
    const auto runner =
        Runner::Open(model_, Named(absl::StrCat("shipped", worker)), options_).value();
    EXPECT_GE(std::atoi(runner->record().candidate.c_str()), progress.replaced);
    EXPECT_THAT(RunWith(*runner, 2), ::testing::ElementsAre(4, 7));
  }

  const std::shared_ptr<const tflite::FlatBufferModel> model_ = SmallModel();
  RunnerOptions options_;
  Progress* progress_;
  std::string exposures_;
  int checked_ = 0;
};

TEST_F(KillTest, NothingReportedIsLost) {
  const char* wanted = std::getenv("GEARBOX_KILLS");
  const int kills = wanted == nullptr ? 20 : std::atoi(wanted);
  std::mt19937 random(1);
  // Lifetimes follow the machine's speed, so that kills fall in every part of a round.
  std::chrono::nanoseconds round_time = std::chrono::hours(1);
  for (int worker = 0; worker < kWorkers; ++worker) {
    const auto start = std::chrono::steady_clock::now();
    ASSERT_TRUE(DoRound(worker));
    round_time = std::min(round_time, std::chrono::steady_clock::now() - start);
  }
  int killed = 0;
  for (; killed < kills && !HasFailure(); killed += kWorkers) {
    Worker workers[kWorkers];
    for (int worker = 0; worker < kWorkers; ++worker) {
      workers[worker] = Start(worker, round_time * static_cast<int>(random() % 10000) / 1000);
    }
    for (const Worker& worker : workers) {
      int status = 0;
      waitpid(worker.pid, &status, 0);
      EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << status;
    }
    for (int worker = 0; worker < kWorkers; ++worker) Check(worker, workers[worker]);
  }
  std::printf("%d kills; %d exposures and quarantines checked\n", killed, checked_);
}

}  // namespace
}  // namespace gearbox::testing
