// The fault matrix, and what else a change of back end must preserve.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <tuple>

#include "absl/strings/str_cat.h"
#include "delegates/testing/fault_plugin.h"
#include "schema/configuration_generated.h"
#include "tests/acceleration/runner_support.h"
#include "tests/support/model_writer.h"
#include "tests/support/toy_delegate.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The real XNNPACK, and a "GPU" that fails as told.
struct Plugins {
  explicit Plugins(const std::map<std::string, std::string>& gpu_fault) {
    registry.Register("GpuPlugin", [gpu_fault](const tflite::TFLiteSettings&) {
      return MakeFaultPlugin(gpu_fault);
    });
    registry.Register("XNNPackPlugin", [](const tflite::TFLiteSettings& settings) {
      return PluginRegistry::Global().Create("XNNPackPlugin", settings).value();
    });
    options.registry = &registry;
  }

  PluginRegistry registry;
  RunnerOptions options;
};

Settings GpuWithFlags(bool on_compilation, bool on_execution, const std::string& fields = "") {
  return SettingsFrom(absl::StrCat(
      "{delegate: GPU, fallback_settings: {allow_automatic_fallback_on_compilation_error: ",
      on_compilation, ", allow_automatic_fallback_on_execution_error: ", on_execution, "},", fields,
      "}"));
}

struct Moment {
  const char* stage;
  int from_run;
  int step;  // Of the script below: 0 opens, 1 to 3 run, 4 resizes and runs.
};
constexpr Moment kMoments[] = {{"create", 1, 0}, {"apply", 1, 0}, {"allocate", 1, 0},
                               {"run", 1, 1},    {"run", 3, 3},   {"resize", 1, 4}};
enum class Permission { kNone, kCompilation, kExecution, kBoth, kPolicy };

class FaultMatrix
    : public ::testing::TestWithParam<std::tuple<Moment, const char*, Permission, Memory>> {};

TEST_P(FaultMatrix, GivesTheCpusAnswersOrTheReason) {
  const auto& [moment, fault, permission, memory] = GetParam();
  Plugins plugins({{"fault", fault},
                   {"stage", moment.stage},
                   {"from_run", absl::StrCat(moment.from_run)},
                   {"delay_ms", "1"}});
  const bool on_compilation =
      permission != Permission::kNone && permission != Permission::kExecution;
  const bool on_execution = permission >= Permission::kExecution;
  const Settings settings =
      permission == Permission::kPolicy
          ? PolicyOf({"{name: 'gpu', tflite_settings: {delegate: GPU}}", kXnnpack})
          : GpuWithFlags(on_compilation, on_execution);
  const bool in_run = std::string(moment.stage) == "run";
  // A variable tensor's shape is fixed, so that model is resized to the shape that it has.
  const bool resizes = memory != Memory::kVariableTensor;
  const bool fails = std::string(fault) == "fail" && (resizes || moment.step < 4);
  const int failing_step = fails && !(in_run ? on_execution : on_compilation) ? moment.step : -1;
  const std::string failure = in_run ? "gpu execution_error" : "gpu compilation_error";

  const auto model = SmallModel(memory);
  auto opened = Runner::Open(model, settings, plugins.options);
  if (failing_step == 0) {
    EXPECT_THAT(opened.status().ToString(), AllOf(HasSubstr("on gpu"), HasSubstr("planted fault")));
    return;
  }
  ASSERT_EQ(opened.status(), absl::OkStatus());
  Runner& runner = **opened;
  const auto reference = Runner::Open(model, KernelsOnly()).value();
  const float* const input = runner.typed_input<float>(0);
  const float* const output = runner.typed_output<float>(0);
  for (int step = 1; step <= 4; ++step) {
    if (step == 4 && resizes) {
      ASSERT_EQ(runner.ResizeInput(0, {3, 2}), absl::OkStatus());
      ASSERT_EQ(reference->ResizeInput(0, {3, 2}), absl::OkStatus());
    }
    if (step == failing_step) {
      EXPECT_THAT(RunWith(runner, step), IsEmpty());
      EXPECT_THAT(Attempts(runner), ElementsAre(failure));
      EXPECT_THAT(runner.record().attempts[0].reason, HasSubstr("planted fault"));
      return;
    }
    EXPECT_EQ(RunWith(runner, step), RunWith(*reference, step)) << "step " << step;
    EXPECT_EQ(runner.typed_input<float>(0)[1], reference->typed_input<float>(0)[1]);
    if (step == 4) break;
    EXPECT_EQ(runner.typed_input<float>(0), input);
    EXPECT_EQ(runner.typed_output<float>(0), output);
  }
  if (fails) {
    EXPECT_THAT(Attempts(runner), ElementsAre(failure, "xnnpack ok"));
    EXPECT_THAT(runner.record().attempts[0].reason, HasSubstr("planted fault"));
  } else {
    EXPECT_THAT(Attempts(runner), ElementsAre("gpu ok"));
  }
  EXPECT_EQ(runner.record().delegate, fails ? "xnnpack" : "gpu");
  EXPECT_GT(runner.record().delegated_nodes, 0);
}

INSTANTIATE_TEST_SUITE_P(
    All, FaultMatrix,
    ::testing::Combine(
        ::testing::ValuesIn(kMoments), ::testing::Values("fail", "dawdle"),
        ::testing::Values(Permission::kNone, Permission::kCompilation, Permission::kExecution,
                          Permission::kBoth, Permission::kPolicy),
        ::testing::Values(Memory::kNone, Memory::kVariableTensor, Memory::kResource)),
    [](const auto& cell) {
      const Moment& moment = std::get<0>(cell.param);
      return absl::StrCat(std::get<1>(cell.param), "_", moment.stage, moment.from_run, "_flags",
                          std::get<2>(cell.param), "_memory", std::get<3>(cell.param));
    });

TEST(Fallback, OneRunMayShiftDownSeveralTimes) {
  const auto model = SmallModel(Memory::kResource);
  const auto runner = Runner::Open(model, PolicyOf({Faulty("a", "fault:fail;from_run:2"),
                                                    Faulty("b", "fault:fail;stage:apply"),
                                                    Faulty("c", "fault:fail")}))
                          .value();
  const auto reference = Runner::Open(model, KernelsOnly()).value();
  for (int seed = 0; seed < 3; ++seed) EXPECT_EQ(RunWith(*runner, seed), RunWith(*reference, seed));
  EXPECT_THAT(Attempts(*runner), ElementsAre("a execution_error", "b compilation_error",
                                             "c execution_error", "cpu ok"));
}

TEST(Fallback, StrictPolicyFailsButKeepsTheState) {
  const auto model = SmallModel(Memory::kVariableTensor);
  const auto runner =
      Runner::Open(model, PolicyOf({Faulty("a", "fault:fail;input_above:9")}, "strict: true"))
          .value();
  const auto reference = Runner::Open(model, KernelsOnly()).value();
  EXPECT_EQ(RunWith(*runner, 1), RunWith(*reference, 1));
  EXPECT_THAT(RunWith(*runner, 100), IsEmpty());
  EXPECT_EQ(RunWith(*runner, 2), RunWith(*reference, 2));
}

TEST(Fallback, IdleDelegateIsPassedOverOnlyByAPolicy) {
  EXPECT_THAT(
      Attempts(
          *Runner::Open(SmallModel(), PolicyOf({Faulty("a", "fault:idle"), kXnnpack})).value()),
      ElementsAre("a no_nodes", "xnnpack ok"));
  const Plugins plugins({{"fault", "idle"}});
  const DecisionRecord record =
      Runner::Open(SmallModel(), GpuWithFlags(true, true), plugins.options).value()->record();
  EXPECT_EQ(record.candidate, "gpu");
  EXPECT_THAT(record.attempts[0].reason, HasSubstr("took no node"));
  EXPECT_EQ(record.default_delegate_nodes, 2);
}

TEST(Fallback, OpsKeptOffACandidateGoToXnnpackUnlessDefaultsAreDisabled) {
  const Plugins plugins({{"fault", "lie"}, {"op", "MUL"}});
  for (const bool disabled : {false, true}) {
    const Settings policy = PolicyOf(
        {absl::StrCat("{name: 'gpu', tflite_settings: {delegate: GPU, disable_default_delegates: ",
                      disabled, "}}")},
        "rules: [{name: 'no-mul', keep_off: [{candidates: ['gpu'], ops: ['MUL']}]}]");
    const auto runner = Runner::Open(SmallModel(), policy, plugins.options).value();
    EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
    ASSERT_EQ(runner->ResizeInput(0, {2, 2}), absl::OkStatus());
    EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7, 6, 9));
    const DecisionRecord record = runner->record();
    EXPECT_THAT(record.matched_rules, ElementsAre("no-mul"));
    EXPECT_THAT(record.partitions, ElementsAre(ElementsAre(0)));
    EXPECT_EQ(record.default_delegate_nodes, disabled ? 0 : 1);
  }
}

TEST(Fallback, DisabledDefaultDelegateIsNoFallbackEither) {
  const Plugins plugins({{"fault", "fail"}, {"stage", "apply"}});
  const Settings settings = GpuWithFlags(true, false, "disable_default_delegates: true");
  EXPECT_THAT(Attempts(*Runner::Open(SmallModel(), settings, plugins.options).value()),
              ElementsAre("gpu compilation_error", "cpu ok"));
}

TEST(Fallback, MissingPluginIsUnavailableUnlessItWasOnlyTheDefault) {
  const PluginRegistry empty;
  RunnerOptions options;
  options.registry = &empty;
  const absl::Status status =
      Runner::Open(SmallModel(), SettingsFrom("{delegate: XNNPACK}"), options).status();
  EXPECT_TRUE(absl::IsUnavailable(status));
  EXPECT_THAT(status.ToString(), HasSubstr("@gearbox//:xnnpack_plugin"));
  EXPECT_TRUE(
      absl::IsUnavailable(Runner::Open(SmallModel(), SettingsFrom("{delegate: NNAPI}")).status()));
  EXPECT_THAT(Attempts(*Runner::Open(SmallModel(), {}, options).value()),
              ElementsAre("xnnpack unavailable", "cpu ok"));
}

TEST(Fallback, ForceCpuTouchesNoPlugin) {
  const Plugins plugins({{"fault", "crash"}, {"stage", "create"}});
  const Settings settings =
      SettingsFrom("{preference: FORCE_CPU, tflite_settings: {delegate: GPU}}");
  EXPECT_THAT(Attempts(*Runner::Open(SmallModel(), settings, plugins.options).value()),
              ElementsAre("cpu ok"));
}

class Stateful : public ::testing::TestWithParam<Memory> {};
INSTANTIATE_TEST_SUITE_P(All, Stateful,
                         ::testing::Values(Memory::kVariableTensor, Memory::kResource));

TEST_P(Stateful, ShapesThatNothingTakesCostNeitherBackEndNorState) {
  const auto model = SmallModel(GetParam());
  const auto runner = Runner::Open(model, PolicyOf({Faulty("a", ""), kXnnpack})).value();
  const auto reference = Runner::Open(model, KernelsOnly()).value();
  EXPECT_EQ(RunWith(*runner, 1), RunWith(*reference, 1));
  ASSERT_EQ(runner->ResizeInput(0, {1, 3}), absl::OkStatus());
  EXPECT_THAT(runner->Allocate().ToString(), HasSubstr("on cpu"));
  ASSERT_EQ(runner->ResizeInput(0, {1, 2}), absl::OkStatus());
  EXPECT_EQ(RunWith(*runner, 2), RunWith(*reference, 2));
  EXPECT_EQ(runner->record().candidate, "a");
}

TEST(Fallback, InputsThatNothingTakesDoNotCostTheBackEnd) {
  ModelWriter writer;
  const int index = writer.Tensor({1}, "type: INT32");
  const int picked = writer.Op("GATHER", {writer.Constant<float>({2}, {5, 6}), index});
  const auto runner = Runner::Open(ModelFrom(writer.EndSubgraph({index}, {picked}).Finish()),
                                   PolicyOf({Faulty("a", "")}))
                          .value();
  *runner->typed_input<int32_t>(0) = 2;
  EXPECT_THAT(runner->Run().ToString(), AllOf(HasSubstr("on a"), HasSubstr("on cpu")));
  *runner->typed_input<int32_t>(0) = 1;
  ASSERT_EQ(runner->Run(), absl::OkStatus());
  EXPECT_EQ(*runner->typed_output<float>(0), 6);
  EXPECT_EQ(runner->record().candidate, "a");
}

TEST(Fallback, PolicyLeavesADelegateThatDropsOutAtAResize) {
  struct StaticPlugin : PluginRegistry::Plugin {
    explicit StaticPlugin(ToyDelegate& toy) : toy(toy) {}
    tflite::TfLiteDelegatePtr Create() override {
      return {toy.get(), [](TfLiteDelegate*) {}};
    }
    int GetDelegateErrno(TfLiteDelegate* /*from_delegate*/) override { return 0; }
    ToyDelegate& toy;
  };
  ToyDelegate toy(kStatic);
  PluginRegistry registry;
  registry.Register(
      "Toy", [&toy](const tflite::TFLiteSettings&) { return std::make_unique<StaticPlugin>(toy); });
  RunnerOptions options;
  options.registry = &registry;
  ModelWriter writer;
  const int x = writer.Tensor({2});
  const auto model = ModelFrom(writer.EndSubgraph({x}, {writer.Op("ADD", {x, x})}).Finish());
  const auto runner =
      Runner::Open(model, PolicyOf({"{name: 'toy', plugin: 'Toy'}"}), options).value();
  EXPECT_THAT(RunWith(*runner, 1), ElementsAre(1, 2));
  toy.min_partition_size = 2;
  ASSERT_EQ(runner->ResizeInput(0, {3}), absl::OkStatus());
  EXPECT_THAT(RunWith(*runner, 1), ElementsAre(1, 2, 3));
  EXPECT_THAT(Attempts(*runner), ElementsAre("toy no_nodes", "cpu ok"));
}

TEST(Fallback, VariableThatIsAnInputAdvancesOncePerCall) {
  ModelWriter writer;
  const int x = writer.Tensor({1, 1});
  const int total = writer.Tensor({1, 1}, "is_variable: true");
  const int one = writer.Constant<float>({1, 1}, {1});
  const int y = writer.Op("RNN", {x, one, one, writer.Constant<float>({1}, {0}), total});
  const auto runner = Runner::Open(ModelFrom(writer.EndSubgraph({x, total}, {y}).Finish()),
                                   PolicyOf({Faulty("a", "fault:nan;from_run:2")}, "guard: {}"))
                          .value();
  for (const float expected : {1.F, 2.F, 3.F})
    EXPECT_THAT(RunWith(*runner, 2), ElementsAre(expected));
  EXPECT_EQ(*runner->typed_input<float>(1), 3);
  runner->ResetState();
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(1));
}

TEST(Fallback, EventsAndRecordTellTheSameStory) {
  std::vector<std::string> story;
  RunnerOptions options;
  options.num_threads = 2;
  options.on_event = [&story](const Event& event) {
    story.push_back(absl::StrCat(event.kind == Event::Kind::kSelected ? "using " : "not ",
                                 event.candidate, " ", OutcomeName(event.outcome)));
  };
  const Settings policy =
      PolicyOf({Faulty("a", ""), Faulty("b", "fault:fail"), kXnnpack},
               "rules: [{when: [{variable: 'app.tier', equals: 'low'}], deny: ['a']}]");
  options.attributes["app.tier"] = "low";
  const auto runner = Runner::Open(SmallModel(), policy, options).value();
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_THAT(story, ElementsAre("not a unavailable", "using b ok", "not b execution_error",
                                 "using xnnpack ok"));
  const DecisionRecord record = runner->record();
  EXPECT_THAT(record.candidates, ElementsAre("b", "xnnpack", "cpu"));
  EXPECT_EQ(record.excluded.at(0).candidate, "a");
  EXPECT_EQ(record.effective_settings.tflite_settings().cpu_settings()->num_threads(), 2);
  EXPECT_EQ(record.model_fingerprint.size(), 32);
}

}  // namespace
}  // namespace gearbox::testing
