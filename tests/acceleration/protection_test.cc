// What the shortest settings protect against, and what a pass does and does not cover.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "acceleration/quarantine.h"
#include "delegates/testing/fault_plugin.h"
#include "tests/acceleration/runner_support.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// What SmallModel gives for RunWith(runner, 2), and for a seed beyond validation's values.
const std::vector<float> kRight = {4, 7};
constexpr int kHigh = 4000;
const std::vector<float> kRightForHigh = {4002, 4005};

std::vector<float> OnCpu(const std::vector<int>& shape, int seed) {
  RunnerOptions options;
  options.input_shapes[0] = shape;
  const Settings cpu = SettingsFrom("{disable_default_delegates: true}");
  return RunWith(*Runner::Open(SmallModel(), cpu, options).value(), seed);
}

// Its settings allow half precision.
std::string Half(const std::string& name, const std::string& options) {
  std::string candidate = Faulty(name, options);
  return candidate.insert(1, "tflite_settings: {gpu_settings: {is_precision_loss_allowed: true}},");
}

// y = 3 x, through the app's own op, which no delegate of these tests makes a difference to. It
// counts its runs, and so the guard's replays.
int triples = 0;
int failing_triple = 0;  // The run that fails, by that count.
std::shared_ptr<const tflite::FlatBufferModel> CountingModel(RunnerOptions& options) {
  TfLiteRegistration triple = {};
  triple.prepare = [](TfLiteContext* context, TfLiteNode* node) {
    return context->ResizeTensor(context, &context->tensors[node->outputs->data[0]],
                                 TfLiteIntArrayCopy(context->tensors[node->inputs->data[0]].dims));
  };
  triple.invoke = [](TfLiteContext* context, TfLiteNode* node) {
    if (++triples == failing_triple) return kTfLiteError;
    const TfLiteTensor& input = context->tensors[node->inputs->data[0]];
    for (size_t i = 0; i < input.bytes / sizeof(float); ++i) {
      context->tensors[node->outputs->data[0]].data.f[i] = 3 * input.data.f[i];
    }
    usleep(1000);
    return kTfLiteOk;
  };
  options.custom_ops.AddCustom("Triple", &triple);
  ModelWriter writer;
  const int x = writer.Tensor({1});
  const int y = writer.Tensor({1});
  writer.Node("Triple", {x}, {y});
  return ModelFrom(writer.EndSubgraph({x}, {y}).Finish());
}

class Protection : public ::testing::Test {
 protected:
  Protection() { options_.state_dir = NewFolder(); }

  std::unique_ptr<Runner> Open(const std::vector<std::string>& candidates,
                               const std::string& fields = "") const {
    return Runner::Open(model_, PolicyOf(candidates, fields), options_).value();
  }

  // Bare settings, whose GPU has this fault.
  absl::StatusOr<std::unique_ptr<Runner>> OpenGpu(const std::map<std::string, std::string>& fault,
                                                  const std::string& fields = "") {
    registry_.Register("GpuPlugin",
                       [fault](const tflite::TFLiteSettings&) { return MakeFaultPlugin(fault); });
    options_.registry = &registry_;
    return Runner::Open(model_, SettingsFrom("{delegate: GPU, " + fields + "}"), options_);
  }

  std::shared_ptr<const tflite::FlatBufferModel> model_ = SmallModel();
  PluginRegistry registry_;
  RunnerOptions options_;
};

TEST_F(Protection, APolicyOfCandidatesAloneGivesRightAnswers) {
  for (const auto& [fault, outcome] : {std::pair("fault:lie", "a wrong"),
                                       {"fault:nan", "a wrong"},
                                       {"fault:crash", "a crashed"}}) {
    const auto runner = Open({Faulty("a", fault), kXnnpack});
    EXPECT_EQ(RunWith(*runner, 2), kRight);
    EXPECT_THAT(Attempts(*runner), ElementsAre(outcome, "xnnpack ok"));
    EXPECT_EQ(runner->record().verdicts.size(), 1);  // XNNPACK needs none.
  }
}

TEST_F(Protection, NanOnARareInputIsCaughtInThatRun) {
  const auto runner = Open({Faulty("a", "fault:nan;input_above:1000")});
  EXPECT_EQ(RunWith(*runner, 2), kRight);
  EXPECT_EQ(runner->record().candidate, "a");
  EXPECT_EQ(RunWith(*runner, kHigh), kRightForHigh);
  EXPECT_THAT(Attempts(*runner), ElementsAre("a wrong", "cpu ok"));
}

// As an honest TANH does that divides one exponential by another.
TEST_F(Protection, NanFromAnInfiniteInputIsWithheldButCondemnsNothing) {
  ModelWriter writer;
  const int x = writer.Tensor({2});
  model_ = ModelFrom(writer.EndSubgraph({x}, {writer.Op("TANH", {x})}).Finish());
  for (int launch = 0; launch < 2; ++launch) {
    const auto runner = OpenGpu({{"fault", "nan"}, {"input_above", "1000"}});
    ASSERT_EQ(runner.status(), absl::OkStatus());
    std::fill_n((*runner)->typed_input<float>(0), 2, INFINITY);
    EXPECT_THAT((*runner)->Run().ToString(), HasSubstr("where the CPU gives"));
    EXPECT_EQ(RunWith(**runner, 2).size(), 2);
  }
  EXPECT_THAT(ListQuarantines(options_.state_dir).value(), IsEmpty());
}

TEST_F(Protection, EachHalfCanBeTurnedOff) {
  const std::string unguarded = "guard: {enabled: false}";
  EXPECT_NE(RunWith(*Open({Faulty("a", "fault:lie")}, kUnvalidated), 2), kRight);
  EXPECT_EQ(RunWith(*Open({Faulty("a", "fault:nan")}, kUnvalidated), 2), kRight);
  EXPECT_EQ(RunWith(*Open({Faulty("a", "fault:lie")}, unguarded), 2), kRight);
  const auto raw = Open({Faulty("a", "fault:nan")}, absl::StrCat(kUnvalidated, ",", unguarded));
  EXPECT_TRUE(std::isnan(RunWith(*raw, 2).at(0)));
}

TEST_F(Protection, XnnpackIsValidatedOnlyInHalfPrecision) {
  const auto verdicts = [&](const std::string& json) {
    return Runner::Open(model_, SettingsFrom(json), options_).value()->record().verdicts.size();
  };
  EXPECT_EQ(verdicts("{delegate: XNNPACK}"), 0);
  EXPECT_EQ(verdicts("{delegate: XNNPACK, xnnpack_settings: {flags: 4}, fallback_settings: "
                     "{allow_automatic_fallback_on_compilation_error: true}}"),
            1);
}

TEST_F(Protection, UnderBareSettingsAFailureIsAnErrorUnlessAFlagAllowsMore) {
  for (int launch = 0; launch < 2; ++launch) {
    EXPECT_THAT(OpenGpu({{"fault", "lie"}}).status().ToString(), HasSubstr("validation"));
    for (const char* stage : {"compilation", "execution"}) {
      const std::string flag =
          absl::StrCat("fallback_settings: {allow_automatic_fallback_on_", stage, "_error: true}");
      EXPECT_EQ(RunWith(*OpenGpu({{"fault", "lie"}}, flag).value(), 2), kRight);
    }
  }
  options_.state_dir = NewFolder();
  const auto runner = OpenGpu({{"fault", "nan"}, {"input_above", "1000"}}).value();
  EXPECT_THAT(RunWith(*runner, kHigh), IsEmpty());
  EXPECT_THAT(runner->Run().ToString(), HasSubstr("where the CPU gives"));
}

TEST_F(Protection, BareSettingsOptOutByACall) {
  EnableValidation(false);
  const auto runner = OpenGpu({{"fault", "lie"}});
  EnableValidation();
  EXPECT_NE(RunWith(**runner, 2), kRight);
}

// What a pass does not cover.

TEST_F(Protection, HalfPrecisionIsCheckedOnEachNewRangeOfRealInputs) {
  const std::string overflows = Half("a", "fault:lie;input_above:10");
  for (int launch = 0; launch < 2; ++launch) {
    const auto runner = Open({overflows});
    EXPECT_THAT(runner->record().verdicts.at(0).reason, HasSubstr("provisional"));
    for (int frame = 0; frame < 20; ++frame) EXPECT_EQ(RunWith(*runner, 2), kRight);
    EXPECT_EQ(runner->record().candidate, "a");
  }
  const auto runner = Open({overflows});
  EXPECT_THAT(RunWith(*runner, 400), ElementsAre(402, 405));
  EXPECT_THAT(Attempts(*runner), ElementsAre("a wrong", "cpu ok"));
}

TEST_F(Protection, WithNoFallbackHalfPrecisionLosesOnlyTheRunsThatAreWrong) {
  const auto runner = OpenGpu({{"fault", "lie"}, {"input_above", "10"}},
                              "gpu_settings: {is_precision_loss_allowed: true}")
                          .value();
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(RunWith(*runner, 400), IsEmpty());
    EXPECT_EQ(RunWith(*runner, 2), kRight);
  }
}

TEST_F(Protection, ANewShapeIsCheckedOnFirstUseEvenAfterAWarmUpOnZeros) {
  const auto runner = Open({Faulty("a", "fault:lie;size_above:4;input_above:0")});
  ASSERT_TRUE(runner->ResizeInput(0, {2, 2}).ok());
  EXPECT_EQ(RunWith(*runner, 2), OnCpu({2, 2}, 2));
  ASSERT_TRUE(runner->ResizeInput(0, {3, 2}).ok());
  std::fill_n(runner->typed_input<float>(0), 6, 0);
  ASSERT_TRUE(runner->Run().ok());
  EXPECT_EQ(runner->record().candidate, "a");
  EXPECT_EQ(RunWith(*runner, 2), OnCpu({3, 2}, 2));
  EXPECT_THAT(Attempts(*runner), ElementsAre("a wrong", "cpu ok"));
}

TEST_F(Protection, SoIsOneThatALaterLaunchOpensWith) {
  const std::string candidate = Faulty("a", "fault:lie;size_above:4");
  Open({candidate});
  options_.input_shapes[0] = {9, 2};
  EXPECT_EQ(RunWith(*Open({candidate}), 2), OnCpu({9, 2}, 2));
}

TEST_F(Protection, AShapeIsCheckedOnceAndEverChangingShapesSeldom) {
  model_ = CountingModel(options_);
  const auto replays = [&](int first, int last) {
    const auto runner = Open({Faulty("a", "")});
    triples = 0;
    for (int size = first; size <= last; ++size) {
      EXPECT_TRUE(runner->ResizeInput(0, {size}).ok());
      EXPECT_EQ(RunWith(*runner, 2).at(0), 3);
    }
    return triples - (last - first + 1);
  };
  EXPECT_EQ(replays(2, 5), 4);
  EXPECT_EQ(replays(1, 5), 0);
  EXPECT_LT(replays(1, 1000), 300);
}

TEST_F(Protection, AnInputThatTheCpuKernelsRefuseCoversNoShape) {
  model_ = CountingModel(options_);
  const auto runner = Open({Faulty("a", "fault:lie;size_above:4")});
  ASSERT_TRUE(runner->ResizeInput(0, {8}).ok());
  failing_triple = triples + 2;  // The guard's replay of the next run.
  RunWith(*runner, 2);
  failing_triple = 0;
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(3, 4.5, 6, 7.5, 9, 10.5, 12, 13.5));
}

std::shared_ptr<const tflite::FlatBufferModel> TwoSignatures() {
  ModelWriter writer;
  for (const char* op : {"NEG", "ABS"}) {
    const int x = writer.Tensor({2});
    writer.EndSubgraph({x}, {writer.Op(op, {x})});
  }
  return ModelFrom(writer.Finish(
      "version: 3, signature_defs: [{signature_key: 'second', subgraph_index: 1, inputs: [{name: "
      "'x', tensor_index: 0}], outputs: [{name: 'y', tensor_index: 1}]}]"));
}

TEST_F(Protection, ASecondSignatureIsValidatedOnFirstUse) {
  model_ = TwoSignatures();
  const auto runner = Open({Faulty("a", "fault:lie;op:ABS")});
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(-1, -1.5));
  EXPECT_EQ(runner->record().candidate, "a");
  EXPECT_THAT(RunWith(*runner->Signature("second").value(), 2), ElementsAre(1, 1.5));
  EXPECT_THAT(runner->record().attempts.at(0).reason, HasSubstr("in validation"));
}

TEST_F(Protection, SamplesAreValidatedWhenTheyFirstComeUp) {
  const std::string candidate = Faulty("a", "fault:crash;input_above:1000");
  const auto launch = [&](float value) {
    const float sample[] = {value, value};
    options_.validation.samples = {{{{reinterpret_cast<const char*>(sample), sizeof sample}}}};
    return Open({candidate})->record().verdicts.at(0);
  };
  Open({candidate});
  EXPECT_FALSE(launch(1).remembered);
  EXPECT_TRUE(launch(1).remembered);
  EXPECT_EQ(launch(2000).outcome, Outcome::kCrashed);
}

TEST_F(Protection, AValidationWithoutRunsProvesNoAnswer) {
  const auto runner = Open({Faulty("a", "fault:lie;from_run:3")}, "validation: {seeded_inputs: 0}");
  EXPECT_EQ(runner->record().verdicts.at(0).outcome, Outcome::kOk);
  for (int run = 0; run < 4; ++run) EXPECT_EQ(RunWith(*runner, 2), kRight);
  EXPECT_THAT(Attempts(*runner), ElementsAre("a wrong", "cpu ok"));
}

TEST_F(Protection, RandomOutputsAreNoEvidence) {
  ModelWriter writer;
  const int x = writer.Tensor({4});
  const int noise = writer.Tensor({4});
  writer.Node("RANDOM_UNIFORM", {writer.Ints({4})}, {noise}, Options("Random", ""));
  model_ = ModelFrom(writer.EndSubgraph({x}, {writer.Op("ADD", {x, noise})}).Finish());
  const auto runner = Open({Faulty("a", "")});
  ASSERT_TRUE(runner->ResizeInput(0, {3, 4}).ok());
  EXPECT_EQ(RunWith(*runner, 1).size(), 12);
  EXPECT_THAT(Attempts(*runner), ElementsAre("a ok"));
}

TEST_F(Protection, RealHalfPrecisionNeverShowsAnOverflowOnPixels) {
  ModelWriter writer;
  const int x = writer.Tensor({2});
  const int square = writer.Op("MUL", {x, x});
  // 60,000 / (2 x²) is finite, and wrong, where the sum overflows.
  const int quotient =
      writer.Op("DIV", {writer.Constant<float>({1}, {60'000}), writer.Op("ADD", {square, square})});
  model_ = ModelFrom(writer.EndSubgraph({x}, {quotient}).Finish());
  const auto runner =
      Open({"{name: 'half', tflite_settings: {delegate: XNNPACK, xnnpack_settings: {flags: 4}}}"});
  for (const float pixel : {2.0F, 3.0F, 250.0F, 2.0F}) {
    std::fill_n(runner->typed_input<float>(0), 2, pixel);
    ASSERT_EQ(runner->Run(), absl::OkStatus());
    const float expected = 30'000 / (pixel * pixel);
    EXPECT_NEAR(*runner->typed_output<float>(0), expected, expected / 100);
  }
}

TEST_F(Protection, NorOnABrighterFrameThanThoseThatConfirmedIt) {
  constexpr int kPixels = 1 << 14;
  ModelWriter writer;
  const int x = writer.Tensor({kPixels});
  const int one = writer.Constant<float>({1}, {1});
  const int square = writer.Op("MUL", {x, x});
  const int divisor = writer.Op("ADD", {writer.Op("ADD", {square, square}), one});
  model_ = ModelFrom(writer.EndSubgraph({x}, {writer.Op("DIV", {square, divisor})}).Finish());
  // All pixels grow a little, or only one of them grows much.
  for (const auto& [background, count] : {std::pair(130.0F, kPixels), {2.0F, 1}}) {
    options_.state_dir = NewFolder();
    const auto runner = Open(
        {"{name: 'half', tflite_settings: {delegate: XNNPACK, xnnpack_settings: {flags: 4}}}"});
    if (runner->record().verdicts.at(0).outcome != Outcome::kOk) {
      ASSERT_NE(runner->record().verdicts.at(0).outcome, Outcome::kWrong);
      GTEST_SKIP() << "this processor has no half precision";
    }
    float* const pixels = runner->typed_input<float>(0);
    std::fill_n(pixels, kPixels, background);
    ASSERT_EQ(runner->Run(), absl::OkStatus());
    EXPECT_EQ(runner->record().candidate, "half");
    std::fill_n(pixels + kPixels - count, count, 250.0F);
    ASSERT_EQ(runner->Run(), absl::OkStatus());
    EXPECT_NEAR(runner->typed_output<float>(0)[kPixels - 1], 0.5, 0.01);
  }
}

// Validation that takes long.

TEST_F(Protection, AfterTwoAbandonedValidationsTheThirdGoesOnInTheBackground) {
  const std::vector<std::string> slow = {Faulty("a", "fault:dawdle;stage:apply;delay_ms:2500"),
                                         kXnnpack};
  for (int launch = 0; launch < 2; ++launch) {
    const pid_t id = fork();
    if (id == 0) {
      alarm(2);
      Open(slow);
      _exit(0);
    }
    int status = 0;
    waitpid(id, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status));
  }
  const auto runner = Open(slow);
  EXPECT_EQ(RunWith(*runner, 2), kRight);
  EXPECT_EQ(runner->record().candidate, "xnnpack");
  runner->Settle();
  EXPECT_EQ(RunWith(*runner, 2), kRight);
  EXPECT_EQ(runner->record().candidate, "a");
}

// Shortages.

TEST_F(Protection, AShortageIsNeverStoredAndALiarNeverServes) {
  const auto launch_with = [&](auto resource, rlim_t limit) {
    const pid_t id = fork();
    if (id == 0) {
      signal(SIGXFSZ, SIG_IGN);
      const rlimit scarce = {limit, limit};
      setrlimit(resource, &scarce);
      const auto runner =
          Runner::Open(model_, PolicyOf({Faulty("liar", "fault:lie"), Faulty("a", "")}), options_);
      _exit(!runner.ok() || RunWith(**runner, 2) == kRight ? 0 : 1);
    }
    int status = 0;
    waitpid(id, &status, 0);
    EXPECT_EQ(status, 0) << "resource " << resource << ", limit " << limit;
    EXPECT_EQ(Open({Faulty("a", "")})->record().candidate, "a") << limit;
    options_.state_dir = NewFolder();
  };
  launch_with(RLIMIT_FSIZE, 0);
  const int lowest_free = open("/dev/null", O_RDONLY);
  close(lowest_free);
  for (int spare = 0; spare < 12; ++spare) launch_with(RLIMIT_NOFILE, lowest_free + spare);
}

// Resizes.

TEST_F(Protection, AnEmptyBatchDoesNotCostTheBackEnd) {
  for (const Settings& settings : {SettingsFrom("{}"), PolicyOf({kXnnpack}, "strict: true"),
                                   PolicyOf({Faulty("xnnpack", "")})}) {
    const auto runner = Runner::Open(model_, settings, options_).value();
    for (const int batch : {1, 0, 1, 0, 3}) {
      ASSERT_TRUE(runner->ResizeInput(0, {batch, 2}).ok());
      ASSERT_EQ(runner->Allocate(), absl::OkStatus());
      EXPECT_EQ(RunWith(*runner, 2), OnCpu({batch, 2}, 2));
      if (batch > 0) EXPECT_EQ(runner->record().delegated_nodes, 2);
    }
    EXPECT_THAT(Attempts(*runner), ElementsAre("xnnpack ok"));
  }
}

TEST_F(Protection, ACandidateThatRefusedSomeShapesIsChosenAgainForOthers) {
  const auto runner = Open({Faulty("a", "fault:fail;stage:resize"), kXnnpack});
  for (const auto& [batch, candidate] :
       {std::pair(2, "xnnpack"), {1, "a"}, {2, "xnnpack"}, {2, "xnnpack"}, {1, "a"}}) {
    ASSERT_TRUE(runner->ResizeInput(0, {batch, 2}).ok());
    EXPECT_EQ(RunWith(*runner, 2), OnCpu({batch, 2}, 2));
    EXPECT_EQ(runner->record().candidate, candidate);
  }
}

// Replaced settings.

std::shared_ptr<const tflite::FlatBufferModel> Scaling(const char* op, float weight) {
  ModelWriter writer;
  const int x = writer.Tensor({2});
  return ModelFrom(
      writer.EndSubgraph({x}, {writer.Op(op, {x, writer.Constant<float>({1}, {weight})})})
          .Finish());
}

TEST_F(Protection, AReplacementFollowsItsModelThroughRetrainingAndNoOther) {
  const auto candidate_of = [&](const char* op, float weight) {
    model_ = Scaling(op, weight);
    return Open({kXnnpack})->record().candidate;
  };
  model_ = Scaling("MUL", 2);
  ASSERT_TRUE(Open({kXnnpack})->ReplaceSettings(PolicyOf({Faulty("new", "")})).ok());
  EXPECT_EQ(candidate_of("MUL", 2), "new");
  EXPECT_EQ(candidate_of("MUL", 3), "new");
  EXPECT_EQ(candidate_of("ADD", 2), "xnnpack");

  options_.model_name = "left hand";
  ASSERT_TRUE(Open({kXnnpack})->ReplaceSettings(PolicyOf({Faulty("left", "")})).ok());
  EXPECT_EQ(candidate_of("MUL", 5), "left");
  options_.model_name = "right hand";
  EXPECT_EQ(candidate_of("MUL", 5), "xnnpack");
}

TEST_F(Protection, AReplacementThatNamesNoLinkedPluginIsRefused) {
  const auto runner = Open({kXnnpack});
  const std::string typo = "{name: 'typo', plugin: 'GpuPlugn'}";
  for (const Settings& settings :
       {PolicyOf({typo}), SettingsFrom("{delegate: NNAPI, fallback_settings: "
                                       "{allow_automatic_fallback_on_compilation_error: true}}")}) {
    EXPECT_THAT(runner->ReplaceSettings(settings).ToString(), HasSubstr("none of the candidates"));
  }
  EXPECT_THAT(Attempts(*Open({kXnnpack})), ElementsAre("xnnpack ok"));
  EXPECT_EQ(runner->ReplaceSettings(PolicyOf({typo, kXnnpack})), absl::OkStatus());
}

TEST_F(Protection, ErrorsKeepTheirKind) {
  ModelWriter writer;
  const int x = writer.Tensor({1});
  const int y = writer.Tensor({1});
  writer.Node("Unknown", {x}, {y});
  const auto unknown_op = ModelFrom(writer.EndSubgraph({x}, {y}).Finish());
  for (const Settings& settings : {Settings(), PolicyOf({Faulty("a", "fault:idle")})}) {
    const absl::Status status = Runner::Open(unknown_op, settings, options_).status();
    EXPECT_TRUE(absl::IsUnimplemented(status)) << status;
  }
  options_.input_shapes[0] = {1, 3};
  EXPECT_TRUE(absl::IsInvalidArgument(Runner::Open(model_, {}, options_).status()));
  options_.input_shapes[0] = {INT32_MAX, 2};
  const absl::Status status = Runner::Open(model_, {}, options_).status();
  EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
}

}  // namespace
}  // namespace gearbox::testing
