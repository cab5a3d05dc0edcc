// Flex and opaque delegates that are linked into the program. The Python tests load libraries.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "configuration/delegate_registry.h"
#include "configuration/settings_json.h"
#include "delegates/stable/plugin.h"
#include "runtime/c/opaque/api.h"
#include "runtime/c/views/int_array.h"
#include "runtime/flex_delegate.h"
#include "tests/support/model_writer.h"
#include "tests/support/toy_delegate.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// An opaque delegate that takes the nodes of one custom op, and computes twice their input.
struct Doubler {
  static Doubler& Of(void* data) { return *static_cast<Doubler*>(data); }

  tflite::TfLiteDelegatePtr Create() {
    TfLiteOpaqueDelegateBuilder builder{this, Choose};
    builder.flags = kDynamic;
    builder.CopyFromBufferHandle = [](TfLiteOpaqueContext*, TfLiteOpaqueDelegate*, void*,
                                      TfLiteBufferHandle handle, TfLiteOpaqueTensor* tensor) {
      const auto value = static_cast<float>(handle);
      return TfLiteOpaqueTensorCopyFromBuffer(tensor, &value, sizeof(value));
    };
    return {TfLiteOpaqueDelegateCreate(&builder), TfLiteOpaqueDelegateDelete};
  }

  static TfLiteStatus Choose(TfLiteOpaqueContext* context, TfLiteOpaqueDelegate* delegate,
                             void* data) {
    if (Of(data).on_choose) Of(data).on_choose(context);
    TfLiteIntArray* plan = nullptr;
    TF_LITE_ENSURE_STATUS(TfLiteOpaqueContextGetExecutionPlan(context, &plan));
    std::vector<int> chosen;
    for (const int index : AsSpan(plan)) {
      TfLiteOpaqueNode* node = nullptr;
      TfLiteOperator* op = nullptr;
      TF_LITE_ENSURE_STATUS(TfLiteOpaqueContextGetNodeAndRegistration(context, index, &node, &op));
      const char* name = TfLiteOperatorGetCustomName(op);
      if (name != nullptr && name == Of(data).op) chosen.push_back(index);
    }
    return TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(
        context, NewKernel(data), MakeIntArray(chosen).get(), delegate);
  }

  static TfLiteOperator* NewKernel(void* doubler) {
    TfLiteOperator* kernel = TfLiteOperatorCreate(kTfLiteBuiltinDelegate, "Doubler", 1, doubler);
    TfLiteOperatorSetInitWithData(kernel, [](void* data, auto*, const char* params, size_t) {
      ++Of(data).live_kernels;
      return reinterpret_cast<const TfLiteOpaqueDelegateParams*>(params)->delegate_data;
    });
    TfLiteOperatorSetFree(kernel, [](auto*, void* data) { --Of(data).live_kernels; });
    TfLiteOperatorSetPrepareWithData(kernel, [](void* data, auto* context, auto* node) {
      return Of(data).prepare(context, node);
    });
    TfLiteOperatorSetInvoke(kernel, [](auto*, auto*) { return kTfLiteError; });  // Outranked.
    TfLiteOperatorSetInvokeWithData(kernel, [](void*, auto* context, auto* node) {
      return Of(TfLiteOpaqueNodeGetUserData(node)).invoke(context, node);
    });
    return kernel;
  }

  using Step = std::function<TfLiteStatus(TfLiteOpaqueContext*, TfLiteOpaqueNode*)>;

  std::string op = "Double";
  int live_kernels = 0;
  std::function<void(TfLiteOpaqueContext*)> on_choose;
  Step prepare = [](TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
    const int size = TfLiteOpaqueTensorDim(TfLiteOpaqueNodeGetInput(context, node, 0), 0);
    return TfLiteOpaqueContextResizeTensor(context, TfLiteOpaqueNodeGetOutput(context, node, 0),
                                           MakeIntArray(std::vector{size}).release());
  };
  Step invoke = [](TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
    const TfLiteOpaqueTensor* input = TfLiteOpaqueNodeGetInput(context, node, 0);
    std::vector<float> values(TfLiteOpaqueTensorDim(input, 0));
    const size_t bytes = values.size() * sizeof(float);
    TF_LITE_ENSURE_STATUS(TfLiteOpaqueTensorCopyToBuffer(input, values.data(), bytes));
    for (float& value : values) value *= 2;
    return TfLiteOpaqueTensorCopyFromBuffer(TfLiteOpaqueNodeGetOutput(context, node, 0),
                                            values.data(), bytes);
  };
};

Doubler* flex = nullptr;

// op(x + x) + x.
std::string Around(const std::string& op) {
  ModelWriter writer;
  const int x = writer.Tensor({1});
  const int sum = writer.Op("ADD", {writer.Op(op, {writer.Op("ADD", {x, x})}), x});
  return writer.EndSubgraph({x}, {sum}).Finish();
}

float ResultFor(float x, const Loaded& loaded) {
  EXPECT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  loaded->typed_input_tensor<float>(0)[0] = x;
  EXPECT_EQ(loaded->Invoke(), kTfLiteOk);
  return loaded.Outputs().at(0);
}

class Flex : public ::testing::Test {
 protected:
  Flex() { flex = &doubler_; }
  ~Flex() override {
    flex = nullptr;
    EXPECT_EQ(doubler_.live_kernels, 0);
  }

  Doubler doubler_{"FlexDouble"};
};

TEST_F(Flex, AStrongDefinitionSuppliesItOnlyToModelsThatNeedIt) {
  int times_applied = 0;
  doubler_.on_choose = [&](TfLiteOpaqueContext*) { ++times_applied; };
  EXPECT_EQ(ResultFor(1, Loaded(Around("NEG"))), -1);
  EXPECT_EQ(times_applied, 0);
  EXPECT_EQ(ResultFor(1, Loaded(Around("FlexDouble"))), 5);
}

TEST_F(Flex, StaysWhenAnotherDelegateFailsOrIsRemoved) {
  using Fault = ToyDelegate::Fault;
  for (const int64_t flags : {kStatic, kDynamic}) {
    for (const Fault fault : {Fault::kNone, Fault::kPrepare, Fault::kKernelInit,
                              Fault::kKernelPrepare, Fault::kInvoke}) {
      ToyDelegate toy(flags);
      toy.fault = fault;
      const Loaded loaded(Around("FlexDouble"));
      ASSERT_EQ(ResultFor(1, loaded), 5);
      loaded->ModifyGraphWithDelegate(toy.get());
      if (fault == Fault::kNone) loaded->RemoveAllDelegates();
      if (fault == Fault::kInvoke) {
        EXPECT_EQ(loaded->InvokeWithCPUFallback(), kTfLiteDelegateError);
      }
      EXPECT_EQ(toy.live_kernels, 0);
      EXPECT_EQ(ResultFor(2, loaded), 10);
    }
  }
}

TEST_F(Flex, StaysWhenAnotherDelegateFailsAfterAResize) {
  ToyDelegate toy(kStatic);
  const Loaded loaded(Around("FlexDouble"));
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(toy.get()), kTfLiteOk);
  toy.fault = ToyDelegate::Fault::kPrepare;
  loaded->ResizeInputTensor(0, {4});
  EXPECT_EQ(loaded->AllocateTensors(), kTfLiteDelegateError);
  EXPECT_EQ(ResultFor(2, loaded), 10);
}

TEST(Opaque, ShowsTheGraphAndRefusesBadIndices) {
  Doubler doubler;
  doubler.on_choose = [](TfLiteOpaqueContext* context) {
    const int* indices = nullptr;
    int count = 0;
    TfLiteOpaqueContextGetOutputs(context, &indices, &count);
    EXPECT_THAT(absl::MakeSpan(indices, count), ElementsAre(3));
    TfLiteOpaqueContextGetInputs(context, &indices, &count);
    EXPECT_THAT(absl::MakeSpan(indices, count), ElementsAre(0));
    EXPECT_EQ(TfLiteOpaqueContextGetNumNodes(context), 3);
    EXPECT_EQ(TfLiteOpaqueContextGetOpaqueTensor(context, 4), nullptr);
    TfLiteOpaqueNode* node = nullptr;
    TfLiteOperator* op = nullptr;
    ASSERT_EQ(TfLiteOpaqueContextGetNodeAndRegistration(context, 2, &node, &op), kTfLiteOk);
    EXPECT_EQ(TfLiteOperatorGetBuiltInCode(op), kTfLiteBuiltinAdd);
    EXPECT_EQ(TfLiteOpaqueNodeGetInputTensorIndex(node, 0), 2);
    EXPECT_EQ(TfLiteOpaqueNodeGetInput(context, node, 2), nullptr);
    TfLiteOpaqueTensor* tensor = TfLiteOpaqueNodeGetOutput(context, node, 0);
    EXPECT_EQ(TfLiteOpaqueTensorGetDataKnownStep(tensor), kTfLiteRunStepEval);
    EXPECT_EQ(TfLiteOpaqueTensorGetShapeKnownStep(tensor), kTfLiteRunStepPrepare);
    EXPECT_EQ(TfLiteOpaqueTensorCopyFromBuffer(tensor, "x", 1), kTfLiteError);
  };
  const tflite::TfLiteDelegatePtr delegate = doubler.Create();
  const Loaded loaded(Around("Double"));
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  EXPECT_EQ(ResultFor(3, loaded), 15);

  ASSERT_EQ(loaded->SetBufferHandle(0, 7, delegate.get()), kTfLiteOk);
  loaded->tensor(0)->data_is_stale = true;
  EXPECT_EQ(ResultFor(3, loaded), 35);
}

TEST(Opaque, AKernelAddsATemporaryAndWritesStrings) {
  Doubler doubler;
  doubler.prepare = [](TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
    TfLiteOpaqueTensorBuilder* builder = TfLiteOpaqueTensorBuilderCreate();
    TfLiteOpaqueTensorBuilderSetType(builder, kTfLiteInt8);
    TfLiteOpaqueTensorBuilderSetAllocationType(builder, kTfLiteArenaRw);
    int index = -1;
    EXPECT_EQ(TfLiteOpaqueContextAddTensor(context, builder, &index), kTfLiteOk);
    TfLiteOpaqueTensorBuilderDelete(builder);
    TfLiteOpaqueNodeSetTemporaries(node, &index, 1);
    return TfLiteOpaqueContextResizeTensor(context,
                                           TfLiteOpaqueContextGetOpaqueTensor(context, index),
                                           MakeIntArray(std::vector{3}).release());
  };
  doubler.invoke = [](TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
    const int* temporaries = nullptr;
    int count = 0;
    TfLiteOpaqueNodeTemporaries(node, &temporaries, &count);
    TfLiteOpaqueTensor* scratch = TfLiteOpaqueContextGetOpaqueTensor(context, temporaries[0]);
    TF_LITE_ENSURE_STATUS(TfLiteOpaqueTensorCopyFromBuffer(scratch, "abc", 3));
    const char* texts[] = {"", static_cast<const char*>(TfLiteOpaqueTensorData(scratch))};
    const int lengths[] = {0, 3};
    TfLiteOpaqueTensor* output = TfLiteOpaqueNodeGetOutput(context, node, 0);
    TF_LITE_ENSURE_STATUS(TfLiteOpaqueTensorWriteStrings(output, texts, 2, lengths));
    EXPECT_EQ(TfLiteOpaqueTensorGetString(output, 2, texts, &count), kTfLiteError);
    TF_LITE_ENSURE_STATUS(TfLiteOpaqueTensorGetString(output, 1, texts, &count));
    TfLiteOpaqueContextReportError(context, "wrote %.*s", count, texts[0]);
    return kTfLiteOk;
  };
  ModelWriter writer;
  writer.Node("Double", {}, {writer.Tensor({}, "type: STRING")});
  const tflite::TfLiteDelegatePtr delegate = doubler.Create();
  Loaded loaded(writer.EndSubgraph({}, {0}).Finish());
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  ASSERT_EQ(loaded->Invoke(), kTfLiteOk);
  EXPECT_EQ(loaded.errors.Take(), "wrote abc");
  EXPECT_THAT(AsSpan(loaded->output_tensor(0)->dims), ElementsAre(2));
}

TEST(Opaque, ASkippedSubgraphIsNotOffered) {
  ModelWriter writer;
  for (const char* name : {"a", "b", "c"}) {
    const int x = writer.Tensor({1});
    writer.EndSubgraph({x}, {x}, std::string("name: \"") + name + "\"");
  }
  std::string offered;
  Doubler doubler;
  doubler.on_choose = [&](TfLiteOpaqueContext* context) {
    offered += TfLiteOpaqueContextGetName(context);
    EXPECT_EQ(TfLiteOpaqueContextMarkSubgraphAsDelegationSkippable(context, 0), kTfLiteError);
    EXPECT_EQ(TfLiteOpaqueContextMarkSubgraphAsDelegationSkippable(context, 1), kTfLiteOk);
  };
  const tflite::TfLiteDelegatePtr delegate = doubler.Create();
  EXPECT_EQ(Loaded(writer.Finish())->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  EXPECT_EQ(offered, "ac");
}

TEST(Stable, ALinkedDelegateIsFoundByName) {
  static Doubler doubler;
  static constexpr TfLiteDelegatePlugin kPlugin = {
      [](const void*) { return doubler.Create().release(); }, TfLiteOpaqueDelegateDelete,
      [](TfLiteDelegate*) { return 42; }};
  static constexpr TfLiteStableDelegate kStable = {"1.0.0", "doubler", "3", &kPlugin};
  const auto plugin = tflite::delegates::DelegatePluginRegistry::CreateByName(
      "StableDelegatePlugin",
      ParseJsonSettings(R"({stable_delegate_loader_settings: {delegate_name: "doubler"}})")
          ->tflite_settings());
  EXPECT_THAT(std::string(CreateDelegate(*plugin).status().message()), HasSubstr("'doubler'"));

  RegisterStableDelegate(kStable);
  const tflite::TfLiteDelegatePtr delegate = plugin->Create();
  const Loaded loaded(Around("Double"));
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  EXPECT_EQ(ResultFor(1, loaded), 5);
  EXPECT_EQ(plugin->GetDelegateErrno(delegate.get()), 42);
}

}  // namespace
}  // namespace gearbox::testing

tflite::TfLiteDelegatePtr tflite::AcquireFlexDelegate() {
  using gearbox::testing::flex;
  return flex == nullptr ? gearbox::NullDelegate() : flex->Create();
}
