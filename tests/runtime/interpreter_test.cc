// Interpreters without delegates: building by hand, memory, dynamic shapes and cancellation.

#include "runtime/interpreter.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <random>
#include <set>
#include <thread>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/kernels/builtin_op_kernels.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using tflite::ops::builtin::Register_NEG;

class ByHand : public ::testing::Test {
 protected:
  // Tensor 0 is the input and the last is the output.
  void AddFloatTensors(const std::vector<int>& sizes) {
    ASSERT_EQ(interpreter_.AddTensors(sizes.size()), kTfLiteOk);
    for (size_t index = 0; index < sizes.size(); ++index) {
      ASSERT_EQ(interpreter_.SetTensorParametersReadWrite(index, kTfLiteFloat32, "", {sizes[index]},
                                                          TfLiteQuantizationParams{}),
                kTfLiteOk);
    }
    ASSERT_EQ(interpreter_.SetInputs({0}), kTfLiteOk);
    ASSERT_EQ(interpreter_.SetOutputs({static_cast<int>(sizes.size()) - 1}), kTfLiteOk);
  }

  TfLiteStatus AddNode(const std::vector<int>& inputs, const std::vector<int>& outputs,
                       const TfLiteRegistration* kernel) {
    return interpreter_.AddNodeWithParameters(inputs, outputs, nullptr, 0, nullptr, kernel);
  }

  ErrorCollector errors_;
  tflite::Interpreter interpreter_{&errors_};
};

TEST_F(ByHand, RunsAndFollowsAResize) {
  AddFloatTensors({1, 1});
  ASSERT_EQ(AddNode({0}, {1}, Register_NEG()), kTfLiteOk);
  EXPECT_THAT(interpreter_.execution_plan(), ElementsAre(0));
  EXPECT_EQ(interpreter_.Invoke(), kTfLiteError);
  EXPECT_THAT(errors_.Take(), HasSubstr("call AllocateTensors"));

  ASSERT_EQ(interpreter_.ResizeInputTensor(0, {2, 3}), kTfLiteOk);
  ASSERT_EQ(interpreter_.AllocateTensors(), kTfLiteOk);
  interpreter_.typed_tensor<float>(0)[5] = 7;
  ASSERT_EQ(interpreter_.Invoke(), kTfLiteOk);
  EXPECT_EQ(interpreter_.typed_output_tensor<float>(0)[5], -7);
  EXPECT_EQ(interpreter_.typed_tensor<int32_t>(1), nullptr);
  EXPECT_EQ(interpreter_.tensor(2), nullptr);
  EXPECT_EQ(interpreter_.node_and_registration(1), nullptr);
}

TEST_F(ByHand, RefusesBadEditsAndStaysUsable) {
  AddFloatTensors({1, 1});
  const char bytes[3] = {};
  EXPECT_EQ(interpreter_.SetInputs({2}), kTfLiteError);
  EXPECT_EQ(interpreter_.AddTensors(-1), kTfLiteError);
  EXPECT_EQ(AddNode({0}, {-1}, Register_NEG()), kTfLiteError);
  EXPECT_EQ(AddNode({0}, {1}, nullptr), kTfLiteError);
  EXPECT_EQ(interpreter_.SetTensorParametersReadOnly(1, kTfLiteFloat32, "", {1},
                                                     TfLiteQuantizationParams{1, 0}, bytes, 3),
            kTfLiteError);
  EXPECT_EQ(interpreter_.ResizeInputTensor(0, {-1}), kTfLiteError);
  EXPECT_EQ(interpreter_.ResizeInputTensor(0, {65536, 65536}), kTfLiteError);
  EXPECT_EQ(interpreter_.ResizeInputTensor(0, std::vector<int>(9, 1)), kTfLiteError);
  ASSERT_EQ(AddNode({0}, {1}, Register_NEG()), kTfLiteOk);
  EXPECT_EQ(interpreter_.AllocateTensors(), kTfLiteOk);
}

TEST_F(ByHand, AChainSharesTwoBlocks) {
  AddFloatTensors(std::vector<int>(20, 100));
  for (int index = 0; index < 19; ++index) AddNode({index}, {index + 1}, Register_NEG());
  ASSERT_EQ(interpreter_.AllocateTensors(), kTfLiteOk);
  std::set<void*> blocks;
  for (int index = 1; index < 20; ++index) blocks.insert(interpreter_.tensor(index)->data.data);
  EXPECT_EQ(blocks.size(), 2);
  EXPECT_EQ(blocks.count(interpreter_.tensor(0)->data.data), 0);
}

// Enough long-lived tensors that the planner also takes its path for very wide graphs.
TEST_F(ByHand, TensorsThatAreLiveTogetherNeverOverlap) {
  constexpr int kCount = 1000;
  std::mt19937 random(1);
  std::vector<int> sizes(kCount);
  for (int& size : sizes) size = static_cast<int>(random() % 500);
  AddFloatTensors(sizes);
  const TfLiteRegistration idle{};
  std::vector<int> last_use(kCount);
  for (int output = 1; output < kCount; ++output) {
    const std::vector<int> inputs = {static_cast<int>(random() % output),
                                     static_cast<int>(random() % output), output - 1};
    ASSERT_EQ(AddNode(inputs, {output}, &idle), kTfLiteOk);
    for (const int input : inputs) last_use[input] = output;
  }
  ASSERT_EQ(interpreter_.AllocateTensors(), kTfLiteOk);
  for (int early = 0; early < kCount; ++early) {
    const TfLiteTensor& a = *interpreter_.tensor(early);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(a.data.raw) % 64, 0);
    for (int late = early + 1; late <= last_use[early]; ++late) {
      const TfLiteTensor& b = *interpreter_.tensor(late);
      const bool apart = a.data.raw + a.bytes <= b.data.raw || b.data.raw + b.bytes <= a.data.raw;
      ASSERT_TRUE(apart || a.bytes == 0 || b.bytes == 0) << early << " and " << late;
    }
  }
}

TEST_F(ByHand, RefusesToPassTheMemoryLimit) {
  AddFloatTensors({1000, 1000});
  AddNode({0}, {1}, Register_NEG());
  interpreter_.SetMemoryLimit(6000);
  EXPECT_EQ(interpreter_.AllocateTensors(), kTfLiteError);
  EXPECT_THAT(errors_.Take(), HasSubstr("memory limit of 6000"));
  interpreter_.SetMemoryLimit(9000);
  EXPECT_EQ(interpreter_.AllocateTensors(), kTfLiteOk);
}

TEST_F(ByHand, UsesTheAppsMemory) {
  AddFloatTensors({4, 4});
  AddNode({0}, {1}, Register_NEG());
  alignas(64) float memory[32] = {};
  EXPECT_EQ(interpreter_.SetCustomAllocationForTensor(1, {memory + 1, 16}), kTfLiteError);
  ASSERT_EQ(interpreter_.SetCustomAllocationForTensor(1, {memory, 16}), kTfLiteOk);
  ASSERT_EQ(interpreter_.AllocateTensors(), kTfLiteOk);
  interpreter_.typed_tensor<float>(0)[3] = 2;
  ASSERT_EQ(interpreter_.Invoke(), kTfLiteOk);
  EXPECT_EQ(memory[3], -2);
  interpreter_.ResizeInputTensor(0, {5});
  EXPECT_EQ(interpreter_.AllocateTensors(), kTfLiteError);
  EXPECT_THAT(errors_.Take(), HasSubstr("custom allocation has 16"));
}

TEST_F(ByHand, AKernelMayAddTensorsWhileItHoldsPointers) {
  AddFloatTensors({1, 1});
  TfLiteRegistration kernel{};
  kernel.prepare = [](TfLiteContext* context, TfLiteNode*) {
    const TfLiteTensor* before = context->tensors;
    TF_LITE_ENSURE_STATUS(context->AddTensors(context, 16, nullptr));
    TF_LITE_ENSURE_EQ(context, context->tensors, before);
    return kTfLiteOk;
  };
  for (int node = 0; node < 20; ++node)
    AddNode({0}, node == 0 ? std::vector{1} : std::vector<int>(), &kernel);
  EXPECT_EQ(interpreter_.AllocateTensors(), kTfLiteOk);
}

TEST_F(ByHand, AKernelCannotGrowAStaticTensorOrReachThePlanDuringARun) {
  AddFloatTensors({1, 1});
  TfLiteRegistration kernel{};
  kernel.invoke = [](TfLiteContext* context, TfLiteNode*) {
    TfLiteIntArray* plan = nullptr;
    TF_LITE_ENSURE(context, context->GetExecutionPlan(context, &plan) == kTfLiteError);
    TfLiteIntArray* dims = TfLiteIntArrayCreate(1);
    dims->data[0] = 1000;
    return context->ResizeTensor(context, &context->tensors[1], dims);
  };
  AddNode({0}, {1}, &kernel);
  ASSERT_EQ(interpreter_.AllocateTensors(), kTfLiteOk);
  EXPECT_EQ(interpreter_.Invoke(), kTfLiteError);
  EXPECT_THAT(errors_.Take(), ::testing::AllOf(HasSubstr("only during a delegate's Prepare"),
                                               HasSubstr("tensor 1 is not dynamic")));
}

TEST(Interpreter, ShapesThatFollowFromShapesAreKnownBeforeTheRun) {
  ModelWriter writer;
  const int x = writer.Tensor({2, 3});
  const int shape = writer.Tensor({}, "type: INT32");
  const int reversed = writer.Tensor({}, "type: INT32");
  writer.Node("SHAPE", {x}, {shape}, Options("Shape", "out_type: INT32"));
  writer.Node("REVERSE_V2", {shape, writer.Ints({0})}, {reversed});
  const Loaded loaded(writer.EndSubgraph({x}, {writer.Op("RESHAPE", {x, reversed})}).Finish());
  ASSERT_EQ(loaded->ResizeInputTensor(x, {4, 5}), kTfLiteOk);
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  EXPECT_EQ(loaded->output_tensor(0)->allocation_type, kTfLiteArenaRw);
  EXPECT_EQ(loaded->output_tensor(0)->dims->data[0], 5);
}

TEST(Interpreter, ShapesThatFollowFromDataChangeFromRunToRun) {
  ModelWriter writer;
  const int size = writer.Tensor({1}, "type: INT32");
  const int filled = writer.Op("FILL", {size, writer.Constant<float>({}, {2})});
  const Loaded loaded(
      writer.EndSubgraph({size}, {writer.Op("NEG", {writer.Op("SQUARE", {filled})})}).Finish());
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  for (const int count : {3, 3, 1000, 0, 1}) {
    *loaded->typed_input_tensor<int32_t>(0) = count;
    ASSERT_EQ(loaded->Invoke(), kTfLiteOk);
    EXPECT_EQ(loaded.Outputs(), std::vector<float>(count, -4));
    EXPECT_EQ(loaded->tensor(filled)->data.raw, nullptr) << "it should be freed after its last use";
  }
}

TEST(Interpreter, ADynamicOutputCannotUseTheAppsMemory) {
  ModelWriter writer;
  const int size = writer.Tensor({1}, "type: INT32");
  const int filled = writer.Op("FILL", {size, writer.Constant<float>({}, {2})});
  Loaded loaded(writer.EndSubgraph({size}, {filled}).Finish());
  alignas(64) float memory[32] = {};
  ASSERT_EQ(loaded->SetCustomAllocationForTensor(filled, {memory, 16}), kTfLiteOk);
  EXPECT_EQ(loaded->AllocateTensors(), kTfLiteError);
  EXPECT_THAT(loaded.errors.Take(), HasSubstr("cannot use the app's memory"));
}

TEST(Interpreter, VariablesSurviveAReleaseButNotAReset) {
  ModelWriter writer;
  const int x = writer.Tensor({1, 1});
  const int one = writer.Constant<float>({1, 1}, {1});
  const int state = writer.Tensor({1, 1}, "is_variable: true");
  const int sum = writer.Op("RNN", {x, one, one, writer.Constant<float>({1}, {0}), state});
  const Loaded loaded(writer.EndSubgraph({x}, {sum}).Finish());
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  EXPECT_THAT(loaded.Run(), ElementsAre(-1));
  ASSERT_EQ(loaded->ReleaseNonPersistentMemory(), kTfLiteOk);
  EXPECT_EQ(loaded->input_tensor(0)->data.raw, nullptr);
  EXPECT_EQ(loaded->Invoke(), kTfLiteError);
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  EXPECT_THAT(loaded.Run(), ElementsAre(-2));
  ASSERT_EQ(loaded->ResetVariableTensors(), kTfLiteOk);
  EXPECT_THAT(loaded.Run(), ElementsAre(-1));
}

// Loops for as long as its input is true, with no node in either subgraph.
std::string EndlessLoop() {
  ModelWriter writer;
  const int flag = writer.Tensor({}, "type: BOOL");
  const int result = writer.Tensor({}, "type: BOOL");
  writer.Node("WHILE", {flag}, {result},
              Options("While", "cond_subgraph_index: 1, body_subgraph_index: 1"));
  writer.EndSubgraph({flag}, {result});
  const int same = writer.Tensor({}, "type: BOOL");
  return writer.EndSubgraph({same}, {same}).Finish();
}

TEST(Interpreter, AnotherThreadCanCancelOneRun) {
  const Loaded loaded(EndlessLoop());
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  *loaded->typed_input_tensor<bool>(0) = true;
  std::atomic<bool> stopped{false};
  std::thread canceller([&] {
    while (!stopped) loaded->Cancel();
  });
  EXPECT_EQ(loaded->Invoke(), kTfLiteCancelled);
  stopped = true;
  canceller.join();
  *loaded->typed_input_tensor<bool>(0) = false;
  EXPECT_EQ(loaded->Invoke(), kTfLiteOk);
}

TEST(Interpreter, ACancellationFunctionStopsALoop) {
  const Loaded loaded(EndlessLoop());
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  *loaded->typed_input_tensor<bool>(0) = true;
  int budget = 100;
  loaded->SetCancellationFunction(&budget,
                                  [](void* left) { return --*static_cast<int*>(left) == 0; });
  EXPECT_EQ(loaded->Invoke(), kTfLiteCancelled);
  EXPECT_EQ(budget, 0);
}

}  // namespace
}  // namespace gearbox::testing
