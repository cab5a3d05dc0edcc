// What WriteModel refuses, and what a comparison of outputs would not show. test_round_trip.py has
// the rest.

#include "runtime/writer/model_writer.h"

#include <cstring>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/views/int_array.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Tensor 3 is tensor 0 plus constant 1, and tensor 4 is that times constant 2.
std::string AddThenMultiply() {
  ModelWriter model;
  const int input = model.Tensor({1, 2}, "name: \"x\", shape_signature: [-1, 2]");
  const int addend = model.Constant<float>({2}, {1, 2});
  const int factor = model.Constant<float>({2}, {3, 4});
  const int output = model.Op("MUL", {model.Op("ADD", {input, addend}), factor});
  return model.EndSubgraph({input}, {output}).Finish();
}

class ModelWriterTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(host_->AllocateTensors(), kTfLiteOk); }

  const TfLiteContext& context() const { return *host_->subgraph_context(0); }

  NodeToWrite Node(int index) const {
    const auto* node = host_->node_and_registration(index);
    return {&node->first, &node->second};
  }

  absl::StatusOr<std::string> WriteBoth() const {
    return WriteModel(context(), {Node(0), Node(1)}, {0}, {4});
  }

  std::string Refusal(const std::vector<NodeToWrite>& nodes, const std::vector<int>& inputs,
                      const std::vector<int>& outputs) const {
    return std::string(WriteModel(context(), nodes, inputs, outputs).status().message());
  }

  Loaded host_{AddThenMultiply()};
};

TEST_F(ModelWriterTest, RefusesTensorsThatWouldHaveNoValueOrTwo) {
  EXPECT_THAT(Refusal({Node(1)}, {0}, {4}), HasSubstr("node 0 (MUL): tensor 3 '' is not an input"));
  EXPECT_THAT(Refusal({Node(1), Node(0)}, {0}, {4}), HasSubstr("tensor 3 '' is not an input"));
  EXPECT_THAT(Refusal({Node(0)}, {0}, {4}), HasSubstr("outputs: tensor 4 '' is not an input"));
  EXPECT_THAT(Refusal({Node(0)}, {0, 3}, {3}), HasSubstr("node 0 (ADD): it writes tensor 3"));
  EXPECT_THAT(Refusal({Node(0)}, {-1}, {3}), HasSubstr("inputs: tensor index -1 is out of range"));
  EXPECT_THAT(Refusal({Node(0)}, {0}, {99}), HasSubstr("outputs: tensor index 99 is out of range"));
}

TEST_F(ModelWriterTest, RefusesNodesThatAFileCannotHold) {
  TfLiteNode node = *Node(0).node;
  TfLiteRegistration registration = *Node(0).registration;
  const auto expect_refusal = [&](int code, void* options, const std::string& reason) {
    registration.builtin_code = code;
    node.builtin_data = options;
    EXPECT_FALSE(CanWrite(context(), {&node, &registration})) << reason;
    EXPECT_THAT(Refusal({{&node, &registration}}, {0}, {3}), HasSubstr(reason));
  };
  TfLiteAddParams sigmoid{kTfLiteActSigmoid};
  TfLiteReshapeParams long_shape{{}, 9};
  expect_refusal(kTfLiteBuiltinDelegate, nullptr, "it belongs to a delegate");
  expect_refusal(5000, nullptr, "its op is unknown");
  expect_refusal(kTfLiteBuiltinCustom, nullptr, "its custom op has no name");
  expect_refusal(kTfLiteBuiltinAdd, nullptr, "the host does not show its options");
  expect_refusal(kTfLiteBuiltinAdd, &sigmoid, "fused_activation_function has the unknown value 6");
  expect_refusal(kTfLiteBuiltinReshape, &long_shape, "a list in its options has 9 items");
  expect_refusal(kTfLiteBuiltinMaximum, &sigmoid, "options that Gearbox does not read");
}

TEST_F(ModelWriterTest, RefusesALaterKindOfQuantisation) {
  TfLiteQuantization& quantization = host_->tensor(1)->quantization;
  const int later = kTfLiteBlockwiseQuantizationV2 + 1;
  std::memcpy(&quantization.type, &later, sizeof(later));
  EXPECT_FALSE(CanWrite(context(), Node(0)));
  EXPECT_THAT(Refusal({Node(0)}, {0}, {3}), HasSubstr("tensor 1 '': its kind of quantisation, 5,"));
  quantization.type = kTfLiteNoQuantization;
}

TEST_F(ModelWriterTest, RefusesTwoGibibytesWithoutReadingThem) {
  host_->tensor(1)->bytes = host_->tensor(2)->bytes = size_t{1} << 30;
  const absl::Status status = WriteBoth().status();
  EXPECT_TRUE(absl::IsResourceExhausted(status));
  EXPECT_THAT(std::string(status.message()), HasSubstr("limit of 2 GiB"));
}

TEST_F(ModelWriterTest, DataThatTensorsShareIsWrittenOnce) {
  host_->tensor(2)->data = host_->tensor(1)->data;
  const Loaded copy(WriteBoth().value());
  const auto constant_of = [&copy](int node) {
    return copy->tensor(copy->node_and_registration(node)->first.inputs->data[1])->data.raw;
  };
  EXPECT_EQ(static_cast<void*>(constant_of(0)), static_cast<void*>(constant_of(1)));
}

TEST_F(ModelWriterTest, AConstantThatIsListedAsAnInputBecomesOne) {
  const Loaded copy(WriteModel(context(), {Node(0)}, {1, 0}, {3}).value());
  ASSERT_EQ(copy->AllocateTensors(), kTfLiteOk);
  EXPECT_EQ(copy->input_tensor(0)->allocation_type, kTfLiteArenaRw);
  EXPECT_STREQ(copy->GetInputName(1), "x");
}

TEST_F(ModelWriterTest, ShapesAndSignaturesFollowAResize) {
  ASSERT_EQ(host_->ResizeInputTensor(0, {5, 1}), kTfLiteOk);
  ASSERT_EQ(host_->AllocateTensors(), kTfLiteOk);
  const Loaded copy(WriteBoth().value());
  EXPECT_THAT(AsSpan(copy->input_tensor(0)->dims), ElementsAre(5, 1));
  EXPECT_THAT(AsSpan(copy->input_tensor(0)->dims_signature), ElementsAre(-1, 1));
  EXPECT_THAT(AsSpan(copy->output_tensor(0)->dims), ElementsAre(5, 2));
}

}  // namespace
}  // namespace gearbox::testing
