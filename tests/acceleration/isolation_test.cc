// Faults of candidates whose delegates live in a child process. The oracle is a runner on the CPU
// kernels.

#include "acceleration/isolation/isolation.h"

#include <sys/prctl.h>

#include <chrono>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "delegates/testing/fault_plugin.h"
#include "tests/acceleration/isolation_fixture.h"

namespace gearbox::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// The fault matrix.

struct Cell {
  std::string fault;
  std::string stage;
  int from_run;
  State state;
};

std::vector<Cell> CellsOf(const std::string& fault) {
  const std::pair<const char*, int> moments[] = {{"create", 1},  {"apply", 1},      {"allocate", 1},
                                                 {"run", 1},     {"run", kLateRun}, {"resize", 1},
                                                 {"teardown", 1}};
  std::vector<Cell> cells;
  for (const auto& [stage, from_run] : moments) {
    if (fault == "nan" && std::string(stage) != "run") continue;
    for (const State state :
         {State::kNone, State::kVariableTensor, State::kResource, State::kCarried}) {
      // A variable tensor's shape is fixed.
      if (state == State::kVariableTensor && std::string(stage) == "resize") continue;
      cells.push_back({fault, stage, from_run, state});
    }
  }
  return cells;
}

void Check(const Cell& cell) {
  const std::string options =
      absl::StrCat("fault:", cell.fault, ";stage:", cell.stage, ";from_run:", cell.from_run);
  SCOPED_TRACE(absl::StrCat(options, ", state ", cell.state));
  // A late fault gets past validation by itself, and a late hang meets the default deadline.
  const char* fields = cell.from_run == kLateRun ? ""
                       : cell.fault == "hang"    ? "validation: {enabled: false, timeout_ms: 5000}"
                                                 : kUnvalidated;
  const auto runner = OpenWith(cell.state, IsolatedPolicy(options, fields));
  const auto oracle = OpenWith(cell.state, KernelsOnly());
  const float* const input = runner->typed_input<float>(0);
  for (int run = 1; run <= cell.from_run + 2; ++run) {
    if (run == kLateRun) {
      ASSERT_THAT(Attempts(*runner), ElementsAre("a ok"));
      ASSERT_TRUE(runner->record().is_isolated);
    }
    ASSERT_EQ(RunWith(*runner, run % 7), RunWith(*oracle, run % 7)) << "run " << run;
    ASSERT_EQ(runner->typed_input<float>(0), input);
    ASSERT_EQ(ValuesOf(runner->input(0)), ValuesOf(oracle->input(0)));
  }
  for (Runner* each : {runner.get(), oracle.get()}) {
    if (cell.state == State::kVariableTensor) break;
    ASSERT_EQ(each->ResizeInput(0, {3, 2}), absl::OkStatus());
  }
  for (int run = 0; run < 2; ++run) ASSERT_EQ(RunWith(*runner, run), RunWith(*oracle, run));

  if (cell.stage == "teardown") {
    EXPECT_THAT(Attempts(*runner), ElementsAre("a ok"));
    return;
  }
  const char* error = cell.stage == "run" ? "a execution_error" : "a compilation_error";
  EXPECT_THAT(Attempts(*runner), ElementsAre(cell.fault == "crash"  ? "a crashed"
                                             : cell.fault == "hang" ? "a timed_out"
                                             : cell.fault == "nan"  ? "a wrong"
                                                                    : error,
                                             "xnnpack ok"));
  EXPECT_FALSE(runner->record().is_isolated);
}

TEST_F(Isolation, ErrorsAndNanGiveTheOraclesAnswers) {
  for (const char* fault : {"fail", "nan"}) {
    for (const Cell& cell : CellsOf(fault)) Check(cell);
  }
}

TEST_F(Isolation, CrashesGiveTheOraclesAnswers) {
  for (const Cell& cell : CellsOf("crash")) Check(cell);
}

TEST_F(Isolation, HangsGiveTheOraclesAnswers) {
  // They wait for their deadlines side by side.
  std::vector<std::thread> threads;
  for (const Cell& cell : CellsOf("hang")) threads.emplace_back(Check, cell);
  for (std::thread& thread : threads) thread.join();
}

TEST_F(Isolation, ACrashOnTheDriversThreadBetweenRunsIsFoundByTheNext) {
  const auto runner =
      OpenWith(State::kResource, IsolatedPolicy("fault:crash;stage:thread;delay_ms:20"));
  const auto oracle = OpenWith(State::kResource, KernelsOnly());
  for (int run = 0; run < 1000 && runner->record().candidate == "a"; ++run) {
    ASSERT_EQ(RunWith(*runner, run), RunWith(*oracle, run));
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }
  EXPECT_THAT(Attempts(*runner), ElementsAre("a crashed", "xnnpack ok"));
}

// Promises to leave its inputs alone, and then fails by overwriting them.
class Scribbler : public PluginRegistry::Plugin {
 public:
  tflite::TfLiteDelegatePtr Create() override { return inner_->Create(); }
  int GetDelegateErrno(TfLiteDelegate* /*delegate*/) override { return 0; }
  bool LeavesInputsIntact() const override { return true; }

 private:
  std::unique_ptr<PluginRegistry::Plugin> inner_ =
      MakeFaultPlugin({{"fault", "fail"}, {"from_run", "2"}});
};

[[maybe_unused]] const bool kRegistered = PluginRegistry::Global().Register(
    "ScribblerPlugin", [](const tflite::TFLiteSettings&) { return std::make_unique<Scribbler>(); });

TEST_F(Isolation, TheChildCannotSpoilTheInputs) {
  const auto runner = OpenWith(
      State::kNone, PolicyOf({Isolated("{name: 'a', plugin: 'ScribblerPlugin'}")}, kUnvalidated));
  for (int run = 0; run < 2; ++run) EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_THAT(Attempts(*runner), ElementsAre("a crashed", "cpu ok"));
}

// Blame.

TEST_F(Isolation, TwoCrashesOfAChildQuarantineItsCandidate) {
  RunnerOptions options;
  options.state_dir = NewFolder();
  for (size_t launch = 0; launch < 2; ++launch) {
    const auto runner = Runner::Open(SmallModel(), IsolatedPolicy("fault:crash"), options).value();
    EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
    EXPECT_THAT(runner->record().attempts[0].reason, HasSubstr("died of signal 11"));
    EXPECT_THAT(ListQuarantines(options.state_dir).value(), SizeIs(launch));
  }
  EXPECT_THAT(Attempts(*Runner::Open(SmallModel(), IsolatedPolicy("fault:crash"), options).value()),
              ElementsAre("xnnpack ok"));
}

TEST_F(Isolation, ABackEndThatCrashedInAChildIsNotLetIntoTheAppUnderAnotherName) {
  const Settings settings = PolicyOf(
      {Isolated(Faulty("a", kCrashesOnTrigger)), Faulty("b", kCrashesOnTrigger), kXnnpack});
  const auto runner = OpenWith(State::kResource, settings);
  const auto oracle = OpenWith(State::kResource, KernelsOnly());
  for (const int seed : {1, kTrigger}) EXPECT_EQ(RunWith(*runner, seed), RunWith(*oracle, seed));
  EXPECT_THAT(Attempts(*runner), ElementsAre("a crashed", "b crashed", "xnnpack ok"));
}

TEST_F(Isolation, ARunThatPassesThePolicysDeadlineIsEndedAndQuarantined) {
  RunnerOptions options;
  options.state_dir = NewFolder();
  const Settings settings =
      IsolatedPolicy("fault:hang", absl::StrCat(kUnvalidated, ", guard: {run_timeout_ms: 50}"));
  const auto runner = Runner::Open(SmallModel(), settings, options).value();
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_THAT(ListQuarantines(options.state_dir).value().at(0).reason,
              HasSubstr("deadline of 50 ms in a run"));
}

TEST_F(Isolation, AStrictPolicyGivesAnErrorAndThenGoesOnFromTheSameState) {
  const auto runner = OpenWith(
      State::kResource, PolicyOf({Isolated(Faulty("a", kCrashesOnTrigger))}, "strict: true"));
  const auto oracle = OpenWith(State::kResource, KernelsOnly());
  EXPECT_EQ(RunWith(*runner, 1), RunWith(*oracle, 1));
  EXPECT_THAT(RunWith(*runner, kTrigger), IsEmpty());
  EXPECT_EQ(RunWith(*runner, 2), RunWith(*oracle, 2));
}

TEST_F(Isolation, AChildThatIsKilledBetweenRunsIsStartedAgainAndBlamesNobody) {
  for (const State state : {State::kVariableTensor, State::kResource, State::kCarried}) {
    const auto runner = OpenWith(state, IsolatedPolicy(""));
    const auto oracle = OpenWith(state, KernelsOnly());
    for (int run = 0; run < 6; ++run) {
      if (run % 3 != 1) KillTheChild();
      for (Runner* each : {runner.get(), oracle.get()}) {
        if (run != 3 || state == State::kVariableTensor) break;
        ASSERT_EQ(each->ResizeInput(0, {2, 2}), absl::OkStatus());
      }
      ASSERT_EQ(RunWith(*runner, run), RunWith(*oracle, run));
    }
    EXPECT_THAT(Attempts(*runner), ElementsAre("a ok"));
    EXPECT_THAT(runner->record().warnings, Contains(HasSubstr("started again")));
  }
}

TEST_F(Isolation, KillsAtAnyMomentNeitherLoseNorRepeatAStep) {
  RunnerOptions options;
  options.state_dir = NewFolder();
  const Model model = SmallModel(Memory::kResource);
  const auto runner = Runner::Open(model, IsolatedPolicy(""), options).value();
  const auto oracle = Runner::Open(model, KernelsOnly()).value();
  for (int kills = 0; kills < 20; ++kills) {
    std::atomic<bool> has_killed{false};
    std::thread killer([&has_killed] {
      KillTheChild();
      has_killed = true;
    });
    for (bool is_last = false; !is_last;) {
      is_last = has_killed;
      EXPECT_EQ(RunWith(*runner, kills % 3), RunWith(*oracle, kills % 3));
    }
    killer.join();
    // A kill takes a moment.
    while (ProcFile(absl::StrCat(Children().at(0), "/status")).find("Pnd:\t0000000000000100") !=
           std::string::npos) {
      EXPECT_EQ(RunWith(*runner, 1), RunWith(*oracle, 1));
    }
  }
  EXPECT_THAT(Attempts(*runner), ElementsAre("a ok"));
  EXPECT_THAT(ListQuarantines(options.state_dir).value(), IsEmpty());
}

TEST_F(Isolation, ACandidateWhoseChildIsAlwaysKilledIsPassedOverForThisLaunchOnly) {
  RunnerOptions options;
  options.state_dir = NewFolder();
  const auto runner = Runner::Open(SmallModel(), IsolatedPolicy("fault:hang"), options).value();
  std::atomic<bool> is_done{false};
  std::thread killer([&is_done] {
    while (!is_done) {
      for (const pid_t child : Children()) kill(child, SIGKILL);
    }
  });
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  is_done = true;
  killer.join();
  EXPECT_THAT(Attempts(*runner), ElementsAre("a unavailable", "xnnpack ok"));
  EXPECT_THAT(ListQuarantines(options.state_dir).value(), IsEmpty());
}

TEST_F(Isolation, WithoutAChildTheCandidateIsNeverRunInTheApp) {
  RunnerOptions options;
  options.validation.child_program = NewFolder() + "/missing";
  for (const char* fields : {"", kUnvalidated, "validation: {in_process: true}"}) {
    const auto runner =
        Runner::Open(SmallModel(), IsolatedPolicy("fault:crash;stage:create", fields), options)
            .value();
    EXPECT_THAT(Attempts(*runner), ElementsAre("a unavailable", "xnnpack ok"));
    EXPECT_THAT(runner->record().attempts[0].reason, HasSubstr("cannot start"));
  }
}

TEST_F(Isolation, AMissingPluginIsUnavailable) {
  const auto runner =
      OpenWith(State::kNone, PolicyOf({Isolated("{name: 'a', plugin: 'AbsentPlugin'}")}));
  EXPECT_THAT(Attempts(*runner), ElementsAre("a unavailable", "cpu ok"));
}

// The app's own life.

TEST_F(Isolation, AForkOfTheAppHasTensorsOfItsOwnAndLeavesTheChildAlone) {
  const auto runner = OpenWith(State::kCarried, IsolatedPolicy(""));
  const auto oracle = OpenWith(State::kCarried, KernelsOnly());
  EXPECT_EQ(RunWith(*runner, 1), RunWith(*oracle, 1));
  int go[2];
  ASSERT_EQ(pipe(go), 0);
  const pid_t fork_id = fork();
  char byte = 0;
  if (fork_id == 0) {
    const bool is_right = read(go[0], &byte, 1) == 1 && RunWith(*runner, 5) == RunWith(*oracle, 5);
    _exit(is_right && runner->record().candidate == "xnnpack" ? 0 : 1);
  }
  for (int run = 0; run < 2; ++run) EXPECT_EQ(RunWith(*runner, 2), RunWith(*oracle, 2));
  ASSERT_EQ(write(go[1], &byte, 1), 1);
  int status = -1;
  waitpid(fork_id, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(RunWith(*runner, 3), RunWith(*oracle, 3));
  EXPECT_THAT(Attempts(*runner), ElementsAre("a ok"));
  EXPECT_THAT(runner->record().warnings, IsEmpty());
}

// Memory without a name goes with the last process that has it.
TEST_F(CrashEvidence, NoChildOrSharedMemoryOutlivesAKilledApp) {
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  settings_ = IsolatedPolicy(kHangsOnTrigger);
  options_.profiler = nullptr;
  options_.validation.child_program.clear();
  for (const int seed : {1, kTrigger}) {
    const pid_t app = Start([seed](Runner& runner) {
      for (const absl::string_view line : absl::StrSplit(ProcFile("self/maps"), '\n')) {
        const bool is_shared = absl::StrContains(line, " rw-s ");
        const bool is_marker = absl::StrContains(line, "/markers/");
        if (is_shared && !is_marker && !absl::EndsWith(line, "(deleted)")) _exit(1);
      }
      std::thread([] {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        raise(SIGKILL);
      }).detach();
      RunWith(runner, seed);
      pause();
    });
    EXPECT_EQ(Wait(app), SIGKILL);
    // A child may find its channel closed, and exit before it is killed. Under the sanitisers its
    // exit starts one more process.
    EXPECT_THAT(Children(), ::testing::Not(IsEmpty()));
    for (std::vector<pid_t> left; !(left = Children()).empty();) {
      EXPECT_THAT(Wait(left[0]), ::testing::AnyOf(SIGKILL, 0));
    }
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  ExpectNothingAgainstIt();
}

TEST_F(CrashEvidence, TheSecondChanceIsInAChildSoTheAppDiesOnce) {
  options_.validation.child_program.clear();
  settings_ = PolicyOf({Faulty("a", kCrashesOnTrigger)});
  EXPECT_EQ(Wait(Start([](Runner& runner) { RunWith(runner, kTrigger); })), SIGSEGV);
  for (const int seed : {1, 1, kTrigger}) {
    const auto runner = Open();
    EXPECT_EQ(runner->record().candidate, "a");
    EXPECT_TRUE(runner->record().is_isolated);
    EXPECT_THAT(RunWith(*runner, seed), ElementsAre(seed + 2, seed + 5));
  }
  ExpectQuarantine("died of signal 11");
}

TEST_F(CrashEvidence, WithoutAChildTheSecondChanceIsInTheApp) {
  settings_ = PolicyOf({Faulty("a", kCrashesOnTrigger)});
  EXPECT_EQ(Wait(Start([](Runner& runner) { RunWith(runner, kTrigger); })), SIGSEGV);
  const DecisionRecord record = Open()->record();
  EXPECT_EQ(record.candidate, "a");
  EXPECT_FALSE(record.is_isolated);
  EXPECT_THAT(record.warnings, Contains(HasSubstr("has crashed before")));
}

}  // namespace
}  // namespace gearbox::testing
