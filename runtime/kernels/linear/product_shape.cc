#include "runtime/kernels/linear/product_shape.h"

#include "base/status_macros.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/linear/small_code.h"

namespace gearbox::kernels {
namespace {

// The axes before the last two.
Shape BatchAxes(TensorView tensor) {
  return Shape(AsSpan(tensor.raw()->dims).first(tensor.rank() - 2));
}

// Which matrix of an operand with batch axes `own` is broadcast to matrix `index` of `all`.
int64_t BroadcastIndex(const Shape& all, const Shape& own, int64_t index) {
  int64_t result = 0;
  int64_t stride = 1;
  for (int back = 1; back <= own.rank(); ++back) {
    const int64_t size = all[all.rank() - back];
    if (own[own.rank() - back] != 1) {
      result += index % size * stride;
      stride *= size;
    }
    index /= size;
  }
  return result;
}

}  // namespace

// The weights are [units, depth], and the input is any tensor made of rows of that depth.
GEARBOX_SMALL_CODE absl::StatusOr<ProductShape> ProductShape::OfFullyConnected(const Op& op) {
  GEARBOX_RETURN_IF_ERROR(CheckRank("the weight tensor", op.input(1), 2));
  const int64_t units = op.input(1).dim(0);
  const int64_t depth = op.input(1).dim(1);
  const bool keep_dims = op.options<TfLiteFullyConnectedParams>().keep_num_dims;
  Shape shape = op.input(0).shape();
  const bool rows_are_innermost = shape.rank() > 0 && shape.last() == depth;
  if (!rows_are_innermost && (keep_dims || depth == 0 || shape.elements() % depth != 0)) {
    return Invalid("the input has shape ", shape, ", but the weights need rows of ", depth);
  }
  const int64_t rows =
      rows_are_innermost ? shape.Product(0, shape.rank() - 1) : shape.elements() / depth;
  if (!keep_dims) shape = {rows, 0};
  shape[shape.rank() - 1] = units;
  return ProductShape{rows, depth, units, false, true, shape};
}

GEARBOX_SMALL_CODE absl::StatusOr<ProductShape> ProductShape::OfBatchMatMul(const Op& op) {
  const TensorView lhs = op.input(0);
  const TensorView rhs = op.input(1);
  GEARBOX_RETURN_IF_ERROR(CheckRank("the left operand", lhs, 2, kMaxRank));
  GEARBOX_RETURN_IF_ERROR(CheckRank("the right operand", rhs, 2, kMaxRank));
  const auto& params = op.options<TfLiteBatchMatMulParams>();
  ProductShape shape = {lhs.dim(lhs.rank() - (params.adj_x ? 1 : 2)),
                        lhs.dim(lhs.rank() - (params.adj_x ? 2 : 1)),
                        rhs.dim(rhs.rank() - (params.adj_y ? 2 : 1)), params.adj_x, params.adj_y};
  if (rhs.dim(rhs.rank() - (params.adj_y ? 1 : 2)) != shape.depth) {
    return Invalid("matrices of shapes ", lhs.shape(), " and ", rhs.shape(),
                   " cannot be multiplied with these options");
  }
  shape.left_batches = BatchAxes(lhs);
  shape.right_batches = BatchAxes(rhs);
  GEARBOX_ASSIGN_OR_RETURN(shape.batches, BroadcastShapes(shape.left_batches, shape.right_batches));
  shape.output = shape.batches;
  shape.output.Append(shape.rows);
  shape.output.Append(shape.columns);
  if (shape.right_batches.elements() == 1 && !params.adj_x) {
    // All rows meet the same matrix.
    shape.rows *= shape.batches.elements();
    shape.batches = shape.left_batches = shape.right_batches = {};
  }
  return shape;
}

int64_t ProductShape::LeftMatrix(int64_t batch) const {
  return BroadcastIndex(batches, left_batches, batch);
}

int64_t ProductShape::RightMatrix(int64_t batch) const {
  return BroadcastIndex(batches, right_batches, batch);
}

}  // namespace gearbox::kernels
