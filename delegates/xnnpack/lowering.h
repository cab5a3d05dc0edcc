// From the model's nodes to XNNPACK's. The same code answers "can it take this node?", by a dry
// run.

#pragma once

#include "delegates/graph/graph.h"
#include "delegates/xnnpack/subgraph_builder.h"

namespace gearbox::xnnpack {

// Failure, with its reason, is left in the builder.
void LowerNode(const graph::Node& node, SubgraphBuilder& builder);

// It may assume that the node has passed graph::CheckOperands, and has the main type that its row
// states, and shapes that the host's own kernel accepted.
using Lowering = void(const graph::Node& node, SubgraphBuilder& builder);

struct Row {
  TfLiteBuiltinOperator code;
  Lowering* lower;
  TypeSet types;  // Of the operand that holds the data.
  const char* custom_name = "";
};

// One for each op that XNNPACK can take.
absl::Span<const Row> Rows();

// lower_elementwise.cc
Lowering LowerUnary, LowerClamp, LowerLeakyRelu, LowerGelu, LowerConvert, LowerBinary, LowerAddN;
// lower_movement.cc
Lowering LowerReshape, LowerTranspose, LowerPad, LowerSlice, LowerStridedSlice, LowerSplit,
    LowerUnpack, LowerConcatenation, LowerPack, LowerDepthToSpace, LowerSpaceToDepth,
    LowerSpaceToBatch, LowerBatchToSpace;
// lower_reductions.cc
Lowering LowerPool, LowerReduce, LowerSoftmax, LowerResizeBilinear;
// lower_convolutions.cc
Lowering LowerConv, LowerDepthwiseConv, LowerTransposeConv, LowerTransposeConvWithBias;
// lower_products.cc
Lowering LowerFullyConnected, LowerBatchMatMul;

}  // namespace gearbox::xnnpack
