// What counts against a back end when a process ends, under default settings. Each launch is a
// process of its own. GEARBOX_KILLS sets the number of kills at random moments.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <random>
#include <thread>

#include "acceleration/experiments/events.h"
#include "acceleration/quarantine.h"
#include "tests/acceleration/crash_fixture.h"
#include "tests/acceleration/runner_support.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

// What is no evidence.

TEST_F(CrashEvidence, KillsAtRandomMomentsOfAFrameLoopCostNothing) {
  const char* wanted = std::getenv("GEARBOX_KILLS");
  const int kills = wanted == nullptr ? 60 : std::atoi(wanted);
  constexpr int kSignals[] = {SIGKILL, SIGTERM, SIGINT, SIGKILL, SIGABRT, SIGSEGV};
  const std::string backends[] = {Faulty("a", ""), "{name: 'a', tflite_settings: {}}"};
  std::mt19937 random(1);
  for (const std::string& candidate : backends) {
    settings_ = PolicyOf({candidate}, kExperiment);
    Open();
    for (int round = 0; round < kills; ++round) {
      const pid_t id = Start([](Runner& runner) {
        for (int frame = 0;; ++frame) RunWith(runner, frame % 7);
      });
      usleep(random() % 12000);
      kill(id, kSignals[round % std::size(kSignals)]);
      ASSERT_NE(Wait(id), 0);
      const std::string lines = ExportEvents(options_.state_dir).value().lines;
      ASSERT_THAT(lines, Not(HasSubstr("\"crash\"")));
      ASSERT_TRUE(AcknowledgeEvents(options_.state_dir, lines).ok());
    }
    ExpectNothingAgainstIt();
    EXPECT_EQ(Open()->record().experiments.at(0).left_because, "");
  }
  std::printf("%d kills\n", 2 * kills);
}

TEST_F(CrashEvidence, BareXnnpackStillOpensAfterKills) {
  settings_ = SettingsFrom("{delegate: XNNPACK}");
  for (int launch = 0; launch < 4; ++launch) KillInsideARun(true);
  EXPECT_EQ(Open()->record().candidate, "xnnpack");
}

TEST_F(CrashEvidence, TheAppsOwnEndingsDoNotCount) {
  settings_ = PolicyOf({Faulty("a", "")}, kExperiment);
  // Each is done by a thread of the app while another is inside the delegate.
  const std::function<void()> endings[] = {[] { std::abort(); }, [] { raise(SIGSEGV); },
                                           [] { kill(getpid(), SIGABRT); }, [] { std::exit(0); }};
  for (const auto& ending : endings) {
    for (int launch = 0; launch < 3; ++launch) {
      Wait(Start([&](Runner& runner) {
        std::atomic<bool> is_inside = false;
        std::thread app([&] {
          while (!is_inside) continue;
          ending();
        });
        intruder_.action = [&] {
          is_inside = true;
          while (true) pause();
        };
        RunWith(runner, 1);
      }));
    }
    ExpectNothingAgainstIt();
  }
}

TEST_F(CrashEvidence, NorDoesAnAbortInTheAppsSignalHandler) {
  before_open_ = [] { signal(SIGTERM, [](int) { std::abort(); }); };
  for (int launch = 0; launch < 3; ++launch) EXPECT_EQ(LaunchWith([] { raise(SIGTERM); }), SIGABRT);
  ExpectNothingAgainstIt();
}

TEST_F(CrashEvidence, NorACrashOnceTheProgramIsExiting) {
  static std::atomic<bool> is_inside = false;
  static std::atomic<bool> is_torn_down = false;
  // As a static object does that the delegate still needs.
  before_open_ = [] {
    std::atexit([] {
      is_torn_down = true;
      while (true) pause();
    });
  };
  for (int launch = 0; launch < 3; ++launch) {
    const int signal = Wait(Start([&](Runner& runner) {
      intruder_.action = [] {
        is_inside = true;
        while (!is_torn_down) continue;
        raise(SIGSEGV);
      };
      std::thread frames([&runner] { RunWith(runner, 1); });
      while (!is_inside) continue;
      std::exit(0);
    }));
    EXPECT_EQ(signal, SIGSEGV);
  }
  ExpectNothingAgainstIt();
}

TEST_F(CrashEvidence, NorACrashForLackOfDescriptors) {
  for (int launch = 0; launch < 3; ++launch) {
    const int signal = LaunchWith([] {
      const rlimit few = {0, 0};
      setrlimit(RLIMIT_NOFILE, &few);
      if (open("/dev/null", O_RDONLY) < 0) std::abort();
    });
    EXPECT_EQ(signal, SIGABRT);
  }
  ExpectNothingAgainstIt();
}

TEST_F(CrashEvidence, NorAFaultUnderACapOnMemoryThoughOneAfterAHarmlessRefusalIs) {
  const auto fault_after_refusal = [](bool is_capped) {
    const rlimit cap = {rlim_t{1} << 50, rlim_t{1} << 50};
    if (is_capped) setrlimit(RLIMIT_AS, &cap);
    if (mmap(nullptr, size_t{1} << 60, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
        MAP_FAILED) {
      raise(SIGSEGV);
    }
  };
  for (int launch = 0; launch < 3; ++launch) LaunchWith([&] { fault_after_refusal(true); });
  ExpectNothingAgainstIt();
  for (int launch = 0; launch < 2; ++launch) LaunchWith([&] { fault_after_refusal(false); });
  ExpectQuarantine("died inside its delegate");
}

TEST_F(CrashEvidence, NorACrashInTheAppsOwnOp) {
  TfLiteRegistration faulty = {};
  faulty.invoke = [](TfLiteContext*, TfLiteNode*) -> TfLiteStatus { std::abort(); };
  options_.custom_ops.AddCustom("Faulty", &faulty);
  ModelWriter writer;
  const int x = writer.Tensor({2});
  const int y = writer.Tensor({2});
  writer.Node("Faulty", {writer.Op("ABS", {x})}, {y});
  model_ = ModelFrom(writer.EndSubgraph({x}, {y}).Finish());
  settings_ = PolicyOf({"{name: 'a', tflite_settings: {delegate: XNNPACK}}"}, kExperiment);
  for (int launch = 0; launch < 3; ++launch) {
    EXPECT_EQ(Wait(Start([](Runner& runner) { RunWith(runner, 1); })), SIGABRT);
  }
  ExpectNothingAgainstIt();
}

TEST_F(CrashEvidence, NorKillsOfForkedWorkers) {
  settings_ = PolicyOf({"{name: 'a', tflite_settings: {}}"}, kExperiment);
  const auto runner = Open();
  for (int worker = 0; worker < 3; ++worker) {
    const pid_t id = fork();
    if (id == 0) {
      intruder_.action = [] { raise(SIGKILL); };
      RunWith(*runner, 1);
      _exit(1);
    }
    EXPECT_EQ(Wait(id), SIGKILL);
  }
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  ExpectNothingAgainstIt();
}

// Other handlers.

// As a virtual machine does, it repairs the fault and carries on.
void* volatile guard_page = nullptr;
void InstallRepairingHandler() {
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* info, void*) {
    if (info->si_addr != guard_page || info->si_code <= 0) std::abort();
    mprotect(guard_page, 1, PROT_READ | PROT_WRITE);
  };
  sigaction(SIGSEGV, &action, nullptr);
}

void TouchGuardPage() {
  guard_page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *static_cast<volatile char*>(guard_page) = 1;
}

TEST_F(CrashEvidence, AFaultThatAnotherHandlerRepairsIsNoCrash) {
  before_open_ = InstallRepairingHandler;
  for (int launch = 0; launch < 3; ++launch) {
    EXPECT_EQ(LaunchWith([] {
                TouchGuardPage();
                raise(SIGKILL);
              }),
              SIGKILL);
  }
  ExpectNothingAgainstIt();
  for (int launch = 0; launch < 2; ++launch) EXPECT_EQ(LaunchWith([] { raise(SIGSEGV); }), SIGABRT);
  ExpectQuarantine("died inside its delegate, in a run");
}

TEST_F(CrashEvidence, NorIsOneThatAHandlerJumpsOutOf) {
  static sigjmp_buf recovery;
  before_open_ = [] { signal(SIGSEGV, [](int) { siglongjmp(recovery, 1); }); };
  for (int launch = 0; launch < 3; ++launch) {
    Wait(Start([&](Runner& runner) {
      intruder_.action = [] {
        if (sigsetjmp(recovery, 1) == 0) raise(SIGSEGV);
      };
      RunWith(runner, 1);
      raise(SIGKILL);
    }));
  }
  ExpectNothingAgainstIt();
}

TEST_F(CrashEvidence, ACrashReporterGetsItsSignalWheneverItWasInstalled) {
  static auto* const kReports =
      new (mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
          std::atomic<int>(0);
  // It passes nothing on, and ends the process as the signal would have.
  const auto install = [] {
    signal(SIGSEGV, [](int number) {
      ++*kReports;
      signal(number, SIG_DFL);
      raise(number);
    });
  };
  settings_ = PolicyOf({Faulty("a", kCrashesOnTrigger)});
  for (const bool is_first : {true, false}) {
    before_open_ = is_first ? std::function<void()>(install) : nullptr;
    const int signal = Wait(Start([&](Runner& runner) {
      if (!is_first) install();
      for (int frame = 0; frame < 10; ++frame) RunWith(runner, 1);
      RunWith(runner, kTrigger);
    }));
    EXPECT_EQ(signal, SIGSEGV);
  }
  EXPECT_EQ(*kReports, 2);
  ExpectQuarantine("died inside its delegate");
}

// What is evidence.

TEST_F(CrashEvidence, RareCrashesAddUp) {
  settings_ = PolicyOf({Faulty("a", kCrashesOnTrigger), kXnnpack});
  for (const int period : {2, 3, 5, 10, 20}) {
    options_.state_dir = NewFolder();
    int crashes = 0;
    for (int launch = 1; launch <= 4 * period; ++launch) {
      const int seed = launch % period == 0 ? kTrigger : 1;
      crashes += Wait(Start([seed](Runner& runner) { RunWith(runner, seed); })) != 0 ? 1 : 0;
    }
    EXPECT_EQ(crashes, 2) << "one launch in " << period;
  }
}

TEST_F(CrashEvidence, ACrashOnTheDriversThreadCountsBetweenRunsAndAfterClosing) {
  settings_ = PolicyOf({Faulty("a", "fault:crash;stage:thread;input_above:1000;delay_ms:20")});
  for (const bool closes : {false, true}) {
    const int signal = Wait(Start([&](Runner& first) {
      std::unique_ptr<Runner> runner = Open();
      RunWith(closes ? *runner : first, kTrigger);
      runner.reset();
      while (true) pause();
    }));
    EXPECT_EQ(signal, SIGSEGV);
  }
  ExpectQuarantine("died on a thread of its delegate");
}

int Recurse(int depth) {
  volatile char frame[1024] = {};
  return depth < 0 ? 0 : Recurse(depth + 1) + frame[0];
}

TEST_F(CrashEvidence, ACrashCountsOnAThreadThatBlocksAllSignals) {
  before_open_ = [] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
  };
  for (int launch = 0; launch < 2; ++launch) EXPECT_EQ(LaunchWith(TouchGuardPage), SIGSEGV);
  ExpectQuarantine("died inside its delegate");
  settings_ = PolicyOf({Faulty("a", "fault:none")});
  const pid_t id = Start([](Runner& runner) {
    RunWith(runner, 1);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    if (sigismember(&blocked, SIGSEGV) != 1) std::abort();
  });
  EXPECT_EQ(Wait(id), 0);
}

TEST_F(CrashEvidence, SoDoesOneWhileTheAppPutsOffItsOwnSignals) {
  before_open_ = [] { signal(SIGTERM, [](int) {}); };
  for (int launch = 0; launch < 2; ++launch) {
    const pid_t id = Start([&](Runner& runner) {
      sigset_t put_off;
      sigemptyset(&put_off);
      sigaddset(&put_off, SIGTERM);
      pthread_sigmask(SIG_BLOCK, &put_off, nullptr);
      intruder_.action = TouchGuardPage;
      RunWith(runner, 1);
    });
    EXPECT_EQ(Wait(id), SIGSEGV);
  }
  ExpectQuarantine("died inside its delegate");
}

TEST_F(CrashEvidence, AnOverflowOfTheStackCounts) {
  for (int launch = 0; launch < 2; ++launch) EXPECT_EQ(LaunchWith([] { Recurse(0); }), SIGSEGV);
  ExpectQuarantine("died inside its delegate");
}

TEST_F(CrashEvidence, OnlyTheDelegateThatCrashedIsBlamed) {
  const auto other = [&] {
    return Runner::Open(SmallModel(Memory::kResource), PolicyOf({Faulty("b", "")}), options_)
        .value();
  };
  settings_ = PolicyOf({Faulty("a", kCrashesOnTrigger)});
  for (int launch = 0; launch < 2; ++launch) {
    Wait(Start([&](Runner& runner) {
      const std::unique_ptr<Runner> innocent = other();
      std::atomic<bool> is_inside = false;
      intruder_.action = [&] {
        if (is_inside.exchange(true)) return;
        while (true) pause();
      };
      std::thread frames([&] { RunWith(*innocent, 1); });
      while (!is_inside) continue;
      RunWith(runner, kTrigger);
    }));
  }
  ASSERT_THAT(Quarantines(), SizeIs(1));
  EXPECT_EQ(Quarantines()[0].candidate, "a");
}

TEST_F(CrashEvidence, CrashesAreNotCrowdedOutByOtherVerdicts) {
  const Settings crashing = PolicyOf({Faulty("a", kCrashesOnTrigger)});
  for (int launch = 0; launch < 2; ++launch) {
    settings_ = crashing;
    EXPECT_EQ(Wait(Start([](Runner& runner) { RunWith(runner, kTrigger); })), SIGSEGV);
    Quarantines();
    if (launch == 1) break;
    // Each shape that a candidate refuses has a verdict of its own.
    RunnerOptions options = options_;
    const Settings refusing =
        PolicyOf({Faulty("b", "fault:fail;stage:apply")}, "validation: {in_process: true}");
    for (int batch = 1; batch <= 530; ++batch) {
      options.input_shapes[0] = {batch, 2};
      ASSERT_TRUE(Runner::Open(model_, refusing, options).ok());
    }
  }
  ExpectQuarantine("died inside its delegate");
}

TEST_F(CrashEvidence, AQuarantineDoesNotDependOnXnnpack) {
  const std::string vendor = Faulty("a", kCrashesOnTrigger);
  settings_ = PolicyOf({vendor, kXnnpack});
  for (int launch = 0; launch < 2; ++launch) {
    Wait(Start([](Runner& runner) { RunWith(runner, kTrigger); }));
  }
  settings_ = PolicyOf({vendor, kXnnpack}, "rules: [{deny: ['xnnpack']}]");
  EXPECT_EQ(Open()->record().candidate, "cpu");
  EXPECT_EQ(ClearQuarantines(options_.state_dir, "a").value(), 1);
  EXPECT_EQ(Open()->record().candidate, "a");
}

TEST_F(CrashEvidence, ACrashEndsTheArmAndIsLoggedOnce) {
  settings_ = PolicyOf({Faulty("a", kCrashesOnTrigger)},
                       "experiments: [{key: 'trial', assigned_by_app: true, arms: [{name: 'old',"
                       "candidates: ['cpu']}, {name: 'new', candidates: ['a']}]}]");
  options_.forced_arms["trial"] = "new";
  Wait(Start([](Runner& runner) { RunWith(runner, kTrigger); }));
  EXPECT_EQ(Open()->record().experiments.at(0).left_because, "crash");
  EXPECT_THAT(ExportEvents(options_.state_dir).value().lines, HasSubstr("\"event\":\"crash\""));
}

TEST_F(CrashEvidence, WithoutAStateFolderTheDefaultOneRemembers) {
  const std::string home = std::exchange(options_.state_dir, "");
  unsetenv("GEARBOX_STATE_DIR");
  setenv("XDG_STATE_HOME", home.c_str(), 1);
  const std::string folder = home + "/gearbox/crash_evidence_test";
  settings_ = PolicyOf({kXnnpack, "{name: 'absent', plugin: 'NoSuchPlugin'}"});
  RunWith(*Open(), 1);
  EXPECT_NE(access(folder.c_str(), F_OK), 0);

  settings_ = PolicyOf({Faulty("a", kCrashesOnTrigger)});
  const auto crash = [](Runner& runner) { RunWith(runner, kTrigger); };
  options_.state_dir = "off";
  for (int launch = 0; launch < 3; ++launch) EXPECT_EQ(Wait(Start(crash)), SIGSEGV);
  EXPECT_NE(access(folder.c_str(), F_OK), 0);
  options_.state_dir = "";
  for (const int signal : {SIGSEGV, SIGSEGV, 0}) EXPECT_EQ(Wait(Start(crash)), signal);
  EXPECT_THAT(ListQuarantines(folder).value(), SizeIs(1));
  EXPECT_THAT(ListQuarantines("").value(), SizeIs(1));
  setenv("GEARBOX_STATE_DIR", "off", 1);
}

// The system's reports.

TEST_F(CrashEvidence, AReportedCrashCountsOnceEvenAfterLaterLaunches) {
  const auto report = [&](pid_t id, ExitReason reason) {
    ASSERT_EQ(ReportProcessExit(options_.state_dir, id, reason), absl::OkStatus());
  };
  for (const ExitReason reason : {ExitReason::kLowMemory, ExitReason::kUserRequested,
                                  ExitReason::kCrash, ExitReason::kNotResponding}) {
    for (int launch = 0; launch < 2; ++launch) report(KillInsideARun(false), reason);
  }
  const pid_t first = KillInsideARun(false);
  Open();
  for (int again = 0; again < 3; ++again) report(first, ExitReason::kCrashNative);
  ExpectNothingAgainstIt();
  report(KillInsideARun(true), ExitReason::kNotResponding);
  ExpectQuarantine("hung inside its delegate");
}

TEST_F(CrashEvidence, AReportedCrashThatWasSeenElsewhereDoesNotCount) {
  settings_ = PolicyOf({Faulty("a", kHangsOnTrigger)});
  for (int launch = 0; launch < 3; ++launch) {
    const pid_t id = Start([](Runner& runner) {
      std::thread frames([&runner] { RunWith(runner, kTrigger); });
      usleep(20'000);
      std::abort();
    });
    Wait(id);
    ASSERT_TRUE(ReportProcessExit(options_.state_dir, id, ExitReason::kCrashNative).ok());
  }
  ExpectNothingAgainstIt();
}

}  // namespace
}  // namespace gearbox::testing
