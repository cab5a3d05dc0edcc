// Launches of an app, each in a process of its own, that share one state folder.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <functional>
#include <thread>

#include "acceleration/experiments/events.h"
#include "acceleration/quarantine.h"
#include "tests/acceleration/runner_support.h"

namespace gearbox::testing {

// Beyond any value that validation tries, so the faults below first strike in production.
inline constexpr int kTrigger = 4000;
inline constexpr char kCrashesOnTrigger[] = "fault:crash;input_above:1000";
inline constexpr char kHangsOnTrigger[] = "fault:hang;input_above:1000";
inline constexpr char kExperiment[] =
    "experiments: [{key: 'trial', forced_arm: 'new', arms: [{name: 'old', candidates: ['cpu']},"
    "{name: 'new', candidates: ['a', 'cpu']}]}]";

// Does what a test tells it to, in the middle of a call into the delegate.
class Intruder : public NodeProfiler {
 public:
  void OnNodeTimed(int /*subgraph*/, int /*node*/, std::chrono::nanoseconds /*time*/) override {
    if (action) action();
  }
  std::function<void()> action;
};

class CrashEvidence : public ::testing::Test {
 protected:
  CrashEvidence() {
    options_.state_dir = NewFolder();
    options_.profiler = &intruder_;
    // Without a child, a candidate's second chance is in the app too, and shows what was counted.
    options_.validation.child_program = options_.state_dir + "/missing";
  }

  std::unique_ptr<Runner> Open() const { return Runner::Open(model_, settings_, options_).value(); }

  pid_t Start(const std::function<void(Runner&)>& app) {
    std::fflush(nullptr);
    const pid_t id = fork();
    if (id != 0) return id;
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    if (before_open_) before_open_();
    app(*Open());
    _exit(0);
  }

  // The signal that ended it, or 0.
  static int Wait(pid_t id) {
    int status = 0;
    waitpid(id, &status, 0);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  }

  // A launch that has `event` happen in the middle of its second run.
  int LaunchWith(const std::function<void()>& event) {
    return Wait(Start([&](Runner& runner) {
      RunWith(runner, 1);
      intruder_.action = event;
      RunWith(runner, 1);
    }));
  }

  // A launch whose main thread, or else another, stays inside the delegate until it is killed.
  pid_t KillInsideARun(bool on_main_thread) {
    const pid_t id = Start([&](Runner& runner) {
      intruder_.action = [] { raise(SIGKILL); };
      if (on_main_thread) RunWith(runner, 1);
      std::thread([&runner] { RunWith(runner, 1); }).join();
    });
    EXPECT_EQ(Wait(id), SIGKILL);
    return id;
  }

  std::vector<Quarantine> Quarantines() const {
    return ListQuarantines(options_.state_dir).value();
  }
  void ExpectNothingAgainstIt() const {
    EXPECT_THAT(Quarantines(), ::testing::IsEmpty());
    EXPECT_EQ(Open()->record().candidate, "a");
    EXPECT_THAT(ExportEvents(options_.state_dir).value().lines,
                ::testing::Not(::testing::HasSubstr("\"crash\"")));
  }
  void ExpectQuarantine(const std::string& reason) const {
    const DecisionRecord record = Open()->record();
    ASSERT_THAT(record.excluded, ::testing::SizeIs(1));
    EXPECT_THAT(record.excluded[0].reason, ::testing::HasSubstr(reason));
  }

  std::shared_ptr<const tflite::FlatBufferModel> model_ = SmallModel();
  Settings settings_ = PolicyOf({Faulty("a", "")});
  RunnerOptions options_;
  Intruder intruder_;
  std::function<void()> before_open_;
};

}  // namespace gearbox::testing
