// The rules of delegation in docs/runtime.md.

#include <tuple>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/kernels/register.h"
#include "tests/support/model_writer.h"
#include "tests/support/toy_delegate.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Fault = ToyDelegate::Fault;

// Tensor 0 is the input. Node n is an ADD, a NEG or a SUB by its letter, and writes tensor n + 1.
std::string Chain(const std::string& letters) {
  ModelWriter writer;
  int last = writer.Tensor({3});
  for (const char letter : letters) {
    last = letter == 'N' ? writer.Op("NEG", {last})
                         : writer.Op(letter == 'A' ? "ADD" : "SUB", {last, 0});
  }
  return writer.EndSubgraph({0}, {last}).Finish();
}

std::vector<float> Undelegated(const std::string& model, const std::vector<int>& shape = {3}) {
  const Loaded loaded(model);
  loaded->ResizeInputTensor(0, shape);
  EXPECT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  return loaded.Run();
}

bool IsMutable(const Loaded& loaded) { return loaded->AddTensors(0) == kTfLiteOk; }

void ExpectOriginalPlanRuns(const Loaded& loaded, size_t nodes) {
  EXPECT_FALSE(loaded->HasDelegates());
  EXPECT_EQ(loaded->nodes_size(), nodes);
  EXPECT_EQ(loaded->execution_plan().size(), nodes);
  EXPECT_EQ(loaded.Run(), Undelegated(loaded.bytes));
}

class TwoDelegates : public ::testing::TestWithParam<std::tuple<int64_t, int64_t>> {
 protected:
  bool AnyStatic() const {
    return std::get<0>(GetParam()) == kStatic || std::get<1>(GetParam()) == kStatic;
  }

  void ApplyBoth() {
    ASSERT_EQ(loaded_->ModifyGraphWithDelegate(first_.get()), kTfLiteOk);
    ASSERT_EQ(loaded_->ModifyGraphWithDelegate(second_.get()), kTfLiteOk);
    ASSERT_EQ(loaded_->AllocateTensors(), kTfLiteOk);
  }

  ToyDelegate first_{std::get<0>(GetParam()), {0, 1}};
  // By original index: once the first is applied, node 3 is at position 2 of the plan.
  ToyDelegate second_{std::get<1>(GetParam()), {3}};
  Loaded loaded_{Chain("AANS")};
};

INSTANTIATE_TEST_SUITE_P(StaticOrDynamic, TwoDelegates,
                         ::testing::Combine(::testing::Values(kStatic, kDynamic),
                                            ::testing::Values(kStatic, kDynamic)));

TEST_P(TwoDelegates, ShareTheGraph) {
  ApplyBoth();
  EXPECT_THAT(loaded_->execution_plan(), ElementsAre(4, 2, 5));
  const auto& [node, registration] = *loaded_->node_and_registration(4);
  EXPECT_EQ(node.delegate, first_.get());
  EXPECT_EQ(registration.builtin_code, 51);
  EXPECT_EQ(static_cast<TfLiteDelegateParams*>(node.builtin_data)->nodes_to_replace->size, 2);
  EXPECT_EQ(loaded_->tensor(2)->delegate, first_.get());
  EXPECT_EQ(loaded_->tensor(1)->data.raw, nullptr) << "it lies inside a partition";
  EXPECT_EQ(loaded_.Run(), Undelegated(loaded_.bytes));
  EXPECT_EQ(first_.kernel_invokes + second_.kernel_invokes, 2);
  EXPECT_EQ(IsMutable(loaded_), !AnyStatic());
}

TEST_P(TwoDelegates, ApplyingOneAgainChangesNothing) {
  ApplyBoth();
  ASSERT_EQ(loaded_->ModifyGraphWithDelegate(first_.get()), kTfLiteOk);
  EXPECT_THAT(loaded_->execution_plan(), ElementsAre(4, 2, 5));
  EXPECT_EQ(loaded_.Run(), Undelegated(loaded_.bytes));
}

TEST_P(TwoDelegates, AFailureWhileApplyingRemovesBoth) {
  for (const Fault fault : {Fault::kPrepare, Fault::kKernelInit, Fault::kKernelPrepare}) {
    ASSERT_EQ(loaded_->ModifyGraphWithDelegate(first_.get()), kTfLiteOk);
    ASSERT_EQ(loaded_->AllocateTensors(), kTfLiteOk);
    second_.fault = fault;
    EXPECT_EQ(loaded_->ModifyGraphWithDelegate(second_.get()), kTfLiteDelegateError);
    EXPECT_THAT(loaded_.errors.Take(), HasSubstr("all delegates were removed"));
    EXPECT_EQ(first_.live_kernels + second_.live_kernels, 0);
    ExpectOriginalPlanRuns(loaded_, 4);
  }
}

TEST_P(TwoDelegates, AFailedRunCanBeRepeatedWithoutThem) {
  ApplyBoth();
  second_.fault = Fault::kInvoke;
  EXPECT_EQ(loaded_->Invoke(), kTfLiteError);
  EXPECT_THAT(loaded_.errors.Take(), HasSubstr("node 5 (Toy): planted fault in invoke"));
  ASSERT_EQ(loaded_->RemoveAllDelegates(), kTfLiteOk);
  ExpectOriginalPlanRuns(loaded_, 4);
  EXPECT_TRUE(IsMutable(loaded_));
}

TEST_P(TwoDelegates, FallbackAnswersFromTheSameInputs) {
  ApplyBoth();
  loaded_.FillInputs(0);
  EXPECT_EQ(loaded_->InvokeWithCPUFallback(), kTfLiteOk);
  second_.fault = Fault::kInvoke;
  EXPECT_EQ(loaded_->InvokeWithCPUFallback(), kTfLiteDelegateError);
  EXPECT_EQ(loaded_.Outputs(), Undelegated(loaded_.bytes));
  EXPECT_EQ(loaded_->InvokeWithCPUFallback(), kTfLiteOk);
}

TEST_P(TwoDelegates, ResizingUndoesThemOnlyIfOneIsStatic) {
  ApplyBoth();
  ASSERT_EQ(loaded_->ResizeInputTensor(0, {3}), kTfLiteOk);
  EXPECT_EQ(loaded_.Run(), Undelegated(loaded_.bytes)) << "the same shape needs no allocation";

  ASSERT_EQ(loaded_->ResizeInputTensor(0, {2, 4}), kTfLiteOk);
  EXPECT_EQ(loaded_->execution_plan().size(), AnyStatic() ? 4 : 3);
  EXPECT_EQ(loaded_->Invoke(), kTfLiteError);
  ASSERT_EQ(loaded_->AllocateTensors(), kTfLiteOk);
  EXPECT_THAT(loaded_->execution_plan(), ElementsAre(4, 2, 5));
  EXPECT_EQ(first_.times_applied, AnyStatic() ? 2 : 1);
  EXPECT_EQ(loaded_.Run(), Undelegated(loaded_.bytes, {2, 4}));
}

TEST_P(TwoDelegates, ApplyingOneAfterAResizeBringsTheOtherBack) {
  ASSERT_EQ(loaded_->ModifyGraphWithDelegate(first_.get()), kTfLiteOk);
  ASSERT_EQ(loaded_->ResizeInputTensor(0, {5}), kTfLiteOk);
  ASSERT_EQ(loaded_->ModifyGraphWithDelegate(second_.get()), kTfLiteOk);
  EXPECT_THAT(loaded_->execution_plan(), ElementsAre(4, 2, 5));
  if (!AnyStatic()) {
    ASSERT_EQ(loaded_->AllocateTensors(), kTfLiteOk);
  }
  EXPECT_EQ(loaded_.Run(), Undelegated(loaded_.bytes, {5}));
}

TEST_P(TwoDelegates, StayThroughAReleaseOfMemory) {
  ApplyBoth();
  ASSERT_EQ(loaded_->ReleaseNonPersistentMemory(), kTfLiteOk);
  EXPECT_EQ(loaded_->Invoke(), kTfLiteError);
  ASSERT_EQ(loaded_->AllocateTensors(), kTfLiteOk);
  EXPECT_EQ(loaded_.Run(), Undelegated(loaded_.bytes));
  EXPECT_EQ(first_.times_applied, 1);
}

TEST(Delegation, AStaticDelegateDoesNotFitDynamicTensors) {
  ToyDelegate dynamic(kDynamic, {0});
  dynamic.fault = Fault::kMakesOutputsDynamic;
  ToyDelegate fixed(kStatic, {2});
  Loaded loaded(Chain("ANS"));
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(dynamic.get()), kTfLiteOk);
  EXPECT_EQ(loaded->ModifyGraphWithDelegate(fixed.get()), kTfLiteApplicationError);
  EXPECT_THAT(loaded.errors.Take(), HasSubstr("tensor 1 is dynamic"));
  EXPECT_EQ(fixed.times_applied, 0);
  EXPECT_EQ(loaded.Run(), Undelegated(loaded.bytes));
  EXPECT_EQ(dynamic.kernel_invokes, 1);
}

TEST(Delegation, MakingATensorDynamicAfterAStaticDelegateRemovesAll) {
  for (const int static_node : {0, 2}) {
    ToyDelegate fixed(kStatic, {static_node});
    ToyDelegate dynamic(kDynamic, {2 - static_node});
    dynamic.fault = Fault::kMakesOutputsDynamic;
    const Loaded loaded(Chain("ANS"));
    ASSERT_EQ(loaded->ModifyGraphWithDelegate(fixed.get()), kTfLiteOk);
    EXPECT_EQ(loaded->ModifyGraphWithDelegate(dynamic.get()), kTfLiteApplicationError);
    ExpectOriginalPlanRuns(loaded, 3);
    EXPECT_EQ(loaded->ModifyGraphWithDelegate(fixed.get()), kTfLiteOk) << "nothing stays dynamic";
  }
}

TEST(Delegation, ADynamicDelegatePreparesNothingOnAnUnallocatedGraph) {
  ToyDelegate delegate(kDynamic | kPropagated);
  delegate.fault = Fault::kKernelPrepare;
  Loaded loaded(Chain("AN"));
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  EXPECT_EQ(delegate.kernel_prepares, 0);
  EXPECT_EQ(loaded->output_tensor(0)->dims->size, 0);
  EXPECT_EQ(loaded->AllocateTensors(), kTfLiteError);
  EXPECT_THAT(loaded.errors.Take(), HasSubstr("planted fault in prepare"));
}

TEST(Delegation, ADynamicDelegateLeavesAGraphInvokableWithItsInputs) {
  ToyDelegate delegate(kDynamic);
  const Loaded loaded(Chain("AN"));
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  loaded.FillInputs(0);
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  ASSERT_EQ(loaded->Invoke(), kTfLiteOk);
  EXPECT_EQ(loaded.Outputs(), Undelegated(loaded.bytes));
}

TEST(Delegation, ShapesArePropagatedOnlyOnRequest) {
  for (const int64_t flags : {kDynamic, kDynamic | kPropagated, kStatic, kStatic | kPropagated}) {
    ToyDelegate delegate(flags);
    const Loaded loaded(Chain("NAS"));
    ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
    ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
    ASSERT_EQ(loaded->ResizeInputTensor(0, {7}), kTfLiteOk);
    ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
    EXPECT_THAT(delegate.output_dims_seen, ElementsAre(flags == kDynamic ? 3 : 7)) << flags;
    EXPECT_EQ(delegate.times_applied, (flags & kDynamic) != 0 ? 1 : 2);
  }
}

TEST(Delegation, AFailureToReapplyRemovesAll) {
  ToyDelegate delegate(kStatic);
  const Loaded loaded(Chain("AN"));
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  ASSERT_EQ(loaded->ResizeInputTensor(0, {4}), kTfLiteOk);
  delegate.fault = Fault::kPrepare;
  EXPECT_EQ(loaded->AllocateTensors(), kTfLiteDelegateError);
  EXPECT_FALSE(loaded->HasDelegates());
  EXPECT_EQ(loaded.Run(), Undelegated(loaded.bytes, {4}));
}

TEST(Delegation, ADelegateMayDeclineSmallPartitions) {
  ToyDelegate delegate(kStatic);
  delegate.min_partition_size = 2;
  const Loaded loaded(Chain("ANASNA"));
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  EXPECT_THAT(loaded->execution_plan(), ElementsAre(0, 1, 6, 4, 5));
  EXPECT_EQ(loaded.Run(), Undelegated(loaded.bytes));
}

TEST(Delegation, IndependentNodesAreReorderedIntoOnePartition) {
  ModelWriter writer;
  const int x = writer.Tensor({3});
  const int sum = writer.Op("ADD", {x, x});
  const int negated = writer.Op("NEG", {x});
  ToyDelegate delegate(kStatic);
  const Loaded loaded(writer.EndSubgraph({x}, {writer.Op("SUB", {sum, negated})}).Finish());
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  EXPECT_THAT(loaded->execution_plan(), ElementsAre(1, 3));
  EXPECT_EQ(loaded.Run(), Undelegated(loaded.bytes));
}

// Adds its input to a resource variable, reads it back, and returns that less the input.
std::string Accumulator() {
  ModelWriter writer;
  const int x = writer.Tensor({3});
  const int handle = writer.Tensor({}, "type: RESOURCE");
  const int before = writer.Tensor({3});
  const int after = writer.Tensor({3});
  writer.Node("CALL_ONCE", {}, {}, Options("CallOnce", "init_subgraph_index: 1"));
  writer.Node("VAR_HANDLE", {}, {handle});
  writer.Node("READ_VARIABLE", {handle}, {before});
  writer.Node("ASSIGN_VARIABLE", {handle, writer.Op("ADD", {before, x})}, {});
  writer.Node("READ_VARIABLE", {handle}, {after});
  writer.EndSubgraph({x}, {writer.Op("SUB", {after, x})});
  const int same = writer.Tensor({}, "type: RESOURCE");
  writer.Node("VAR_HANDLE", {}, {same});
  writer.Node("ASSIGN_VARIABLE", {same, writer.Constant<float>({3}, {10, 20, 30})}, {});
  return writer.EndSubgraph({}, {}).Finish();
}

TEST(Delegation, SideEffectsKeepTheirOrder) {
  ToyDelegate delegate(kDynamic);
  const Loaded loaded(Accumulator());
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  EXPECT_THAT(loaded.Run(), ElementsAre(10, 20, 30));
  EXPECT_THAT(loaded.Run(), ElementsAre(9, 20.25, 31.5));
}

TEST(Delegation, FallbackUndoesWhatTheFailedRunDidToVariables) {
  ToyDelegate delegate(kDynamic, {6});
  const Loaded loaded(Accumulator());
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  EXPECT_THAT(loaded.Run(), ElementsAre(10, 20, 30));
  delegate.fault = Fault::kInvoke;
  EXPECT_EQ(loaded->InvokeWithCPUFallback(), kTfLiteDelegateError);
  EXPECT_THAT(loaded.Outputs(), ElementsAre(9, 20.25, 31.5));
}

TEST(Delegation, BufferHandlesAreCopiedInBothDirections) {
  ToyDelegate delegate(kStatic);
  Loaded loaded(Chain("ANA"));
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  // The app's input, a delegate's result for the CPU, the CPU's for the delegate, and the output.
  for (int index = 0; index < 4; ++index) {
    ASSERT_EQ(loaded->SetBufferHandle(index, 10 + index, delegate.get()), kTfLiteOk);
  }
  loaded.FillInputs(0);
  ASSERT_EQ(loaded->CopyTensorToBufferHandle(0), kTfLiteOk);
  ASSERT_EQ(loaded->Invoke(), kTfLiteOk);
  EXPECT_EQ(loaded.Outputs(), Undelegated(loaded.bytes));

  loaded->SetAllowBufferHandleOutput(true);
  delegate.buffers[10] = {1, 2, 3};
  ASSERT_EQ(loaded->Invoke(), kTfLiteOk);
  EXPECT_TRUE(loaded->output_tensor(0)->data_is_stale);
  ASSERT_EQ(loaded->EnsureTensorDataIsReadable(3), kTfLiteOk);
  EXPECT_THAT(loaded.Outputs(), ElementsAre(-1, -2, -3));

  ToyDelegate other(kStatic);
  EXPECT_EQ(loaded->SetBufferHandle(3, 1, other.get()), kTfLiteError);
  ASSERT_EQ(loaded->SetBufferHandle(3, 20, delegate.get()), kTfLiteOk);
  EXPECT_EQ(delegate.buffers.count(13), 0);
  loaded.interpreter.reset();
  EXPECT_TRUE(delegate.buffers.empty());
}

TEST(Delegation, UndoingRestoresInputsThatADelegateRewired) {
  ModelWriter writer;
  const int x = writer.Tensor({3});
  const int halves = writer.Constant<uint16_t>({3}, {0x3C00, 0x4000, 0x4200}, "type: FLOAT16");
  const int sum = writer.Op("ADD", {x, writer.Op("DEQUANTIZE", {halves})});
  ToyDelegate delegate(kDynamic | kPropagated);
  delegate.rewires = true;
  const Loaded loaded(writer.EndSubgraph({x}, {sum}).Finish());
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  EXPECT_EQ(loaded->node_and_registration(1)->first.inputs->data[1], halves);
  EXPECT_EQ(loaded->AllocateTensors(), kTfLiteOk) << "shapes propagate through the original wiring";
  ASSERT_EQ(loaded->RemoveAllDelegates(), kTfLiteOk);
  EXPECT_THAT(loaded.Run(), ElementsAre(0, 2.25, 4.5));
}

// Doubles its first input, in one of two subgraphs by its second.
std::string Branches() {
  ModelWriter writer;
  const int x = writer.Tensor({3});
  const int choice = writer.Tensor({}, "type: BOOL");
  writer.EndSubgraph({x, choice},
                     {writer.Op("IF", {choice, x},
                                Options("If", "then_subgraph_index: 1, else_subgraph_index: 2"))});
  for (const char* name : {"name: 'then'", "name: 'VALIDATION:else'"}) {
    const int argument = writer.Tensor({3});
    writer.EndSubgraph({argument}, {writer.Op("ADD", {argument, argument})}, name);
  }
  return writer.Finish();
}

TEST(Delegation, AFailureToPrepareInsideABranchIsNotPutOff) {
  ToyDelegate delegate(kDynamic);
  delegate.fault = Fault::kKernelPrepare;
  Loaded loaded(Branches());
  ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
  EXPECT_EQ(loaded->AllocateTensors(), kTfLiteError);
  EXPECT_THAT(loaded.errors.Take(), HasSubstr("subgraph 1: node 1 (Toy): planted fault"));
}

TEST(Delegation, ReachesIntoControlFlowButNotValidationSubgraphs) {
  for (const int64_t flags : {kStatic, kDynamic}) {
    ToyDelegate delegate(flags);
    const Loaded loaded(Branches());
    ASSERT_EQ(loaded->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
    ASSERT_EQ(loaded->ResizeInputTensor(0, {2}), kTfLiteOk);
    ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
    for (const bool branch : {true, false}) {
      *loaded->typed_input_tensor<bool>(1) = branch;
      EXPECT_THAT(loaded.Run(), ElementsAre(-2, 0.5));
    }
    EXPECT_EQ(delegate.kernel_invokes, 1);
    delegate.fault = Fault::kInvoke;
    *loaded->typed_input_tensor<bool>(1) = true;
    EXPECT_EQ(loaded->InvokeWithCPUFallback(), kTfLiteDelegateError);
    EXPECT_THAT(loaded.Outputs(), ElementsAre(-2, 0.5));
  }
}

class ResolverWithDefault : public tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates {
 public:
  explicit ResolverWithDefault(ToyDelegate& delegate) {
    delegate_creators_.emplace_back([&delegate](TfLiteContext*) {
      return tflite::TfLiteDelegatePtr(delegate.get(), [](TfLiteDelegate*) {});
    });
  }
};

TEST(DefaultDelegate, IsAppliedOnceAtTheFirstAllocationUnlessNothingIsLeft) {
  ToyDelegate lazy(kDynamic);
  ToyDelegate own(kStatic);
  const ResolverWithDefault resolver(lazy);
  const Loaded taken(Chain("AS"), &resolver);
  ASSERT_EQ(taken->ModifyGraphWithDelegate(own.get()), kTfLiteOk);
  ASSERT_EQ(taken->AllocateTensors(), kTfLiteOk);
  const Loaded bare(Chain("AS"), &resolver);
  EXPECT_EQ(lazy.times_applied, 0);
  ASSERT_EQ(bare->AllocateTensors(), kTfLiteOk);
  ASSERT_EQ(bare->AllocateTensors(), kTfLiteOk);
  EXPECT_EQ(lazy.times_applied, 1);
  EXPECT_TRUE(bare->IsFullyDelegated());
}

TEST(DefaultDelegate, ThatFailsInsideABranchIsLeftOut) {
  ToyDelegate lazy(kDynamic);
  lazy.fault = Fault::kKernelPrepare;
  const ResolverWithDefault resolver(lazy);
  const Loaded loaded(Branches(), &resolver);
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  *loaded->typed_input_tensor<bool>(1) = true;
  EXPECT_THAT(loaded.Run(), ElementsAre(-2, 0.5, 3));
}

TEST(DefaultDelegate, ThatFailsIsLeftOutWhileTheAppsOwnStays) {
  for (const Fault fault : {Fault::kPrepare, Fault::kKernelPrepare}) {
    ToyDelegate lazy(kDynamic);
    lazy.fault = fault;
    ToyDelegate own(kDynamic, {0});
    const ResolverWithDefault resolver(lazy);
    Loaded loaded(Chain("AS"), &resolver);
    ASSERT_EQ(loaded->ModifyGraphWithDelegate(own.get()), kTfLiteOk);
    ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
    EXPECT_THAT(loaded.errors.Take(), HasSubstr("continuing without the default delegate"));
    EXPECT_EQ(loaded.Run(), Undelegated(loaded.bytes));
    EXPECT_EQ(own.kernel_invokes, 1);
  }
}

}  // namespace
}  // namespace gearbox::testing
