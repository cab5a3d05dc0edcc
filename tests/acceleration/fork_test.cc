// What a runner and its crash markers do across fork().

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "absl/strings/match.h"
#include "acceleration/experiments/events.h"
#include "acceleration/quarantine.h"
#include "tests/acceleration/crash_fixture.h"
#include "tests/acceleration/runner_support.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;

TEST_F(CrashEvidence, AForkedChildRunsAndClosesARunnerOrGetsAnError) {
  const std::string threads = "xnnpack_settings: {num_threads: 2}";
  const std::pair<Settings, std::string> cases[] = {
      {SettingsFrom("{" + threads + "}"), "xnnpack"},
      {PolicyOf({Faulty("a", ""), kXnnpack}, "guard: {replay_share: 1, run_timeout_ms: 60000}"),
       "xnnpack"},
      {PolicyOf({Faulty("a", "fault:hang;stage:create")}, "startup: INSTANT"), "cpu"},
      {PolicyOf({Faulty("a", "")}, "strict: true"), ""}};
  for (const auto& [settings, expected] : cases) {
    auto runner = Runner::Open(SmallModel(Memory::kResource), settings, options_).value();
    EXPECT_THAT(RunWith(*runner, 0), ElementsAre(20, 40));
    const pid_t id = fork();
    if (id == 0) {
      alarm(60);
      runner->Settle();
      const bool is_right = expected.empty()
                                ? absl::StrContains(runner->Run().message(), "child of fork()")
                                : RunWith(*runner, 0) == std::vector<float>{20, 39} &&
                                      runner->record().candidate == expected;
      runner.reset();
      if (!is_right) std::abort();
      _exit(0);
    }
    EXPECT_EQ(Wait(id), 0) << expected;
    EXPECT_THAT(RunWith(*runner, 0), ElementsAre(20, 39));
  }
}

TEST_F(CrashEvidence, AWorkerThatOutlivesTheAppDoesNotHideItsCrash) {
  settings_ = PolicyOf({Faulty("a", kCrashesOnTrigger)});
  int lifeline[2];
  ASSERT_EQ(pipe(lifeline), 0);
  const auto crash = [&](Runner& runner) {
    int started[2];
    char byte = 0;
    if (pipe(started) != 0) return;
    if (fork() == 0) {
      close(started[1]);
      close(lifeline[1]);
      _exit(static_cast<int>(read(lifeline[0], &byte, 1)));
    }
    close(started[1]);
    if (read(started[0], &byte, 1) == 0) RunWith(runner, kTrigger);
  };
  for (int launch = 0; launch < 2; ++launch) EXPECT_EQ(Wait(Start(crash)), SIGSEGV);
  ExpectQuarantine("died inside its delegate");

  options_.state_dir = NewFolder();
  settings_ = PolicyOf({Faulty("a", kCrashesOnTrigger)}, kExperiment);
  EXPECT_EQ(Wait(Start(crash)), SIGSEGV);
  EXPECT_NE(Open()->record().experiments.at(0).left_because, "");
  for (const int end : lifeline) close(end);
}

TEST_F(CrashEvidence, AChildForkedDuringARunGetsAnError) {
  auto runner = Open();
  std::atomic<int> step = 0;
  intruder_.action = [&step] {
    for (step += step == 0 ? 1 : 0; step == 1;) continue;
  };
  std::thread frames([&] { EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7)); });
  while (step == 0) continue;
  const pid_t id = fork();
  if (id == 0) {
    alarm(60);
    if (!absl::StrContains(runner->Run().message(), "was forked")) std::abort();
    if (runner->record().candidate != "a") std::abort();
    runner.reset();
    _exit(0);
  }
  EXPECT_EQ(Wait(id), 0);
  step = 2;
  frames.join();
}

}  // namespace
}  // namespace gearbox::testing
