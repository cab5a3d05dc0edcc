// LiteRT's C API, called as its apps and bindings call it. tests/install/litert_check.py has what
// needs the installed library.

#include "tensorflow/lite/c/c_api.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "tensorflow/lite/c/c_api_experimental.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"
#include "tensorflow/lite/string_util.h"
#include "tests/litert_api/c_api_fixture.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Tensors and shapes.

TEST_F(CApi, DescribesTensorsBeforeItAllocates) {
  ASSERT_TRUE(Create(OneOp("ADD")));
  TfLiteTensor* const early = input();
  EXPECT_STREQ(TfLiteTensorName(early), "x");
  EXPECT_EQ(TfLiteTensorType(early), kTfLiteFloat32);
  EXPECT_EQ(TfLiteTensorDim(early, 0), 2);
  EXPECT_EQ(TfLiteTensorByteSize(early), 8);
  EXPECT_EQ(Write(early, {1, 2}), kTfLiteError);
  EXPECT_EQ(GearboxInterpreterRecord(interpreter), nullptr);

  EXPECT_THAT(Run({1, 2, 3}), ElementsAre(2, 4, 6));
  EXPECT_EQ(input(), early);
  EXPECT_EQ(TfLiteInterpreterGetTensor(interpreter, 1), output());
  EXPECT_EQ(TfLiteInterpreterOutputTensorIndices(interpreter)[0], 1);
  EXPECT_EQ(Candidate(), "xnnpack");
  EXPECT_THAT(Run(Floats(5000, 1)), Floats(5000, 2));
  EXPECT_THAT(errors, IsEmpty());
}

TEST_F(CApi, AModelsOwnShapesNeedNotWork) {
  ModelWriter writer;
  const int x = writer.Tensor({2});
  const int y = writer.Op("ADD", {x, writer.Constant<float>({3}, {10, 20, 30})});
  TfLiteDelegate* xnnpack = TfLiteXNNPackDelegateCreate(nullptr);
  TfLiteInterpreterOptionsAddDelegate(options, xnnpack);
  ASSERT_TRUE(Create(writer.EndSubgraph({x}, {y}).Finish()));
  EXPECT_THAT(errors, IsEmpty());
  EXPECT_THAT(Read(TfLiteInterpreterGetTensor(interpreter, 1)), ElementsAre(10, 20, 30));
  EXPECT_EQ(Write(TfLiteInterpreterGetTensor(interpreter, 1), {0, 0, 0}), kTfLiteError);

  EXPECT_THAT(Run({1, 2, 3}), ElementsAre(11, 22, 33));
  EXPECT_THAT(Run({1, 2, 3, 4}), IsEmpty());
  EXPECT_THAT(errors, HasSubstr("ADD"));
  EXPECT_EQ(Invoke(), kTfLiteError);
  EXPECT_THAT(Run({1}), ElementsAre(11, 21, 31));
  TfLiteXNNPackDelegateDelete(xnnpack);
}

TEST_F(CApi, DoesNotRunWithoutAllocating) {
  ASSERT_TRUE(Create(OneOp("ADD")));
  EXPECT_EQ(Invoke(), kTfLiteError);
  EXPECT_THAT(errors, HasSubstr("call AllocateTensors"));
  ASSERT_THAT(Run({1, 2}), ElementsAre(2, 4));
  ASSERT_EQ(Resize(2), kTfLiteOk);
  EXPECT_EQ(Invoke(), kTfLiteOk);
  ASSERT_EQ(Resize(3), kTfLiteOk);
  EXPECT_EQ(Write(input(), {1, 2, 3}), kTfLiteError);
  EXPECT_EQ(Invoke(), kTfLiteError);
}

TEST_F(CApi, AnOutputFollowsADynamicShape) {
  ModelWriter writer;
  const int x = writer.Tensor({4}), y = writer.Tensor({1});
  writer.Node("UNIQUE", {x}, {y, writer.Tensor({4}, "type: INT32")},
              Options("Unique", "idx_out_type: INT32"));
  ASSERT_TRUE(Create(writer.EndSubgraph({x}, {y, x, y}).Finish()));
  EXPECT_THAT(Run({7, 7, 7, 7}), ElementsAre(7));
  EXPECT_THAT(Run({1, 2, 1, 3}), ElementsAre(1, 2, 3));
  EXPECT_EQ(TfLiteTensorDim(output(), 0), 3);
  EXPECT_THAT(Read(TfLiteInterpreterGetOutputTensor(interpreter, 1)), ElementsAre(1, 2, 1, 3));
  EXPECT_THAT(Read(TfLiteInterpreterGetOutputTensor(interpreter, 2)), ElementsAre(1, 2, 3));
}

TEST_F(CApi, TakesAndGivesStrings) {
  ModelWriter writer;
  const int x = writer.Tensor({1}, "type: STRING"), y = writer.Tensor({1}, "type: STRING");
  writer.Node("GATHER", {x, writer.Ints({1, 0})}, {y}, Options("Gather", "axis: 0"));
  ASSERT_TRUE(Create(writer.EndSubgraph({x}, {y}).Finish()));
  ASSERT_EQ(Allocate(), kTfLiteOk);
  EXPECT_EQ(Invoke(), kTfLiteError);

  tflite::DynamicBuffer strings;
  strings.AddString("one", 3);
  strings.AddString("three", 5);
  strings.WriteToTensorAsVector(input());
  ASSERT_EQ(Invoke(), kTfLiteOk) << errors;
  const auto first = [this] {
    const tflite::StringRef text = tflite::GetString(output(), 0);
    return std::string(text.str, text.len);
  };
  EXPECT_EQ(first(), "three");

  const int32_t encoded[] = {2, 16, 17, 20, 0x64636261};
  ASSERT_EQ(TfLiteTensorCopyFromBuffer(input(), encoded, sizeof encoded), kTfLiteOk);
  ASSERT_EQ(Invoke(), kTfLiteOk);
  EXPECT_EQ(first(), "bcd");
}

TEST_F(CApi, UsesTheAppsMemory) {
  ASSERT_TRUE(Create(OneOp("ADD")));
  float in[2] = {1, 2}, out[3] = {};
  const TfLiteCustomAllocation allocation = {out, sizeof out};
  ASSERT_EQ(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 1, &allocation, 0),
            kTfLiteOk);
  ASSERT_EQ(Allocate(), kTfLiteOk);
  input()->data.f = in;
  ASSERT_EQ(Invoke(), kTfLiteOk);
  EXPECT_THAT(out, ElementsAre(2, 4, 0));
  EXPECT_THAT(Run({3, 4, 5}), ElementsAre(6, 8, 10));
  EXPECT_THAT(out, ElementsAre(6, 8, 10));
  EXPECT_THAT(in, ElementsAre(1, 2));

  EXPECT_THAT(Run({1, 2, 3, 4}), IsEmpty());
  EXPECT_THAT(errors, HasSubstr("needs 16 bytes, but the app's memory has 12"));
  EXPECT_EQ(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 9, &allocation, 0),
            kTfLiteError);
}

TEST_F(CApi, KeepsStateUntilItIsReset) {
  ModelWriter writer;
  const int x = writer.Tensor({1, 1}), one = writer.Constant<float>({1, 1}, {1});
  const int state = writer.Tensor({1, 1}, "is_variable: true");
  const int y = writer.Op("RNN", {x, one, one, writer.Constant<float>({1}, {0}), state},
                          Options("RNN", "fused_activation_function: NONE"));
  ASSERT_TRUE(Create(writer.EndSubgraph({x}, {y}).Finish()));
  const auto add = [this](float value) {
    EXPECT_EQ(Allocate(), kTfLiteOk);
    EXPECT_EQ(Write(input(), {value}), kTfLiteOk);
    EXPECT_EQ(Invoke(), kTfLiteOk);
    return Read(output())[0];
  };
  EXPECT_EQ(add(1), 1);
  EXPECT_EQ(add(2), 3);
  EXPECT_EQ(TfLiteInterpreterResetVariableTensors(interpreter), kTfLiteOk);
  EXPECT_EQ(add(5), 5);
  EXPECT_EQ(TfLiteInterpreterGetVariableTensorCount(interpreter), 1);
}

TEST_F(CApi, RunsSignaturesByName) {
  ModelWriter writer;
  for (const char* op : {"ADD", "MUL"}) {
    const int x = writer.Tensor({1});
    writer.EndSubgraph({x}, {writer.Op(op, {x, x})});
  }
  const std::string names = "inputs: [{name: 'x'}], outputs: [{name: 'y', tensor_index: 1}]";
  ASSERT_TRUE(
      Create(writer.Finish("version: 3, signature_defs: [{signature_key: 'double', " + names +
                           "}, {signature_key: 'square', subgraph_index: 1, " + names + "}]")));
  ASSERT_EQ(TfLiteInterpreterGetSignatureCount(interpreter), 2);
  EXPECT_STREQ(TfLiteInterpreterGetSignatureKey(interpreter, 1), "square");
  EXPECT_EQ(TfLiteInterpreterGetSignatureRunner(interpreter, "cube"), nullptr);
  EXPECT_THAT(errors, HasSubstr("no signature 'cube'"));

  const auto run = [this](const char* key, const Floats& values) {
    TfLiteSignatureRunner* signature = TfLiteInterpreterGetSignatureRunner(interpreter, key);
    const int size = static_cast<int>(values.size());
    EXPECT_STREQ(TfLiteSignatureRunnerGetInputName(signature, 0), "x");
    EXPECT_EQ(TfLiteSignatureRunnerResizeInputTensor(signature, "x", &size, 1), kTfLiteOk);
    EXPECT_EQ(TfLiteSignatureRunnerAllocateTensors(signature), kTfLiteOk);
    EXPECT_EQ(Write(TfLiteSignatureRunnerGetInputTensor(signature, "x"), values), kTfLiteOk);
    EXPECT_EQ(TfLiteSignatureRunnerInvoke(signature), kTfLiteOk);
    const Floats result = Read(TfLiteSignatureRunnerGetOutputTensor(signature, "y"));
    TfLiteSignatureRunnerDelete(signature);
    return result;
  };
  EXPECT_THAT(run("square", {3, 4}), ElementsAre(9, 16));
  EXPECT_THAT(run(nullptr, {3, 4, 5}), ElementsAre(6, 8, 10));
  EXPECT_THAT(Read(output()), ElementsAre(6, 8, 10));
  EXPECT_THAT(run("square", {5}), ElementsAre(25));
}

TEST_F(CApi, RefusesBadArguments) {
  EXPECT_EQ(TfLiteModelCreateWithErrorReporter("100% junk", 9, Append, &errors), nullptr);
  EXPECT_EQ(TfLiteModelCreateFromFileWithErrorReporter("no %s file", Append, &errors), nullptr);
  EXPECT_THAT(errors, HasSubstr("no %s file"));
  EXPECT_EQ(TfLiteInterpreterCreate(nullptr, options), nullptr);
  EXPECT_EQ(Invoke(), kTfLiteError);
  EXPECT_EQ(input(), nullptr);

  ASSERT_TRUE(Create(OneOp("ADD")));
  const int size = 1;
  EXPECT_EQ(TfLiteInterpreterGetInputTensor(interpreter, -1), nullptr);
  EXPECT_EQ(TfLiteInterpreterGetOutputTensor(interpreter, 1), nullptr);
  EXPECT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 1, &size, 1), kTfLiteError);
  EXPECT_THAT(errors, HasSubstr("there is no input 1"));
  EXPECT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 0, &size, -1), kTfLiteError);
  EXPECT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 0, &size, 1 << 30), kTfLiteError);
  EXPECT_EQ(Resize(-2), kTfLiteError);
  EXPECT_EQ(TfLiteTensorDim(input(), 1), -1);
  EXPECT_THAT(Run({1}), ElementsAre(2));
  EXPECT_EQ(Write(input(), {1, 2}), kTfLiteError);
}

// Kernels.

TEST_F(CApi, AnOpWithoutAKernelFailsAllocation) {
  ASSERT_TRUE(Create(OneOp("Mine", 1)));
  EXPECT_EQ(Allocate(), kTfLiteUnresolvedOps);
  EXPECT_THAT(errors, HasSubstr("Mine"));
}

TEST_F(CApi, ARegistrationsLaterMembersMayBeUnset) {
  TfLiteRegistration kernel;
  std::memset(&kernel, 0xAB, sizeof kernel);
  kernel.init = nullptr;
  kernel.free = nullptr;
  kernel.prepare = PrepareLikeInput;
  kernel.invoke = Fill<7>;
  TfLiteInterpreterOptionsAddCustomOp(options, "Mine", &kernel, 1, INT32_MAX);
  ASSERT_TRUE(Create(OneOp("Mine", 1)));
  EXPECT_THAT(Run({0, 0, 0}), ElementsAre(7, 7, 7));

  TfLiteInterpreterOptionsAddBuiltinOp(options, kTfLiteBuiltinAdd, &kernel, 1, 1);
  ASSERT_TRUE(Create(OneOp("ADD"), TfLiteInterpreterCreateWithSelectedOps));
  EXPECT_THAT(Run({1}), ElementsAre(7));
}

TEST_F(CApi, AsksTheAppForKernels) {
  static constexpr TfLiteRegistration_V1 kKernel = {nullptr, nullptr, PrepareLikeInput, Fill<8>};
  std::string asked;
  const auto find = [](void* log, const char* name, int version) {
    static_cast<std::string*>(log)->append(name).append(std::to_string(version));
    return &kKernel;
  };
  TfLiteInterpreterOptionsSetOpResolverV1(options, nullptr, find, &asked);
  ASSERT_TRUE(Create(OneOp("Mine", 1)));
  EXPECT_EQ(asked, "Mine1");
  EXPECT_THAT(Run({0}), ElementsAre(8));
}

TEST_F(CApi, RunsAnOpaqueOperator) {
  int live = 0;
  TfLiteOperator* op = TfLiteOperatorCreate(kTfLiteBuiltinCustom, "Mine", 1, &live);
  TfLiteOperatorSetInitWithData(op, [](void* count, TfLiteOpaqueContext*, const char*, size_t) {
    ++*static_cast<int*>(count);
    return static_cast<void*>(new float(100));
  });
  TfLiteOperatorSetFreeWithData(op, [](void* count, TfLiteOpaqueContext*, void* own) {
    --*static_cast<int*>(count);
    delete static_cast<float*>(own);
  });
  TfLiteOperatorSetPrepare(op, [](TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
    return TfLiteOpaqueContextResizeTensor(context, TfLiteOpaqueNodeGetOutput(context, node, 0),
                                           TfLiteIntArrayCreate(0));
  });
  TfLiteOperatorSetInvoke(op, [](TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
    return TfLiteOpaqueTensorCopyFromBuffer(TfLiteOpaqueNodeGetOutput(context, node, 0),
                                            TfLiteOpaqueNodeGetUserData(node), sizeof(float));
  });
  TfLiteInterpreterOptionsAddOperator(options, op);
  ASSERT_TRUE(Create(OneOp("Mine", 1)));
  EXPECT_THAT(Run({0}), ElementsAre(100));
  EXPECT_EQ(live, 1);
  TfLiteInterpreterDelete(std::exchange(interpreter, nullptr));
  EXPECT_EQ(live, 0);
  TfLiteOperatorDelete(op);
}

TEST_F(CApi, CancelsTheRunInProgress) {
  static const TfLiteInterpreter* to_cancel = nullptr;
  const auto cancel = [](TfLiteContext* context, TfLiteNode* node) {
    std::thread(TfLiteInterpreterCancel, std::exchange(to_cancel, nullptr)).join();
    return Fill<1>(context, node);
  };
  const TfLiteRegistration kernel = {nullptr, nullptr, PrepareLikeInput, cancel};
  TfLiteInterpreterOptionsAddCustomOp(options, "Cancel", &kernel, 1, 1);
  ModelWriter writer;
  const int x = writer.Tensor({1});
  writer.EndSubgraph({x}, {writer.Op("NEG", {writer.Op("Cancel", {x})})});
  ASSERT_TRUE(Create(writer.Finish()));
  EXPECT_EQ(TfLiteInterpreterCancel(interpreter), kTfLiteError);

  TfLiteInterpreterOptionsEnableCancellation(options, true);
  ASSERT_TRUE(Create(writer.Finish()));
  EXPECT_EQ(TfLiteInterpreterCancel(interpreter), kTfLiteOk);
  EXPECT_THAT(Run({0}), ElementsAre(-1));
  to_cancel = interpreter;
  EXPECT_EQ(Invoke(), kTfLiteCancelled);
  EXPECT_THAT(Run({0}), ElementsAre(-1));
}

}  // namespace
}  // namespace gearbox::testing
