// What each op needs before any back end may read its operands and options.

#pragma once

#include "absl/status/status.h"
#include "delegates/graph/graph.h"

namespace gearbox::graph {

// Succeeds if the node has the inputs, outputs and options that its op needs. Fails for an op that
// no back end knows. It checks neither types nor shapes.
absl::Status CheckOperands(const Node& node);
// Its two halves: that the node has the operands and options of its op, and that the int32 bias of
// a complete node leaves room for its sums.
absl::Status CheckCompleteness(const Node& node);
bool BiasMayOverflow(const Node& node);
// For a product of 8-bit numbers that has a bias: the most that it can add to that.
int64_t LargestSum(const Node& node);

// The input that holds the data, and whose type is said to be the op's.
Value MainOperand(const Node& node);
// Of any kind of convolution, or of a fully connected op. It may be omitted.
inline Value BiasOf(const Node& node) {
  return node.input(node.code() == kTfLiteBuiltinTransposeConv ? 3 : 2);
}

// Whether all the zero points of quantised weights are 0.
bool IsSymmetric(TensorView filter);

// A matrix product or a convolution whose two operands and result are float16.
bool IsHalfProduct(const Node& node);

}  // namespace gearbox::graph
