// Validation as an app sees it. What the command shows is tested from Python.

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "absl/strings/str_cat.h"
#include "acceleration/validation/child.h"
#include "acceleration/validation/mini_benchmark.h"
#include "acceleration/validation/timing.h"
#include "base/file.h"
#include "delegates/testing/fault_plugin.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/acceleration/runner_support.h"
#include "tests/acceleration/validation/app_ops.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr char kChildProgram[] = "tests/acceleration/validation/child";
// What SmallModel gives for RunWith(runner, 2).
const std::vector<float> kRight = {4, 7};

// Plugins that only this program has, under the names of back ends that it lacks.
void RegisterAppPlugins() {
  const auto add = [](const char* name, const std::map<std::string, std::string>& options) {
    PluginRegistry::Global().Register(
        name, [options](const tflite::TFLiteSettings&) { return MakeFaultPlugin(options); });
  };
  add("GpuPlugin", {{"fault", "crash"}});
  add("NnapiPlugin", {{"fault", "lie"}});
  add("HexagonPlugin", {});
}

std::string Bytes(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

bool HasChildren() {
  siginfo_t info = {};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

std::unique_ptr<Runner> Open(const std::string& fault, const RunnerOptions& options = {},
                             const std::string& fields = "validation: {}",
                             std::shared_ptr<const tflite::FlatBufferModel> model = SmallModel()) {
  return Runner::Open(std::move(model), PolicyOf({Faulty("faulty", fault)}, fields), options)
      .value();
}

Verdict VerdictOf(const Runner& runner) { return runner.record().verdicts.at(0); }

std::shared_ptr<const tflite::FlatBufferModel> ModelWithCustomOp() {
  ModelWriter writer;
  const int x = writer.Tensor({1, 2});
  const int tripled = writer.Tensor({1, 2});
  writer.Node("Triple", {x}, {tripled});
  return ModelFrom(writer.EndSubgraph({x}, {writer.Op("ADD", {tripled, x})}).Finish());
}

TEST(Child, BuiltByTheMacroHasTheAppsOps) {
  RunnerOptions options;
  AddAppOps(options.custom_ops);
  options.validation.child_program = kChildProgram;
  const auto runner =
      Open("fault:crash;from_run:3", options, "validation: {}", ModelWithCustomOp());
  EXPECT_EQ(VerdictOf(*runner).outcome, Outcome::kCrashed);
  EXPECT_THAT(VerdictOf(*runner).reason, HasSubstr("signal 11 (Segmentation fault) in run 3"));
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 6));
  EXPECT_FALSE(HasChildren());
}

TEST(Child, ThatCannotServeLeavesTheWorkToThisProcess) {
  RunnerOptions options;
  AddAppOps(options.custom_ops);
  for (const auto& [program, why] :
       {std::pair("", "lacks the custom op 'Triple'"), std::pair("/no/such/file", "cannot start"),
        std::pair("/bin/true", "did not answer as a validation child")}) {
    options.validation.child_program = program;
    const auto runner = Open("fault:lie", options, "validation: {}", ModelWithCustomOp());
    EXPECT_EQ(VerdictOf(*runner).outcome, Outcome::kWrong);
    EXPECT_FALSE(VerdictOf(*runner).isolated);
    EXPECT_THAT(runner->record().warnings, ElementsAre(HasSubstr(why)));
    EXPECT_FALSE(HasChildren());
  }
}

TEST(Child, ThatLacksAKernelDoesNotCondemnTheCandidate) {
  RunnerOptions options;
  options.validation.child_program = "tests/acceleration/validation/child_without_kernels";
  const Settings policy = PolicyOf({"{name: 'xnnpack'}"}, "validation: {}");
  const auto runner = Runner::Open(SmallModel(), policy, options).value();
  EXPECT_THAT(Attempts(*runner), ElementsAre("xnnpack ok"));
  EXPECT_THAT(runner->record().warnings, ElementsAre(HasSubstr("lacks the kernel '")));
}

TEST(Child, ThatLacksAPluginDoesNotCondemnIt) {
  RunnerOptions options;
  options.validation.child_program = kChildProgram;
  const Settings policy = PolicyOf({"{name: 'dsp', plugin: 'HexagonPlugin'}"}, "validation: {}");
  const auto runner = Runner::Open(SmallModel(), policy, options).value();
  EXPECT_THAT(Attempts(*runner), ElementsAre("dsp ok"));
  EXPECT_THAT(runner->record().warnings,
              ElementsAre(HasSubstr("lacks the plugin 'HexagonPlugin'")));
}

TEST(Child, IsUnderstoodWhenTheAppIgnoresSigchld) {
  signal(SIGCHLD, SIG_IGN);
  const auto good = Open("");
  const auto bad = Open("fault:crash;stage:teardown");
  signal(SIGCHLD, SIG_DFL);
  EXPECT_EQ(VerdictOf(*good).outcome, Outcome::kOk);
  EXPECT_EQ(VerdictOf(*bad).outcome, Outcome::kCrashed);
  EXPECT_TRUE(VerdictOf(*good).isolated && VerdictOf(*bad).isolated);
}

TEST(Child, OutlivesTheThreadThatStartedIt) {
  const auto model = SmallModel();
  const tflite::MutableOpResolver no_ops;
  const TrialConfig config{{model.get(), &no_ops}};
  std::optional<TrialProcess> process;
  std::thread([&] {
    process.emplace(config, Candidate(), std::vector<int>(), std::chrono::minutes(1));
  }).join();
  EXPECT_TRUE(process->SetUp());
  process->TearDown();
  EXPECT_TRUE(process->result().ok());
  EXPECT_THAT(process->result().why_not_isolated, IsEmpty());
}

TEST(Child, EndsWithItsRunnerAndLeavesNoVerdict) {
  RunnerOptions options;
  options.state_dir = NewFolder();
  const std::string fields = "startup: INSTANT, validation: {timeout_ms: 3600000}";
  for (int launch = 0; launch < 2; ++launch) {
    auto runner = Open("fault:hang;stage:apply", options, fields);
    EXPECT_EQ(RunWith(*runner, 2), kRight);
    ASSERT_THAT(runner->record().excluded, IsEmpty());
    while (!HasChildren()) usleep(1000);
    runner.reset();
    EXPECT_FALSE(HasChildren());
  }
}

TEST(Verdicts, CoverTheLaterRunsOfStatefulModels) {
  for (const Memory memory : {Memory::kVariableTensor, Memory::kResource}) {
    const Settings honest = PolicyOf({kXnnpack}, "validation: {}");
    const auto proved = Runner::Open(SmallModel(memory), honest).value();
    const auto refused = Open("fault:lie;from_run:4", {}, "validation: {}", SmallModel(memory));
    const auto plain = Runner::Open(SmallModel(memory)).value();
    EXPECT_EQ(VerdictOf(*proved).outcome, Outcome::kOk);
    EXPECT_THAT(VerdictOf(*refused).reason, HasSubstr("in run 4"));
    for (int run = 0; run < 2; ++run) EXPECT_EQ(RunWith(*proved, run), RunWith(*plain, run));
  }
}

TEST(Verdicts, FollowGoldenOutputsAndLapseWithThem) {
  RunnerOptions options;
  options.state_dir = NewFolder();
  options.validation.samples = {{{Bytes({1, 1.5})}, {Bytes({4, 8})}}};
  EXPECT_THAT(VerdictOf(*Open("", options)).reason,
              HasSubstr("has 7 at element 1, where the reference has 8"));
  EXPECT_TRUE(VerdictOf(*Open("", options)).remembered);
  options.validation.samples[0].golden_outputs = {Bytes(kRight)};
  EXPECT_THAT(Attempts(*Open("", options)), ElementsAre("faulty ok"));
}

TEST(Verdicts, FollowTheAppsJudge) {
  RunnerOptions options;
  options.state_dir = NewFolder();
  Judgement judgement = Judgement::kRight;
  options.validation.judge = [&](const OutputToJudge& output) {
    EXPECT_THAT(output.shape, ElementsAre(1, 2));
    EXPECT_EQ(output.actual.size(), 8);
    return judgement;
  };
  EXPECT_EQ(VerdictOf(*Open("fault:lie", options)).outcome, Outcome::kOk);
  judgement = Judgement::kWrong;
  EXPECT_THAT(VerdictOf(*Open("", options)).reason, HasSubstr("the app's judge refused output 0"));
  judgement = Judgement::kUseTolerance;
  options.validation.revision = "2";
  EXPECT_EQ(VerdictOf(*Open("", options)).outcome, Outcome::kOk);
  EXPECT_EQ(VerdictOf(*Open("fault:lie", options)).outcome, Outcome::kWrong);
}

TEST(Verdicts, IgnoreASampleOfTheWrongSize) {
  RunnerOptions options;
  options.validation.samples = {{{Bytes({1})}}};
  const auto runner = Open("", options);
  EXPECT_EQ(VerdictOf(*runner).outcome, Outcome::kOk);
  EXPECT_THAT(runner->record().warnings, Contains(HasSubstr("input 0 has 4 bytes, not 8")));
}

TEST(Verdicts, DoNotCondemnForShapesThatNothingTakes) {
  RunnerOptions options;
  options.state_dir = NewFolder();
  options.input_shapes = {{0, {1, 3}}};
  const Settings policy = PolicyOf({kXnnpack}, "validation: {}");
  EXPECT_FALSE(Runner::Open(SmallModel(), policy, options).ok());
  options.input_shapes.clear();
  EXPECT_THAT(Attempts(*Runner::Open(SmallModel(), policy, options).value()),
              ElementsAre("xnnpack ok"));
}

TEST(OrderBySpeed, KeepsTiesInOrderAndWeighsSetUp) {
  const auto took = [](int median, int noise = 0, int set_up = 0) {
    using std::chrono::microseconds;
    return Measurement{"", microseconds(set_up), microseconds(median), microseconds(noise)};
  };
  EXPECT_THAT(OrderBySpeed({took(200), took(102), took(100), took(150)}, 0),
              ElementsAre(1, 2, 3, 0));
  EXPECT_THAT(OrderBySpeed({took(104), took(100)}, 0), ElementsAre(1, 0));
  EXPECT_THAT(OrderBySpeed({took(110, 6), took(100, 6)}, 0), ElementsAre(0, 1));
  const std::vector<Measurement> pair = {took(100, 0, 50'000), took(200, 0, 1000)};
  EXPECT_THAT(OrderBySpeed(pair, 0), ElementsAre(0, 1));
  EXPECT_THAT(OrderBySpeed(pair, 100), ElementsAre(1, 0));
  EXPECT_THAT(OrderBySpeed(pair, 10'000), ElementsAre(0, 1));
}

std::unique_ptr<tflite::acceleration::MiniBenchmark> Benchmark(const std::string& fields) {
  const Settings settings = SettingsFrom(absl::StrCat(
      "{settings_to_test_locally: {settings_to_test: [{delegate: GPU}, {delegate: NNAPI}, ",
      "{delegate: HEXAGON}], ", fields, "}}"));
  return tflite::acceleration::CreateMiniBenchmark(
      *settings.compute_settings()->settings_to_test_locally(), "app", "model");
}

TEST(MiniBenchmark, GivesLiteRtsEventsOnce) {
  const std::string folder = NewFolder();
  ASSERT_TRUE(WriteFileAtomically(folder + "/model", std::string(SmallModel()->bytes())).ok());
  const int descriptor = open((folder + "/model").c_str(), O_RDONLY);
  const std::string paths =
      absl::StrCat("storage_paths: {storage_file_path: '", folder, "/events'}");
  auto benchmark = Benchmark(absl::StrCat("model_file: {fd: ", descriptor, "}, ", paths));
  close(descriptor);
  EXPECT_EQ(benchmark->NumRemainingAccelerationTests(), 5);
  EXPECT_EQ(benchmark->GetBestAcceleration().tflite_settings, nullptr);
  benchmark->TriggerMiniBenchmark();
  while (benchmark->NumRemainingAccelerationTests() > 0) usleep(100'000);

  benchmark = Benchmark(absl::StrCat("model_file: {filename: '", folder, "/model'}, ", paths));
  EXPECT_EQ(benchmark->NumRemainingAccelerationTests(), 0);
  const std::vector<tflite::MiniBenchmarkEventT> events = benchmark->MarkAndGetEventsToLog();
  ASSERT_EQ(events.size(), 6);
  const tflite::BenchmarkEventT& crash = *events[0].benchmark_event;
  EXPECT_EQ(crash.event_type, tflite::BenchmarkEventType_ERROR);
  EXPECT_EQ(crash.tflite_settings->delegate, tflite::Delegate_GPU);
  EXPECT_EQ(crash.error->stage, tflite::BenchmarkStage_INFERENCE);
  EXPECT_EQ(crash.error->signal, SIGSEGV);
  EXPECT_FALSE(events[1].benchmark_event->result->ok);
  EXPECT_TRUE(events[2].benchmark_event->result->ok);
  EXPECT_GE(events[2].benchmark_event->result->inference_time_us.size(), 3);
  const tflite::BenchmarkEventT& best = *events[5].best_acceleration_decision->min_latency_event;
  const tflite::ComputeSettingsT chosen = benchmark->GetBestAcceleration();
  EXPECT_EQ(chosen.model_identifier_for_statistics, "model");
  EXPECT_EQ(best.tflite_settings->delegate,
            chosen.tflite_settings ? chosen.tflite_settings->delegate : tflite::Delegate_XNNPACK);
  EXPECT_THAT(benchmark->MarkAndGetEventsToLog(), IsEmpty());
}

TEST(MiniBenchmark, ReportsSettingsWithoutAModel) {
  const auto benchmark = Benchmark("");
  benchmark->TriggerMiniBenchmark();
  EXPECT_EQ(benchmark->NumRemainingAccelerationTests(), -1);
  EXPECT_EQ(benchmark->MarkAndGetEventsToLog().at(0).initialization_failure->initialization_status,
            119);
}

// Before main() declares the entry point.
bool UndeclaredProgramIsNotStarted() {
  const auto runner = Open("fault:lie");
  return VerdictOf(*runner).outcome == Outcome::kWrong && !VerdictOf(*runner).isolated;
}

bool undeclared_program_was_not_started = false;

TEST(Child, IsNeverAProgramThatHasNotDeclaredItself) {
  EXPECT_TRUE(undeclared_program_was_not_started);
}

}  // namespace
}  // namespace gearbox::testing

int main(int argc, char** argv) {
  using namespace gearbox::testing;
  RegisterAppPlugins();
  if (argc != 2 || argv[1] != std::string(gearbox::protocol::kChildFlag)) {
    undeclared_program_was_not_started = UndeclaredProgramIsNotStarted();
  }
  gearbox::ServeValidationIfAsked(argc, argv);
  ::testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
