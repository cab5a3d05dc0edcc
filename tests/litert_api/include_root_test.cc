// C++ programs and custom ops as they are written for LiteRT, through both of its header paths.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tensorflow/lite/delegates/gpu/delegate.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"
#include "tensorflow/lite/interpreter.h"
#include "tensorflow/lite/kernels/internal/tensor.h"
#include "tensorflow/lite/kernels/kernel_util.h"
#include "tensorflow/lite/kernels/padding.h"
#include "tensorflow/lite/kernels/register.h"
#include "tensorflow/lite/model.h"
#include "tests/support/model_writer.h"
#include "tflite/kernels/kernel_util.h"
#include "tflite/optional_debug_tools.h"
#include "tflite/profiling/profiler.h"
#include "tflite/string_util.h"
#include "tflite/tools/delegates/delegate_provider.h"

namespace tflite {
namespace {

using ::gearbox::testing::Loaded;
using ::gearbox::testing::ModelWriter;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

string AddThenNegate() {
  ModelWriter writer;
  const int x = writer.Tensor({2}, "name: 'x'");
  return writer.EndSubgraph({x}, {writer.Op("NEG", {writer.Op("ADD", {x, x})})}, "name: 'main'")
      .Finish("version: 3, signature_defs: [{signature_key: 'key', inputs: [{name: 'in'}]}]");
}

std::vector<int> DimsOf(const TfLiteTensor* tensor) {
  const TfLiteIntArrayView dims(tensor->dims);
  return {dims.begin(), dims.end()};
}

// Custom ops.

// Its output has the inputs' joint shape, and is all their first values' sum.
TfLiteRegistration BroadcastingOp() {
  TfLiteRegistration kernel = {};
  kernel.prepare = [](TfLiteContext* context, TfLiteNode* node) {
    const TfLiteTensor *a = nullptr, *b = nullptr;
    TF_LITE_ENSURE_OK(context, GetInputSafe(context, node, 0, &a));
    TF_LITE_ENSURE_OK(context, GetInputSafe(context, node, 1, &b));
    TF_LITE_ENSURE_MSG(context, !GetOptionalInputTensor(context, node, 2), "too many");
    TfLiteIntArray* shape = nullptr;
    TF_LITE_ENSURE_OK(context, CalculateShapeForBroadcast(context, a, b, &shape));
    return context->ResizeTensor(context, GetOutput(context, node, 0), shape);
  };
  kernel.invoke = [](TfLiteContext* context, TfLiteNode* node) {
    TfLiteTensor* output = GetOutput(context, node, 0);
    std::fill_n(GetTensorData<float>(output), GetTensorShape(output).FlatSize(),
                *GetTensorData<float>(GetInput(context, node, 0)) +
                    *GetTensorData<float>(GetInput(context, node, 1)));
    return kTfLiteOk;
  };
  return kernel;
}

Loaded WithCustomOp(const TfLiteRegistration& kernel, const std::vector<std::vector<int>>& shapes) {
  ModelWriter writer;
  std::vector<int> inputs;
  inputs.reserve(shapes.size());
  for (const std::vector<int>& shape : shapes) inputs.push_back(writer.Tensor(shape));
  ops::builtin::BuiltinOpResolver resolver;
  resolver.AddCustom("Mine", &kernel);
  return Loaded(writer.EndSubgraph(inputs, {writer.Op("Mine", inputs)}).Finish(), &resolver);
}

TEST(KernelUtil, Broadcasts) {
  const Loaded loaded = WithCustomOp(BroadcastingOp(), {{2, 1, 3}, {4, 1}});
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  EXPECT_THAT(DimsOf(loaded->output_tensor(0)), ElementsAre(2, 4, 3));
  EXPECT_EQ(NumElements(loaded->output_tensor(0)), 24);
  *loaded->typed_input_tensor<float>(0) = 1;
  *loaded->typed_input_tensor<float>(1) = 2;
  ASSERT_EQ(loaded->Invoke(), kTfLiteOk);
  EXPECT_EQ(loaded.Outputs(), std::vector<float>(24, 3));

  const Loaded empty = WithCustomOp(BroadcastingOp(), {{1}, {0}});
  ASSERT_EQ(empty->AllocateTensors(), kTfLiteOk);
  EXPECT_THAT(DimsOf(empty->output_tensor(0)), ElementsAre(0));
}

TEST(KernelUtil, ReportsWhatANodeLacks) {
  Loaded mismatched = WithCustomOp(BroadcastingOp(), {{2}, {3}});
  EXPECT_EQ(mismatched->AllocateTensors(), kTfLiteError);
  EXPECT_THAT(mismatched.errors.Take(), HasSubstr("shape [3] does not broadcast to [2]"));
  Loaded lacking = WithCustomOp(BroadcastingOp(), {{2}});
  EXPECT_EQ(lacking->AllocateTensors(), kTfLiteError);
  EXPECT_THAT(lacking.errors.Take(), HasSubstr("the node has no input 1"));
}

TEST(KernelUtil, MakesAnOutputDynamic) {
  TfLiteRegistration count = {};
  count.prepare = [](TfLiteContext* context, TfLiteNode* node) {
    SetTensorToDynamic(GetOutput(context, node, 0));
    return kTfLiteOk;
  };
  count.invoke = [](TfLiteContext* context, TfLiteNode* node) {
    const auto size = static_cast<int>(*GetTensorData<float>(GetInput(context, node, 0)));
    TfLiteTensor* output = GetOutput(context, node, 0);
    TF_LITE_ENSURE_STATUS(
        context->ResizeTensor(context, output, BuildTfLiteArray({size}).release()));
    std::iota(output->data.f, output->data.f + size, 0.F);
    return kTfLiteOk;
  };
  const Loaded loaded = WithCustomOp(count, {{1}});
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  *loaded->typed_input_tensor<float>(0) = 3;
  ASSERT_EQ(loaded->Invoke(), kTfLiteOk);
  EXPECT_THAT(loaded.Outputs(), ElementsAre(0, 1, 2));
}

TEST(KernelUtil, GivesAnActivationsRangeInStoredValues) {
  const auto range = [](TfLiteType type, TfLiteFusedActivation activation) {
    TfLiteTensor tensor = {type};
    tensor.params = {0.04F, 10};
    std::pair<int32_t, int32_t> result;
    EXPECT_EQ(CalculateActivationRangeQuantized(nullptr, activation, &tensor, &result.first,
                                                &result.second),
              kTfLiteOk);
    return result;
  };
  EXPECT_EQ(range(kTfLiteInt8, kTfLiteActNone), std::pair(-128, 127));
  EXPECT_EQ(range(kTfLiteInt8, kTfLiteActRelu6), std::pair(10, 127));
  EXPECT_EQ(range(kTfLiteUInt8, kTfLiteActRelu6), std::pair(10, 160));
  EXPECT_EQ(range(kTfLiteUInt8, kTfLiteActReluN1To1), std::pair(0, 35));
  EXPECT_EQ(range(kTfLiteInt16, kTfLiteActRelu), std::pair(10, 32767));
}

TEST(KernelUtil, PadsAndIndexes) {
  int height = 0, width = 0;
  const TfLitePaddingValues same =
      ComputePaddingHeightWidth(2, 1, 1, 2, 10, 7, 3, 3, kTfLitePaddingSame, &height, &width);
  EXPECT_THAT((std::vector{height, width, same.height, same.height_offset, same.width}),
              ElementsAre(5, 7, 0, 1, 2));
  EXPECT_EQ(ComputeOutSize(kTfLitePaddingValid, 10, 3, 2, 2), 3);

  const RuntimeShape shape = RuntimeShape::ExtendedShape(4, {3, 5});
  EXPECT_EQ(shape, RuntimeShape({1, 1, 3, 5}));
  EXPECT_EQ(Offset(shape, 0, 0, 2, 1), 11);
  EXPECT_EQ(MatchingDim(shape, 3, RuntimeShape({5}), 0, shape, 3), 5);
  EXPECT_EQ(MatchingFlatSize(shape, RuntimeShape({15})), 15);
}

TEST(Strings, PassThroughAModel) {
  ModelWriter writer;
  const int x = writer.Tensor({3}, "type: STRING"), y = writer.Tensor({1}, "type: STRING");
  writer.Node("GATHER", {x, writer.Ints({2, 1})}, {y},
              gearbox::testing::Options("Gather", "axis: 0"));
  const Loaded loaded(writer.EndSubgraph({x}, {y}).Finish());
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  DynamicBuffer strings(/*max_text_bytes=*/8);
  EXPECT_EQ(strings.AddString("one", 3), kTfLiteOk);
  EXPECT_EQ(strings.AddString(nullptr, 0), kTfLiteOk);
  EXPECT_EQ(strings.AddString("too long", 8), kTfLiteError);
  strings.AddJoinedString({{"", 0}, {"a\0", 2}, {"b", 1}}, '-');
  strings.WriteToTensor(loaded->input_tensor(0), nullptr);
  ASSERT_EQ(loaded->Invoke(), kTfLiteOk);
  ASSERT_EQ(GetStringCount(loaded->output_tensor(0)), 2);
  const StringRef joined = GetString(loaded->output_tensor(0), 0);
  EXPECT_EQ(string(joined.str, joined.len), string("-a\0-b", 5));
  EXPECT_EQ(GetString(loaded->output_tensor(0), 1).len, 0);
}

// Interpreters.

TEST(Interpreter, TellsAProfilerOfEachNode) {
  const Loaded loaded(AddThenNegate());
  profiling::Profiler profiler(3);
  loaded->SetProfiler(&profiler);
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  loaded.Run();
  profiler.StartProfiling();
  loaded.Run();
  loaded.Run();
  std::vector<string> tags;
  for (const profiling::ProfileEvent* event : profiler.GetProfileEvents()) {
    const Subgraph* subgraph = loaded->subgraph(static_cast<int>(event->extra_event_metadata));
    const auto* node = subgraph->node_and_registration(static_cast<int>(event->event_metadata));
    tags.push_back(event->tag + std::to_string(node->second.builtin_code));
  }
  EXPECT_THAT(tags, ElementsAre("ADD0", "NEG59", "ADD0"));

  loaded->SetProfiler(std::make_unique<profiling::BufferedProfiler>(1));
  EXPECT_NE(loaded->GetProfiler(), &profiler);
  EXPECT_EQ(loaded.Run().size(), 2);
}

TEST(Interpreter, ShowsItsGraph) {
  const Loaded loaded(AddThenNegate());
  EXPECT_EQ(loaded->primary_subgraph().GetName(), "main");
  EXPECT_EQ(loaded->subgraph(1), nullptr);
  EXPECT_EQ(loaded->input_tensor_by_signature("in", "key"), loaded->tensor(0));
  EXPECT_EQ(loaded->output_tensor_by_signature("in", "key"), nullptr);
  loaded->SetAllowFp16PrecisionForFp32(true);
  EXPECT_TRUE(loaded->primary_subgraph().context()->allow_fp32_relax_to_fp16);
  ::testing::internal::CaptureStdout();
  PrintInterpreterState(loaded.interpreter.get());
  EXPECT_THAT(::testing::internal::GetCapturedStdout(), HasSubstr("Node 1: NEG [1] -> [2]"));
}

TEST(Interpreter, IgnoresQuantisationThatCannotApply) {
  Interpreter interpreter;
  interpreter.AddTensors(2);
  EXPECT_EQ(interpreter.SetTensorParametersReadWrite(0, kTfLiteFloat32, "a", {1},
                                                     TfLiteQuantizationParams{3, 12345}),
            kTfLiteOk);
  EXPECT_EQ(interpreter.SetTensorParametersReadWrite(1, kTfLiteInt32, "b", {1},
                                                     TfLiteQuantizationParams{NAN, -1}),
            kTfLiteOk);
  EXPECT_EQ(interpreter.tensor(0)->quantization.type, kTfLiteNoQuantization);
  EXPECT_EQ(interpreter.tensor(1)->quantization.type, kTfLiteNoQuantization);
}

TEST(Interpreter, AppliesLiteRtsDelegates) {
  Loaded loaded(AddThenNegate());
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  const std::vector<float> expected = loaded.Run();

  const auto gpu = [] {
    return TfLiteDelegatePtr(TfLiteGpuDelegateV2Create(nullptr), TfLiteGpuDelegateV2Delete);
  };
  EXPECT_EQ(loaded->ModifyGraphWithDelegate(gpu()), kTfLiteDelegateError);
  EXPECT_THAT(loaded.errors.Take(), HasSubstr("gpu_plugin"));

  const TfLiteXNNPackDelegateOptions options = TfLiteXNNPackDelegateOptionsDefault();
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(TfLiteDelegatePtr(TfLiteXNNPackDelegateCreate(&options),
                                                              TfLiteXNNPackDelegateDelete)),
            kTfLiteOk);
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  EXPECT_TRUE(loaded->IsFullyDelegated());
  EXPECT_EQ(loaded.Run(), expected);
}

TEST(Model, TheAppsVerifierMayRefuseIt) {
  struct SizeLimit : TfLiteVerifier {
    bool Verify(const char* /*data*/, int length, ErrorReporter* reporter) override {
      if (length > limit) TF_LITE_REPORT_ERROR(reporter, "over %d", limit);
      return length <= limit;
    }
    int limit = 1 << 20;
  } verifier;
  const string file = AddThenNegate();
  gearbox::ErrorCollector errors;
  EXPECT_NE(FlatBufferModel::VerifyAndBuildFromBuffer(file.data(), file.size(), &verifier),
            nullptr);
  verifier.limit = 10;
  EXPECT_EQ(FlatBufferModel::VerifyAndBuildFromBuffer(file.data(), file.size(), &verifier, &errors),
            nullptr);
  EXPECT_EQ(errors.Take(), "over 10");
  EXPECT_EQ(FlatBufferModel::VerifyAndBuildFromFile("missing", nullptr, &errors), nullptr);
}

// Tools.

// Gives the arguments that are left, or "refused".
string Parse(std::vector<const char*> arguments, const std::vector<Flag>& flags) {
  arguments.insert(arguments.begin(), "app");
  int count = static_cast<int>(arguments.size());
  if (!Flags::Parse(&count, arguments.data(), flags)) return "refused";
  return std::accumulate(arguments.begin() + 1, arguments.begin() + count, string());
}

TEST(Flags, AreSetAndTakenOut) {
  string model;
  int32_t runs = 1;
  float gain = 0;
  bool is_quiet = false;
  const std::vector<Flag> flags = {Flag::CreateFlag("model", &model, "a file", Flag::kPositional),
                                   Flag::CreateFlag("runs", &runs, "how many"),
                                   Flag::CreateFlag("gain", &gain, ""),
                                   Flag::CreateFlag("quiet", &is_quiet, "")};
  EXPECT_EQ(
      Parse({"a b", "--runs=2", "-x", "--quiet", "--runs=-3", "--gain=1e-1", "--runs2=0"}, flags),
      "-x--runs2=0");
  EXPECT_EQ(std::tie(model, runs, gain, is_quiet), std::tuple("a b", -3, 0.1F, true));
  for (const char* faulty : {"--runs=", "--runs=2x", "--runs=9999999999", "--quiet=no", "--help"}) {
    EXPECT_EQ(Parse({"model", faulty}, flags), "refused") << faulty;
  }
  EXPECT_EQ(Parse({}, flags), "refused");
  EXPECT_THAT(Flags::Usage("app", flags), HasSubstr("--runs=1: how many"));
}

TEST(Flags, GiveDelegatesInTheirOrder) {
  tools::ToolParams params;
  const tools::ProvidedDelegateList list(&params);
  std::vector<Flag> flags;
  list.AddAllDelegateParams();
  list.AppendCmdlineFlags(flags);
  EXPECT_TRUE(list.CreateAllRankedDelegates().empty());
  ASSERT_EQ(Parse({"--use_xnnpack=true", "--num_threads=2", "--external_delegate_path=a.so",
                   "--use_gpu", "--external_delegate_options=url:a:b;;empty:"},
                  flags),
            "");
  const auto delegates = list.CreateAllRankedDelegates();
  std::vector<string> names;
  for (const auto& one : delegates) names.push_back(one.delegate ? one.provider->GetName() : "");
  EXPECT_THAT(names, ElementsAre("XNNPACK", "EXTERNAL", "GPU"));
  EXPECT_EQ(TfLiteXNNPackDelegateGetOptions(delegates[0].delegate.get())->num_threads, 2);

  params.Set<string>("external_delegate_options", "no colon");
  EXPECT_EQ(list.CreateAllRankedDelegates()[1].delegate, nullptr);
}

}  // namespace
}  // namespace tflite
