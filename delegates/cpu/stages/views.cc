#include "delegates/cpu/stages/views.h"

#include <algorithm>
#include <vector>

#include "delegates/graph/op_requirements.h"
#include "delegates/graph/slices.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::cpu {
namespace {

using graph::StridedView;

std::vector<int64_t> IntegersOf(graph::Value value) {
  return value.Integers().value_or(std::vector<int64_t>());
}

// For SPLIT, SPLIT_V and UNPACK.
bool TakePiece(const graph::Node& node, int position, const Shape& shape, StridedView& view) {
  const bool unpacks = node.code() == kTfLiteBuiltinUnpack;
  const std::vector<int64_t> axes =
      unpacks ? std::vector<int64_t>{node.options<TfLiteUnpackParams>().axis}
              : IntegersOf(node.input(node.code() == kTfLiteBuiltinSplit ? 0 : 2));
  if (axes.size() != 1 || axes[0] < -shape.rank() || axes[0] >= shape.rank()) return false;
  const auto axis = static_cast<int>(axes[0] < 0 ? axes[0] + shape.rank() : axes[0]);
  const auto size_of = [&](int piece) {
    return node.output(piece).elements() / (shape.elements() / shape[axis]);
  };
  std::vector<int64_t> begin(shape.rank());
  begin[axis] = position * size_of(0);
  for (int piece = 1; piece < position && node.code() == kTfLiteBuiltinSplitV; ++piece)
    begin[axis] += size_of(piece) - size_of(0);
  Shape box = shape;
  box[axis] = size_of(position);
  return view.Slice(shape, begin, box);
}

bool MoveBlocks(const graph::Node& node, const Shape& shape, StridedView& view) {
  if (shape.rank() != 4) return false;
  const bool to_space = node.code() == kTfLiteBuiltinDepthToSpace;
  const int64_t side = to_space ? node.options<TfLiteDepthToSpaceParams>().block_size
                                : node.options<TfLiteSpaceToDepthParams>().block_size;
  if (side < 1 || side > shape.elements()) return false;
  const Shape split =
      to_space ? Shape{shape[0] * shape[1], shape[2], side, shape[3] / side}
               : Shape{shape[0] * shape[1] / side, side, shape[2] / side, side * shape[3]};
  return view.Transpose(split, {0, 2, 1, 3});
}

// For sequences, with no padding or cropping. This is how TensorFlow dilates a 1-D convolution.
bool MoveBatches(const graph::Node& node, const Shape& shape, StridedView& view) {
  const std::vector<int64_t> block = IntegersOf(node.input(1));
  if (shape.rank() != 3 || block.size() != 1 || block[0] < 1 ||
      IntegersOf(node.input(2)) != std::vector<int64_t>(2)) {
    return false;
  }
  const int64_t step = block[0];
  return node.code() == kTfLiteBuiltinSpaceToBatchNd
             ? view.Transpose({shape[0] * shape[1] / step, step, shape[2]}, {1, 0, 2})
             : view.Transpose({step, shape[0] / step * shape[1], shape[2]}, {1, 0, 2});
}

bool Tile(const Shape& shape, const Shape& to, StridedView& view) {
  if (shape.rank() != to.rank()) return false;
  Shape from;
  Shape repeated;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    for (const auto& [size, count] :
         {std::pair{int64_t{1}, to[axis] / shape[axis]}, {shape[axis], shape[axis]}}) {
      if (count == 1) continue;
      if (from.rank() == kMaxRank) return false;
      from.Append(size);
      repeated.Append(count);
    }
  }
  return view.Repeat(from, repeated);
}

bool Apply(const graph::Node& node, int position, const Shape& shape, StridedView& view) {
  switch (node.code()) {
    case kTfLiteBuiltinSlice:
    case kTfLiteBuiltinTranspose:
    case kTfLiteBuiltinBroadcastTo:
      return view.Apply(node);
    case kTfLiteBuiltinStridedSlice: {
      const auto box = graph::BoxOfStridedSlice(node);
      return box.ok() && view.Slice(shape, box->begin, box->size);
    }
    case kTfLiteBuiltinSplit:
    case kTfLiteBuiltinSplitV:
    case kTfLiteBuiltinUnpack:
      return TakePiece(node, position, shape, view);
    case kTfLiteBuiltinDepthToSpace:
    case kTfLiteBuiltinSpaceToDepth:
      return MoveBlocks(node, shape, view);
    case kTfLiteBuiltinSpaceToBatchNd:
    case kTfLiteBuiltinBatchToSpaceNd:
      return MoveBatches(node, shape, view);
    case kTfLiteBuiltinTile:
      return Tile(shape, node.output().shape(), view);
    default:
      return OnlyReshapes(node);
  }
}

}  // namespace

bool OnlyReshapes(const graph::Node& node) {
  return node.code() == kTfLiteBuiltinReshape || node.code() == kTfLiteBuiltinSqueeze ||
         node.code() == kTfLiteBuiltinExpandDims;
}

std::optional<StridedView> ViewOf(const graph::Node& node, int position) {
  const graph::Value input = graph::MainOperand(node);
  const graph::Value output = node.output(position);
  if (!input.present() || !output.present()) return {};
  const int bits = BitsPerElement(output.type());
  if (bits == 0 || bits % 8 != 0 || input.type() != output.type() || output.elements() == 0 ||
      input.elements() == 0) {
    return {};
  }
  StridedView view(input.elements());
  if (!Apply(node, position, input.shape(), view)) return {};
  int64_t elements = 1;
  for (const StridedView::Loop loop : view.loops()) elements *= loop.count;
  if (elements != output.elements()) return {};
  return view;
}

}  // namespace gearbox::cpu
