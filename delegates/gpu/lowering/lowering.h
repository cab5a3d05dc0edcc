// From the model's nodes to steps on the device. The same code answers "can it take this node?", by
// lowering it alone.

#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/types/span.h"
#include "delegates/gpu/lowering/builder.h"
#include "delegates/graph/graph.h"

namespace gearbox::gpu {

// Failure, with its reason, is left in the builder.
void LowerNode(const graph::Node& node, Builder& builder);

// It may assume graph::CheckOperands, the main type that its row states, and that the main operand
// (but for a concatenation) and the outputs are not empty. It may not assume that shapes agree:
// LiteRT checks nodes only after a delegate has chosen among them.
using Lowering = void(const graph::Node& node, Builder& builder);

struct Row {
  TfLiteBuiltinOperator code;
  Lowering* lower;
  TypeSet types;  // Of the operand that holds the data.
  // The function in functions.cl of an elementwise op, or the name of a custom one.
  const char* name = "";
};

// One for each op that the GPU can take.
absl::Span<const Row> Rows();
// Null if there is none.
const Row* RowOf(const graph::Node& node);

// elementwise.cc
Lowering LowerUnary, LowerClamp, LowerLeakyRelu, LowerGelu, LowerBinary, LowerComparison, LowerAddN,
    LowerSelect, LowerQuantize, LowerCast;
// movement.cc
Lowering LowerReshape, LowerTranspose, LowerPad, LowerSlice, LowerStridedSlice, LowerSplit,
    LowerTile, LowerReverse;
// joining.cc
Lowering LowerConcatenation, LowerUpdateSlice, LowerGather, LowerGatherNd;
// reductions.cc
Lowering LowerReduce, LowerArgExtreme, LowerSoftmax, LowerL2Normalization;
// images.cc
Lowering LowerPool, LowerResizeBilinear, LowerResizeNearest, LowerDepthToSpace, LowerSpaceToDepth,
    LowerSpaceToBatch, LowerBatchToSpace;
// products.cc
Lowering LowerConv, LowerDepthwiseConv, LowerTransposeConv, LowerTransposeConvWithBias,
    LowerFullyConnected, LowerBatchMatMul;

// fused.cc. Returns false, and adds nothing, if the node is better computed by its parts.
bool LowerFused(const graph::Node& node, Builder& builder);

// ---- What lowerings build on ----

// An axis of an output, which reads along the input's axis `source`.
struct AxisMap {
  int source;
  int64_t size;
  // The input's position for each of the output's. One outside the input gives the fill.
  std::function<int64_t(int64_t)> position = [](int64_t at) { return at; };
};

AxisMap StridedMap(int source, int64_t size, int64_t first, int64_t step = 1);
// Each of the input's axes, as it is.
std::vector<AxisMap> IdentityMaps(const Shape& shape);
Tensor Remap(Builder& builder, const Tensor& input, const std::vector<AxisMap>& maps,
             float fill = 0);
Tensor Transpose(Builder& builder, const Tensor& input, const std::vector<int>& order);

// As work_group.cl numbers them.
enum class Reduction { kTotal, kProduct, kLargest, kSmallest };

// Reduces values less `zero_point` to float32, over the axes whose bits are set, which keep size 1.
Tensor Reduce(Builder& builder, const Tensor& input, uint32_t axes, Reduction reduction,
              float zero_point = 0);

}  // namespace gearbox::gpu
