// The XNNPACK delegate's behaviour beyond single ops, which the conformance cases cover.

#include <ctime>
#include <filesystem>
#include <map>
#include <set>
#include <thread>

#include "configuration/delegate_registry.h"
#include "configuration/settings_json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/kernels/register.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::Pointwise;

struct Recorder : DelegateObserver {
  void OnNodeRefused(const TfLiteContext*, int node, std::string_view reason) override {
    refusals[node] = reason;
  }
  void OnOpTimed(const TfLiteContext*, std::string_view name, std::chrono::nanoseconds) override {
    timed.emplace_back(name);
  }

  std::map<int, std::string> refusals;
  std::vector<std::string> timed;
};

// A model on XNNPACK, beside the same on CPU kernels.
class Delegated {
 public:
  explicit Delegated(const std::string& model, const std::string& json = "{}", bool profile = false)
      : plugin_(*PluginRegistry::Global().Create(
            "XNNPackPlugin", ParseJsonSettings(json)->tflite_settings(), {{}, recorder_, profile})),
        subject_(model),
        reference_(model) {
    EXPECT_EQ(subject_->ModifyGraphWithDelegate(delegate_.get()), kTfLiteOk)
        << subject_.errors.Take();
  }

  const Recorder& recorder() const { return *recorder_; }
  Loaded& subject() { return subject_; }
  tflite::Interpreter* operator->() const { return subject_.interpreter.get(); }

  void ExpectAgreementAt(const std::vector<int>& shape, float tolerance = 1e-4) {
    for (Loaded* loaded : {&subject_, &reference_}) {
      ASSERT_EQ((*loaded)->ResizeInputTensor(0, shape), kTfLiteOk);
      ASSERT_EQ((*loaded)->AllocateTensors(), kTfLiteOk) << loaded->errors.Take();
    }
    EXPECT_THAT(subject_.Run(), Pointwise(FloatNear(tolerance), reference_.Run()))
        << ::testing::PrintToString(shape) << subject_.errors.Take();
  }

 private:
  std::shared_ptr<Recorder> recorder_ = std::make_shared<Recorder>();
  std::unique_ptr<PluginRegistry::Plugin> plugin_;
  tflite::TfLiteDelegatePtr delegate_ = plugin_->Create();
  Loaded subject_;
  Loaded reference_;
};

std::vector<float> Ramp(int count) {
  std::vector<float> values(count);
  for (int index = 0; index < count; ++index) values[index] = static_cast<float>(index % 7 - 3) / 8;
  return values;
}

int Convolve(ModelWriter& writer, int input, int filter, const std::string& op = "CONV_2D") {
  return writer.Op(
      op, {input, filter, writer.Constant({4}, Ramp(4))},
      Options(op == "CONV_2D" ? "Conv2D" : "DepthwiseConv2D", "stride_w: 2, stride_h: 1"));
}

// Takes images of 4 channels. With `slices`, some of XNNPACK's parameters depend on the shape.
std::string ImageModel(bool slices) {
  ModelWriter writer;
  const int x = writer.Tensor({1, 6, 6, 4});
  int y = Convolve(writer, x, writer.Constant({4, 3, 3, 4}, Ramp(144)));
  y = Convolve(writer, y, writer.Constant({1, 3, 3, 4}, Ramp(36)), "DEPTHWISE_CONV_2D");
  for (const char* pool : {"AVERAGE_POOL_2D", "MAX_POOL_2D"}) {
    y = writer.Op(pool, {y},
                  Options("Pool2D", "stride_w: 1, stride_h: 2, filter_width: 2, filter_height: 3"));
  }
  if (slices) y = writer.Op("SLICE", {y, writer.Ints({0, 1, 0, 0}), writer.Ints({-1, -1, -1, -1})});
  const int larger = writer.Op("RESIZE_BILINEAR", {y, writer.Ints({7, 4})});
  const int mean = writer.Op("MEAN", {larger, writer.Ints({1, 2})});
  const int rows = writer.Op("RESHAPE", {y, writer.Ints({-1, 4})});
  const int logits = writer.Op("FULLY_CONNECTED", {rows, writer.Constant({3, 4}, Ramp(12))});
  return writer
      .EndSubgraph({x}, {writer.Op("SOFTMAX", {logits}, Options("Softmax", "beta: 1")), mean})
      .Finish();
}

TEST(Xnnpack, IsTheDefaultDelegateOnceLinked) {
  const tflite::ops::builtin::BuiltinOpResolver resolver;
  const Loaded loaded(ImageModel(false), &resolver);
  EXPECT_FALSE(loaded->HasDelegates());
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  EXPECT_TRUE(loaded->IsFullyDelegated());
}

TEST(Xnnpack, FollowsResizesInOnePartition) {
  for (const char* json :
       {"{}", "{xnnpack_settings: {flags: 32}}", "{xnnpack_settings: {flags: 1024}}"}) {
    for (const bool slices : {false, true}) {
      Delegated model(ImageModel(slices), json);
      for (const std::vector<int>& shape : std::vector<std::vector<int>>{{1, 6, 6, 4},
                                                                         {4, 6, 6, 4},
                                                                         {1, 6, 6, 4},
                                                                         {2, 41, 33, 4},
                                                                         {3, 9, 1, 4},
                                                                         {1, 41, 33, 4}}) {
        model.ExpectAgreementAt(shape);
        EXPECT_EQ(model->execution_plan().size(), 1);
      }
    }
  }
}

// Once packed, weights are changed in the model itself. Packing them again would change the result.
TEST(Xnnpack, DoesNotPackWeightsAgainAfterAResize) {
  for (const bool slices : {false, true}) {
    Delegated model(ImageModel(slices));
    model.ExpectAgreementAt({1, 6, 6, 4});
    int changed = 0;
    for (size_t index = 0; index < model->tensors_size(); ++index) {
      const TfLiteTensor& tensor = *model->tensor(static_cast<int>(index));
      if (tensor.allocation_type != kTfLiteMmapRo || tensor.dims->size < 2) continue;
      // XNNPACK cannot keep float depthwise filters when a runtime has to be rebuilt.
      if (slices && tensor.dims->data[0] == 1) continue;
      std::fill_n(tensor.data.raw, tensor.bytes, 0);
      ++changed;
    }
    ASSERT_EQ(changed, slices ? 2 : 3);
    model.ExpectAgreementAt({2, 20, 9, 4});
  }
}

TEST(Xnnpack, ChoosesAgainWhenItCannotFollowAResize) {
  ModelWriter writer;
  const int x = writer.Tensor({2});
  Delegated model(writer.EndSubgraph({x}, {writer.Op("ABS", {x})}).Finish());
  model.ExpectAgreementAt({2});
  model.ExpectAgreementAt({1, 2, 1, 2, 1, 2, 1});
  EXPECT_THAT(model.recorder().refusals, ElementsAre(Pair(0, HasSubstr("more than 6 dimensions"))));
}

TEST(Xnnpack, ChoosesAgainWhenAResizeMakesATensorDynamic) {
  ModelWriter writer;
  const int x = writer.Tensor({2, 6});
  const int yes = writer.Constant<uint8_t>({}, {1}, "type: BOOL");
  const int chosen =
      writer.Op("IF", {yes, x}, Options("If", "then_subgraph_index: 1, else_subgraph_index: 2"));
  const int shape = writer.Tensor({}, "type: INT32");
  writer.Node("SHAPE", {chosen}, {shape}, Options("Shape", "out_type: INT32"));
  const int table = writer.Op("NEG", {writer.Constant({6, 6}, Ramp(36))});
  writer.EndSubgraph({x}, {writer.Op("SLICE", {table, writer.Ints({0, 0}), shape})});
  writer.EndSubgraph({0}, {writer.Op("ABS", {writer.Tensor({2, 6})})});
  const int argument = writer.Tensor({2, 6});
  writer.EndSubgraph({argument}, {writer.Op("RESHAPE", {argument, writer.Ints({2, -1})})});
  Delegated model(writer.Finish());
  model.ExpectAgreementAt({2, 6});
  model.ExpectAgreementAt({3, 4});
  EXPECT_EQ(model->output_tensor(0)->dims->data[0], 3);
}

TEST(Xnnpack, WaitsForShapesThatWork) {
  ModelWriter writer;
  const int x = writer.Tensor({1});
  Delegated model(
      writer.EndSubgraph({x}, {writer.Op("RESHAPE", {x, writer.Ints({2, -1})})}).Finish());
  EXPECT_EQ(model->AllocateTensors(), kTfLiteError);
  model.ExpectAgreementAt({6});
  EXPECT_TRUE(model->IsFullyDelegated());
}

TEST(Xnnpack, TakesTheStaticPartsOfADynamicGraph) {
  ModelWriter writer;
  const int x = writer.Tensor({8});
  const int distinct = writer.Tensor({});
  writer.Node("UNIQUE", {writer.Op("FLOOR", {x})}, {distinct, writer.Tensor({}, "type: INT32")});
  Delegated model(
      writer.EndSubgraph({x}, {writer.Op("NEG", {distinct}), writer.Op("ABS", {x})}).Finish());
  for (const int size : {8, 2, 30}) model.ExpectAgreementAt({size});
  EXPECT_THAT(model.recorder().refusals, ElementsAre(Pair(1, HasSubstr("only during a run")),
                                                     Pair(2, HasSubstr("only during a run"))));
  EXPECT_EQ(model->execution_plan().size(), 3);
}

TEST(Xnnpack, LeavesAConstantToTheCpuWhenOthersNeedIt) {
  ModelWriter writer;
  const int x = writer.Tensor({2});
  const int halves = writer.Constant<uint16_t>({2}, {0x3C00, 0x4000}, "type: FLOAT16");
  const int shared = writer.Op("DEQUANTIZE", {halves});
  const int exported = writer.Op("DEQUANTIZE", {halves});
  const int inside = writer.Op("DEQUANTIZE", {halves});
  const int sum = writer.Op("ADD_N", {x, shared, exported, inside});
  Delegated model(
      writer.EndSubgraph({x}, {writer.Op("FLOOR_MOD", {sum, shared}), exported}).Finish());
  model.ExpectAgreementAt({2});
  EXPECT_THAT(model.recorder().refusals,
              ElementsAre(Pair(0, HasSubstr("needed outside")),
                          Pair(1, HasSubstr("needed outside")), Pair(4, HasSubstr("is float32"))));
  EXPECT_EQ(model->tensor(inside)->data.raw, nullptr);
}

TEST(Xnnpack, FlagsReplaceTheDefaults) {
  ModelWriter writer;
  const int x = writer.Tensor({2});
  for (const std::string type : {"INT8", "UINT8"}) {
    writer.Node(
        "QUANTIZE", {x},
        {writer.Tensor({2}, "type: " + type + ", quantization: {scale: [1], zero_point: [0]}")});
  }
  const std::string bytes = writer.EndSubgraph({x}, {1, 2}).Finish();
  EXPECT_TRUE(Delegated(bytes).recorder().refusals.empty());
  EXPECT_THAT(Delegated(bytes, "{xnnpack_settings: {flags: 1}}").recorder().refusals,
              ElementsAre(Pair(1, HasSubstr("flags"))));
  EXPECT_THAT(Delegated(bytes, "{xnnpack_settings: {flags: 2}}").recorder().refusals,
              ElementsAre(Pair(0, HasSubstr("flags"))));
}

TEST(Xnnpack, ComputesInFloat16OnRequest) {
  Delegated model(ImageModel(true), "{xnnpack_settings: {flags: 4}}", /*profile=*/true);
  if (model->AllocateTensors() != kTfLiteOk) {
    EXPECT_THAT(model.subject().errors.Take(), HasSubstr("on this processor"));
    return;
  }
  for (const int height : {6, 17}) model.ExpectAgreementAt({1, height, 6, 4}, 0.01);
  EXPECT_THAT(model.recorder().timed, ::testing::Contains(HasSubstr("Convolution (NHWC, F16)")));
}

std::set<std::filesystem::path> Threads() {
  return {std::filesystem::directory_iterator("/proc/self/task"), {}};
}

int ThreadsStartedBy(const std::string& json, int side = 400) {
  // Emulators have threads of their own, and joined ones can linger.
  const auto earlier = Threads();
  Delegated model(ImageModel(false), json);
  model.ExpectAgreementAt({1, side, side, 4});
  auto started = Threads();
  for (const auto& thread : earlier) started.erase(thread);
  return static_cast<int>(started.size());
}

TEST(Xnnpack, TakesItsThreadCountFromEitherTable) {
  const int spare_processors = static_cast<int>(std::thread::hardware_concurrency()) - 1;
  const int one = std::min(1, spare_processors);
  EXPECT_EQ(ThreadsStartedBy("{}"), 0);
  EXPECT_EQ(ThreadsStartedBy("{xnnpack_settings: {num_threads: 2}}"), one);
  EXPECT_EQ(ThreadsStartedBy("{cpu_settings: {num_threads: 2}}"), one);
  EXPECT_EQ(
      ThreadsStartedBy("{xnnpack_settings: {num_threads: 0}, cpu_settings: {num_threads: 2}}"),
      one);
  EXPECT_EQ(
      ThreadsStartedBy("{xnnpack_settings: {num_threads: 1}, cpu_settings: {num_threads: 2}}"), 0);
  EXPECT_EQ(ThreadsStartedBy("{cpu_settings: {num_threads: -1}}"), 0);
  EXPECT_THAT(ThreadsStartedBy("{cpu_settings: {num_threads: 1000}}"),
              ::testing::AllOf(::testing::Ge(one), ::testing::Le(spare_processors)));
}

TEST(Xnnpack, WorkersSleepOnceARunIsOver) {
  Delegated model(ImageModel(false), "{xnnpack_settings: {num_threads: 2}}");
  model.ExpectAgreementAt({1, 400, 400, 4});
  ASSERT_EQ(model->Invoke(), kTfLiteOk);
  // Processor time, which the machine's load does not change. Spinning takes ten times this.
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 500);
}

TEST(Xnnpack, StartsNoThreadForASmallModel) {
  EXPECT_EQ(ThreadsStartedBy("{xnnpack_settings: {num_threads: 2}}", 6), 0);
}

}  // namespace
}  // namespace gearbox::testing
