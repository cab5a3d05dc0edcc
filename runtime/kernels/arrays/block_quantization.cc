#include "runtime/kernels/arrays/block_quantization.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/status_macros.h"
#include "runtime/kernels/framework/checks.h"

namespace gearbox::kernels {

struct BlockQuantization::Grid {
  int scales;
  int zero_points;
  Shape block;
  // The axes that a table runs along, outermost first. It is empty if the table's own shape says.
  std::vector<int> order;
};

absl::StatusOr<BlockQuantization::Grid> BlockQuantization::GridOf(TensorView tensor) {
  const TfLiteQuantization& quantization = tensor.raw()->quantization;
  if (quantization.params == nullptr || quantization.type > kTfLiteBlockwiseQuantizationV2) {
    return Unsupported("its kind of quantisation is unknown");
  }
  const int rank = tensor.rank();
  if (rank == 0) return Invalid("a scalar cannot be quantised in blocks");
  if (quantization.type == kTfLiteBlockwiseQuantizationV2) {
    const auto& blocks = *static_cast<const TfLiteBlockwiseQuantizationV2*>(quantization.params);
    const absl::Span<const int> sizes = AsSpan(blocks.block_shape);
    if (static_cast<int>(sizes.size()) != rank ||
        *std::min_element(sizes.begin(), sizes.end()) < 1) {
      return Invalid("block_shape ", Shape(sizes), " must have a positive size for each axis of ",
                     tensor.shape());
    }
    return Grid{blocks.scale, blocks.zero_point, Shape(sizes), {}};
  }
  if (const TfLiteBlockwiseQuantization* blocks = tensor.blockwise()) {
    Grid grid = {blocks->scale, blocks->zero_point, Shape{blocks->blocksize}.Extended(rank),
                 std::vector<int>(rank)};
    std::iota(grid.order.begin(), grid.order.end(), 0);
    return grid;
  }
  const auto& axes = *static_cast<const TfLiteMultiAxisQuantization*>(quantization.params);
  Grid grid = {axes.scales, axes.zero_points, {}, {}};
  for (int axis = 0; axis < rank; ++axis) grid.block.Append(kMaxElements);
  for (const int axis : AsSpan(axes.quantized_dimensions)) {
    if (axis < 0 || axis >= rank || grid.block[axis] == 1) {
      return Invalid("quantized_dimensions has ", axis, ", which is repeated or not an axis of ",
                     tensor.shape());
    }
    grid.block[axis] = 1;
    grid.order.push_back(axis);
  }
  if (grid.order.empty()) return Invalid("quantized_dimensions is empty");
  if (axes.blocksize < 0) return Invalid("block size ", axes.blocksize, " is negative");
  if (axes.blocksize > 0) {
    if (grid.block.last() != 1) grid.order.push_back(rank - 1);
    grid.block[rank - 1] = axes.blocksize;
  }
  return grid;
}

absl::StatusOr<BlockQuantization::Table> BlockQuantization::FindTable(const Op& op, int index,
                                                                      const Grid& grid) const {
  if (index < 0 || static_cast<size_t>(index) >= op.context()->tensors_size) {
    return Invalid("tensor index ", index, " is out of range");
  }
  const TensorView values = op.tensor(index);
  if (!values.is_constant() || values.is_sparse()) return Unsupported("they are not constant");
  GEARBOX_RETURN_IF_ERROR(CheckType("their tensor", values, kFloatTypes | kIntegerTypes));
  Shape counts;
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    counts.Append((shape_[axis] + block_[axis] - 1) / block_[axis]);
  }
  Table table = {values.data<void>(), Converter::Cast(values.type(), kTfLiteFloat32)};
  int64_t stride = 1;
  for (auto axis = grid.order.rbegin(); axis != grid.order.rend(); ++axis) {
    table.strides[*axis] = stride;
    stride *= counts[*axis];
  }
  bool fits = grid.order.empty() ? values.rank() == counts.rank() : values.elements() == stride;
  for (int axis = counts.rank() - 1; fits && grid.order.empty() && axis >= 0; --axis) {
    fits = values.dim(axis) == 1 || values.dim(axis) == counts[axis];
    table.strides[axis] = values.dim(axis) == 1 ? 0 : stride;
    stride *= values.dim(axis);
  }
  if (fits) return table;
  return Invalid("their shape ", values.shape(), " does not fit ", counts, " blocks");
}

absl::StatusOr<BlockQuantization> BlockQuantization::Of(const Op& op, TensorView tensor) {
  if (tensor.is_sparse()) return Unsupported("a sparse tensor cannot be quantised in blocks");
  GEARBOX_ASSIGN_OR_RETURN(const Grid grid, GridOf(tensor));
  BlockQuantization blocks;
  blocks.shape_ = tensor.shape();
  blocks.block_ = grid.block;
  absl::StatusOr<Table> table = blocks.FindTable(op, grid.scales, grid);
  if (!table.ok()) return At("its scales", table.status());
  blocks.scales_ = *table;
  if (grid.zero_points == kTfLiteOptionalTensor) return blocks;
  table = blocks.FindTable(op, grid.zero_points, grid);
  if (!table.ok()) return At("its zero points", table.status());
  blocks.zero_points_ = *table;
  return blocks;
}

float BlockQuantization::Table::At(int64_t index) const {
  float value = 0;
  if (data != nullptr) reader.Run(data, index, &value, 0, 1);
  return value;
}

void BlockQuantization::Apply(int64_t first, int64_t count, float* values) const {
  const int last = shape_.rank() - 1;
  // Each turn takes what is asked for of one row.
  while (count > 0) {
    int64_t scale_index = 0;
    int64_t zero_index = 0;
    int64_t rest = first;
    for (int axis = last; axis >= 0; rest /= shape_[axis--]) {
      const int64_t block = rest % shape_[axis] / block_[axis];
      scale_index += block * scales_.strides[axis];
      zero_index += block * zero_points_.strides[axis];
    }
    const int64_t column = first % shape_[last];
    const int64_t length = std::min(count, shape_[last] - column);
    for (int64_t i = 0, end = block_[last] - column % block_[last]; i < length;
         end += block_[last]) {
      const float scale = scales_.At(scale_index);
      const float zero_point = zero_points_.At(zero_index);
      for (end = std::min(end, length); i < end; ++i) values[i] = (values[i] - zero_point) * scale;
      scale_index += scales_.strides[last];
      zero_index += zero_points_.strides[last];
    }
    first += length;
    values += length;
    count -= length;
  }
}

}  // namespace gearbox::kernels
