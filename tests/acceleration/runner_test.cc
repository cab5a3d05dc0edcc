// Runner's tensors, threads, replaced settings, instant start and guard.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/fingerprint.h"
#include "base/folder.h"
#include "delegates/testing/fault_plugin.h"
#include "schema/policy_generated.h"
#include "tests/acceleration/runner_support.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// These tests plant faults that validation would find before any run. protection_test.cc has the
// defaults.
[[maybe_unused]] const bool kFaultsReachProduction = (EnableValidation(false), true);

RunnerOptions WithStateFolder() {
  static int count = 0;
  RunnerOptions options;
  options.state_dir = absl::StrCat(::testing::TempDir(), "/state-", getpid(), "-", count++);
  return options;
}

// Opens once, and stays open.
class Gate {
 public:
  void Open() {
    const std::lock_guard lock(mutex_);
    is_open_ = true;
    opened_.notify_all();
  }
  void Wait() {
    std::unique_lock lock(mutex_);
    opened_.wait(lock, [this] { return is_open_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  bool is_open_ = false;
};

TEST(Tensors, AreFoundByPositionNameOrSignature) {
  const auto runner = Runner::Open(SmallModel()).value();
  EXPECT_THAT(runner->input_names(), ElementsAre("input"));
  EXPECT_EQ(runner->input("input"), runner->input(0));
  EXPECT_EQ(runner->input("x"), runner->input(0));
  EXPECT_EQ(runner->output("y"), runner->output(0));
  EXPECT_EQ(runner->input(1), nullptr);
  EXPECT_EQ(runner->output("z"), nullptr);
  EXPECT_EQ(runner->typed_input<int8_t>(0), nullptr);
  EXPECT_THAT(runner->Signature("other").status().ToString(), HasSubstr("it has 'main'"));
  EXPECT_THAT(runner->ResizeInput("z", {1}).ToString(), HasSubstr("no input is named 'z'"));
  EXPECT_THAT(runner->ResizeInput(0, {-1}).ToString(), HasSubstr("input 0 'input'"));
  EXPECT_THAT(runner->ResizeInput(0, {1 << 30, 1 << 30}).ToString(), HasSubstr("input 0"));
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
}

TEST(Tensors, EntriesOfOneSubgraphKeepTheirOwnShapesAndShareVariables) {
  const auto runner =
      Runner::Open(SmallModel(Memory::kResource), PolicyOf({Faulty("a", "fault:fail;from_run:3")}))
          .value();
  Entry& main = *runner->Signature("main").value();
  ASSERT_EQ(main.ResizeInput("x", {2, 2}), absl::OkStatus());
  EXPECT_THAT(RunWith(*runner, 0), ElementsAre(20, 40));
  EXPECT_THAT(RunWith(main, 0), ElementsAre(18, 36, 20, 38));
  EXPECT_THAT(RunWith(*runner, 0), ElementsAre(18, 35));
  EXPECT_THAT(RunWith(main, 0), ElementsAre(16, 31, 18, 33));
  EXPECT_EQ(runner->record().candidate, "cpu");
  runner->ResetState();
  EXPECT_THAT(RunWith(*runner, 0), ElementsAre(20, 40));
}

TEST(Tensors, MayBeAliasedConstantOrDynamic) {
  ModelWriter writer;
  const int x = writer.Tensor({3});
  const int twice = writer.Op("ADD", {x, x});
  const int distinct = writer.Tensor({});
  writer.Node("UNIQUE", {twice}, {distinct, writer.Tensor({}, "type: INT32")},
              Options("Unique", "idx_out_type: INT32"));
  writer.EndSubgraph({x}, {twice, x, twice, writer.Constant<float>({1}, {9}), distinct});
  const auto runner =
      Runner::Open(ModelFrom(writer.Finish()), PolicyOf({Faulty("a", "fault:fail;from_run:2")}))
          .value();
  const auto output = [&runner](size_t position) {
    const auto* values = runner->typed_output<float>(position);
    const size_t count = runner->output(position)->bytes / sizeof(float);
    return std::vector(values, values + count);
  };
  for (const float last : {1.F, 3.F}) {
    const float values[] = {1, 2, last};
    std::copy_n(values, 3, runner->typed_input<float>(0));
    ASSERT_EQ(runner->Run(), absl::OkStatus());
    EXPECT_THAT(output(0), ElementsAre(2, 4, 2 * last));
    EXPECT_THAT(output(1), ElementsAre(1, 2, last));
    EXPECT_EQ(output(2), output(0));
    EXPECT_THAT(output(3), ElementsAre(9));
    EXPECT_EQ(output(4).size(), last == 1 ? 2 : 3);
  }
}

TEST(Tensors, MayHoldStrings) {
  ModelWriter writer;
  const int words = writer.Tensor({2}, "type: STRING");
  const int picked = writer.Tensor({}, "type: STRING");
  writer.Node("GATHER", {words, writer.Ints({1, 1, 0})}, {picked});
  const auto runner =
      Runner::Open(ModelFrom(writer.EndSubgraph({words}, {picked}).Finish())).value();
  EXPECT_THAT(runner->SetStrings(0, {"one"}).ToString(), HasSubstr("resize it first"));
  ASSERT_EQ(runner->SetStrings(0, {"one", "two"}), absl::OkStatus());
  ASSERT_EQ(runner->Run(), absl::OkStatus());
  EXPECT_THAT(runner->GetStrings(0).value(), ElementsAre("two", "two", "one"));
}

TEST(Runner, UsesTheAppsCustomOps) {
  ModelWriter writer;
  const int x = writer.Tensor({1});
  const int y = writer.Tensor({1});
  writer.Node("Negate", {x}, {y});
  const auto model = ModelFrom(writer.EndSubgraph({x}, {y}).Finish());
  EXPECT_THAT(Runner::Open(model).status().ToString(), HasSubstr("Negate"));
  TfLiteRegistration negate = {};
  negate.invoke = [](TfLiteContext* context, TfLiteNode* node) {
    *context->tensors[node->outputs->data[0]].data.f =
        -*context->tensors[node->inputs->data[0]].data.f;
    return kTfLiteOk;
  };
  RunnerOptions options;
  options.custom_ops.AddCustom("Negate", &negate);
  EXPECT_THAT(RunWith(*Runner::Open(model, {}, options).value(), 4), ElementsAre(-2));
}

TEST(Threads, ManyRunnersShareAModelAndAStateFolder) {
  const auto model = SmallModel();
  const RunnerOptions options = WithStateFolder();
  const Settings policy =
      PolicyOf({Faulty("a", "fault:fail;from_run:5"), kXnnpack},
               "startup: INSTANT, guard: {replay_share: 0.5, run_timeout_ms: 600000}");
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int launch = 0; launch < 50; ++launch) {
        auto runner = Runner::Open(model, policy, options).value();
        for (int run = 0; run < 10; ++run) {
          if (run == launch % 20) runner->Settle();
          EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
        }
        EXPECT_TRUE(runner->record().excluded.empty());
        std::thread([&runner] { runner.reset(); }).join();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_TRUE(ListFolder(options.state_dir + "/markers").empty());
}

TEST(ReplaceSettings, ChangesOverBetweenTheRunsOfAnotherThread) {
  const auto model = SmallModel(Memory::kResource);
  const auto runner = Runner::Open(model, PolicyOf({kXnnpack})).value();
  const auto reference = Runner::Open(model).value();
  const float* const output = runner->typed_output<float>(0);
  std::atomic<bool> done = false;
  std::thread replacer([&] {
    for (int i = 0; i < 20; ++i) {
      const std::string name = absl::StrCat("a", i);
      EXPECT_EQ(runner->ReplaceSettings(PolicyOf({Faulty(name, "")})), absl::OkStatus());
      EXPECT_EQ(runner->record().candidate, name);
    }
    done = true;
  });
  for (int run = 0; !done || run < 10; ++run) {
    EXPECT_EQ(RunWith(*runner, run % 3), RunWith(*reference, run % 3));
  }
  replacer.join();
  EXPECT_EQ(runner->typed_output<float>(0), output);
}

TEST(ReplaceSettings, KeepsTheLastGoodOnesAcrossRestarts) {
  const RunnerOptions options = WithStateFolder();
  const Settings shipped = PolicyOf({kXnnpack});
  const auto launch = [&](const Settings& settings) {
    return Runner::Open(SmallModel(), settings, options).value();
  };
  auto runner = launch(shipped);
  ASSERT_EQ(runner->ReplaceSettings(PolicyOf({Faulty("good", "")})), absl::OkStatus());
  EXPECT_THAT(runner->ReplaceSettings(SettingsFrom("{}")).ToString(), HasSubstr("empty"));
  schema::PolicyT too_new;
  PolicyOf({Faulty("new", "")}).policy()->UnPackTo(&too_new);
  too_new.min_reader_version = 1000;
  EXPECT_THAT(runner->ReplaceSettings(Settings::Pack(too_new)).ToString(), HasSubstr("1000"));
  EXPECT_THAT(
      runner->ReplaceSettings(PolicyOf({Faulty("bad", "fault:fail;stage:apply")}, "strict: true"))
          .ToString(),
      HasSubstr("planted fault"));
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_EQ(runner->record().candidate, "good");

  EXPECT_EQ(launch(shipped)->record().candidate, "good");
  EXPECT_EQ(launch(PolicyOf({Faulty("update", "")}))->record().candidate, "update");
  const std::string folder = options.state_dir + "/settings/";
  ASSERT_EQ(WriteFileAtomically(folder + ListFolder(folder).at(0), "damage"), absl::OkStatus());
  EXPECT_EQ(launch(shipped)->record().candidate, "xnnpack");
}

TEST(InstantStart, AnswersDuringSetUpAndShiftsUpWithShapesAndState) {
  Gate gate;
  PluginRegistry registry;
  registry.Register("Slow", [&gate](const tflite::TFLiteSettings&) {
    gate.Wait();
    return MakeFaultPlugin({});
  });
  RunnerOptions options;
  options.registry = &registry;
  const auto model = SmallModel(Memory::kResource);
  const auto runner =
      Runner::Open(model, PolicyOf({"{name: 'slow', plugin: 'Slow'}"}, "startup: INSTANT"), options)
          .value();
  const auto reference = Runner::Open(model).value();
  for (Runner* each : {runner.get(), reference.get()}) {
    ASSERT_EQ(each->ResizeInput(0, {3, 2}), absl::OkStatus());
  }
  EXPECT_EQ(RunWith(*runner, 1), RunWith(*reference, 1));
  EXPECT_EQ(runner->record().candidate, "cpu");
  gate.Open();
  while (runner->record().candidate == "cpu") {
    ASSERT_EQ(RunWith(*runner, 0), RunWith(*reference, 0));
  }
  EXPECT_EQ(RunWith(*runner, 2), RunWith(*reference, 2));
  EXPECT_THAT(Attempts(*runner), ElementsAre("cpu ok", "slow ok"));
}

TEST(InstantStart, EndsOnTheStandInIfNothingBetterWorks) {
  const auto runner =
      Runner::Open(SmallModel(),
                   PolicyOf({Faulty("a", "fault:fail;stage:apply"), kXnnpack}, "startup: INSTANT"))
          .value();
  runner->Settle();
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_THAT(Attempts(*runner), ElementsAre("xnnpack ok", "a compilation_error", "xnnpack ok"));
}

TEST(InstantStart, StandInThatFailsValidationIsNotUsedAgain) {
  RunnerOptions options = WithStateFolder();
  options.validation.judge = [](const OutputToJudge&) { return Judgement::kWrong; };
  const Settings policy = PolicyOf({kXnnpack}, "startup: INSTANT, validation: {}, strict: true");
  const auto runner = Runner::Open(SmallModel(), policy, options).value();
  runner->Settle();
  EXPECT_THAT(runner->Run().ToString(), HasSubstr("in validation"));
  EXPECT_THAT(Runner::Open(SmallModel(), policy, options).status().ToString(),
              HasSubstr("in validation"));
}

TEST(CrashMemory, RunnersThatEndedWellDoNotExcuseTheOneThatCrashed) {
  const RunnerOptions options = WithStateFolder();
  const Settings policy = PolicyOf({Faulty("a", "fault:crash;from_run:2")});
  const auto open = [&] { return Runner::Open(SmallModel(), policy, options).value(); };
  const auto launch = [&] {
    RunWith(*open(), 0);
    const std::unique_ptr<Runner> runners[] = {open(), open(), open()};
    for (const auto& runner : runners) RunWith(*runner, 0);
    RunWith(*runners[1], 0);
  };
  EXPECT_DEATH(launch(), "");
  EXPECT_DEATH(launch(), "");
  EXPECT_THAT(Attempts(*open()), ElementsAre("cpu ok"));
}

// Expects that a launch leaves "a" out for this reason.
void ExpectQuarantine(const Settings& policy, const RunnerOptions& options, Memory memory,
                      const std::string& reason) {
  const DecisionRecord record = Runner::Open(SmallModel(memory), policy, options).value()->record();
  ASSERT_EQ(record.excluded.size(), 1);
  EXPECT_THAT(record.excluded[0].reason, HasSubstr(reason));
  EXPECT_EQ(record.attempts.at(0).candidate, "xnnpack");
}

TEST(Guard, CatchesNanInTheSameRun) {
  for (const Memory memory : {Memory::kNone, Memory::kVariableTensor, Memory::kResource}) {
    const RunnerOptions options = WithStateFolder();
    const Settings policy = PolicyOf({Faulty("a", "fault:nan;from_run:2"), kXnnpack}, "guard: {}");
    const auto runner = Runner::Open(SmallModel(memory), policy, options).value();
    const auto reference = Runner::Open(SmallModel(memory)).value();
    for (int seed = 0; seed < 3; ++seed)
      EXPECT_EQ(RunWith(*runner, seed), RunWith(*reference, seed));
    EXPECT_THAT(Attempts(*runner), ElementsAre("a wrong", "xnnpack ok"));
    ExpectQuarantine(policy, options, memory, "where the CPU gives");
  }
}

TEST(Guard, QuarantineLapsesWithTheDriver) {
  PluginRegistry registry;
  registry.Register(
      "Vendor", [](const tflite::TFLiteSettings&) { return MakeFaultPlugin({{"fault", "nan"}}); });
  std::string version = "1";
  registry.RegisterDriver("Vendor", {[&version](const auto&, const auto&) { return version; }});
  RunnerOptions options = WithStateFolder();
  options.registry = &registry;
  const auto launch = [&options] {
    const Settings policy = PolicyOf({"{name: 'a', plugin: 'Vendor'}"}, "guard: {}");
    const auto runner = Runner::Open(SmallModel(), policy, options).value();
    EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
    return Attempts(*runner);
  };
  EXPECT_THAT(launch(), ElementsAre("a wrong", "cpu ok"));
  EXPECT_THAT(launch(), ElementsAre("cpu ok"));
  version = "2";
  EXPECT_THAT(launch(), ElementsAre("a wrong", "cpu ok"));
}

TEST(Guard, ExcusesWhatTheCpuGivesToo) {
  const auto runner = Runner::Open(SmallModel(), PolicyOf({Faulty("a", "")}, "guard: {}")).value();
  for (const float value : {INFINITY, INFINITY, NAN}) {
    runner->typed_input<float>(0)[0] = value;
    ASSERT_EQ(runner->Run(), absl::OkStatus());
    EXPECT_FALSE(std::isfinite(runner->typed_output<float>(0)[0]));
  }
  EXPECT_THAT(Attempts(*runner), ElementsAre("a ok"));
}

TEST(Guard, DoesNotExtendOneExcuseToLaterRuns) {
  const auto runner =
      Runner::Open(SmallModel(), PolicyOf({Faulty("a", "fault:nan;from_run:2")}, "guard: {}"))
          .value();
  std::fill_n(runner->typed_input<float>(0), 2, NAN);
  ASSERT_EQ(runner->Run(), absl::OkStatus());
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
}

TEST(Guard, ReplayFindsALieOnlyWhereThereIsOne) {
  const Settings policy =
      PolicyOf({Faulty("a", "fault:lie;input_above:9"), kXnnpack}, "guard: {replay_share: 1}");
  RunnerOptions options = WithStateFolder();
  Gate quarantined;
  options.on_event = [&quarantined](const Event& event) {
    if (event.kind == Event::Kind::kQuarantined) quarantined.Open();
  };
  for (int launch = 0; launch < 3; ++launch) {
    const auto honest = Runner::Open(SmallModel(Memory::kResource), policy, options).value();
    for (int run = 0; run < 20; ++run) RunWith(*honest, launch);
    EXPECT_THAT(Attempts(*honest), ElementsAre("a ok"));
  }
  const auto runner = Runner::Open(SmallModel(), policy, options).value();
  EXPECT_NE(RunWith(*runner, 100), std::vector<float>({102, 105}));
  quarantined.Wait();
  EXPECT_THAT(RunWith(*runner, 100), ElementsAre(102, 105));
  EXPECT_THAT(Attempts(*runner), ElementsAre("a wrong", "xnnpack ok"));
  ExpectQuarantine(policy, options, Memory::kNone, "in a replay on the CPU");
}

TEST(Guard, LateRunIsAnsweredAndThenCostsTheBackEnd) {
  RunnerOptions options = WithStateFolder();
  Gate quarantined;
  options.on_event = [&quarantined](const Event& event) {
    if (event.kind == Event::Kind::kQuarantined) quarantined.Open();
  };
  struct Staller : NodeProfiler {
    void OnNodeTimed(int /*subgraph*/, int /*node*/, std::chrono::nanoseconds /*time*/) override {
      until->Wait();
    }
    Gate* until;
  } staller;
  staller.until = &quarantined;
  options.profiler = &staller;
  const Settings policy = PolicyOf({Faulty("a", ""), kXnnpack}, "guard: {run_timeout_ms: 200}");
  const auto runner = Runner::Open(SmallModel(), policy, options).value();
  for (int run = 0; run < 2; ++run) EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_THAT(Attempts(*runner), ElementsAre("a timed_out", "xnnpack ok"));
  ExpectQuarantine(policy, options, Memory::kNone, "longer than 200 ms");
}

TEST(Runner, ALargeFileIsHashedInPiecesToTheSameFingerprint) {
  std::string bytes(SmallModel()->bytes());
  bytes.resize((size_t{33} << 20) + 5, 'x');
  const std::string path = NewFolder() + "/model.tflite";
  ASSERT_EQ(WriteFileAtomically(path, bytes, Sync::kNo), absl::OkStatus());
  for (const Settings& settings : {Settings(), PolicyOf({kXnnpack})}) {
    const auto runner = Runner::Open(path, settings).value();
    EXPECT_EQ(runner->record().model_fingerprint, Fingerprint(bytes));
    EXPECT_THAT(RunWith(*runner, 2), ::testing::ElementsAre(4, 7));
    EXPECT_EQ(runner->record().model_fingerprint, Fingerprint(bytes));
  }
}

}  // namespace
}  // namespace gearbox::testing
