// STABLEHLO_GATHER and STABLEHLO_SCATTER, which move windows out of an operand and into it.
//
// The loops over one window are planned once for each shape, with contiguous axes merged, so a
// window of whole rows is one copy. No index is an error. Gather moves a window until it lies
// inside the operand, and scatter leaves out the part that lies outside.

#include <algorithm>
#include <functional>

#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/stablehlo/combiner.h"
#include "runtime/kernels/stablehlo/index_map.h"

namespace gearbox::kernels {
namespace {

using Position = IndexMap::Position;

LoopNest LoopsOver(const Shape& window, const Position& from, const Position& to) {
  LoopNest loops;
  for (int axis = 0; axis < window.rank(); ++axis) {
    loops.AddInner(window[axis], {from[axis], to[axis]});
  }
  return loops;
}

class WindowKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {1}));
    return RequireOutputType(op, op.input(0).type());
  }

 protected:
  absl::Status MapIndices(const Op& op, const DimensionNumbers& numbers) {
    operand_ = op.input(0).shape();
    operand_strides_ = StridedLayout::Dense(operand_).strides;
    GEARBOX_ASSIGN_OR_RETURN(map_, IndexMap::Make(numbers, operand_, op.input(1).shape()));
    return absl::OkStatus();
  }

  IndexMap map_;
  Shape operand_;
  Position operand_strides_{};
  Shape window_;
  LoopNest window_loops_;
};

class Gather final : public WindowKernel {
  absl::Status Prepare(Op& op) override {
    const auto& o = op.options<TfLiteStablehloGatherParams>();
    const DimensionNumbers numbers = {
        {"offset_dims", o.offset_dims, o.num_offset_dims},
        {"collapsed_slice_dims", o.collapsed_slice_dims, o.num_collapsed_slice_dims},
        {"start_index_map", o.start_index_map, o.num_start_index_map},
        o.index_vector_dim};
    GEARBOX_RETURN_IF_ERROR(MapIndices(op, numbers));
    window_ = Shape(AxisList("slice_sizes", o.slice_sizes, o.num_slice_sizes).axes);
    if (!std::equal(window_.begin(), window_.end(), operand_.begin(), operand_.end(),
                    [](int64_t size, int64_t limit) { return size >= 0 && size <= limit; })) {
      return Invalid("slice_sizes ", window_, " do not fit in shape ", operand_);
    }
    const Shape result = map_.ShapeOfAll(window_);
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(result));
    for (const int64_t axis : numbers.collapsed_axes.axes) {
      if (window_[static_cast<int>(axis)] != 1 && result.elements() > 0) {
        return Invalid("axis ", axis, " of slice_sizes ", window_, " is collapsed, but is not 1");
      }
    }
    map_.LayOut(result);
    window_loops_ = LoopsOver(window_, operand_strides_, map_.window_strides());
    return absl::OkStatus();
  }

  absl::Status Invoke(Op& op) override {
    ElementReader operand;
    ElementWriter result;
    GEARBOX_RETURN_IF_ERROR(operand.Open(op.input(0)));
    GEARBOX_RETURN_IF_ERROR(result.Open(op.output()));
    if (op.output().elements() == 0) return result.Close();
    Combiner copier(Combiner::Function::kReplace, op.output().type());
    map_.ForEachWindow(op.input(1), [&](const Position& start, int64_t to) {
      int64_t from = 0;
      for (const int axis : map_.start_axes()) {
        from += std::clamp<int64_t>(start[axis], 0, operand_[axis] - window_[axis]) *
                operand_strides_[axis];
      }
      // Only a region can fail.
      copier
          .Run(window_loops_, operand.data() + from * copier.width(),
               result.data() + to * copier.width())
          .IgnoreError();
    });
    return result.Close();
  }
};

class Scatter final : public WindowKernel {
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(RequireType("the tensor of updates", op.input(2), op.input(0).type()));
    return WindowKernel::CheckTypes(op);
  }

  absl::Status Prepare(Op& op) override {
    const auto& o = op.options<TfLiteStablehloScatterParams>();
    GEARBOX_RETURN_IF_ERROR(MapIndices(
        op, {{"update_window_dims", o.update_window_dims, o.num_update_window_dims},
             {"inserted_window_dims", o.inserted_window_dims, o.num_inserted_window_dims},
             {"scatter_dims_to_operand_dims", o.scatter_dims_to_operand_dims,
              o.num_scatter_dims_to_operand_dims},
             o.index_vector_dim}));
    const absl::StatusOr<Shape> window = map_.ShapeOfOne(op.input(2).shape());
    if (!window.ok()) return At("the updates", window.status());
    window_ = *window;
    if (operand_.elements() > 0 &&
        !std::equal(window_.begin(), window_.end(), operand_.begin(), std::less_equal<>())) {
      return Invalid("a window of updates has shape ", window_, ", which does not fit in ",
                     operand_);
    }
    map_.LayOut(op.input(2).shape());
    window_loops_ = LoopsOver(window_, map_.window_strides(), operand_strides_);
    GEARBOX_ASSIGN_OR_RETURN(
        combiner_, Combiner::OfRegion(op, o.update_computation_subgraph_index, op.output().type()));
    return op.SetOutputShape(operand_);
  }

  absl::Status Invoke(Op& op) override {
    char* result = op.output().data<char>();
    if (result != op.input(0).data<char>()) {
      std::copy_n(op.input(0).data<char>(), operand_.elements() * combiner_.width(), result);
    }
    if (op.input(2).elements() == 0) return absl::OkStatus();
    const char* updates = op.input(2).data<char>();
    absl::Status status;
    map_.ForEachWindow(op.input(1), [&](const Position& start, int64_t from) {
      if (status.ok()) status = Place(start, updates + from * combiner_.width(), result);
    });
    return status;
  }

  absl::Status Place(const Position& start, const char* updates, char* result) {
    Shape inside = window_;
    bool is_whole = true;
    for (const int axis : map_.start_axes()) {
      const int64_t first = std::max<int64_t>(start[axis], 0);
      inside[axis] = std::min(start[axis] + window_[axis], operand_[axis]) - first;
      if (inside[axis] <= 0) return absl::OkStatus();
      is_whole = is_whole && inside[axis] == window_[axis];
      updates += (first - start[axis]) * map_.window_strides()[axis] * combiner_.width();
      result += first * operand_strides_[axis] * combiner_.width();
    }
    if (is_whole) return combiner_.Run(window_loops_, updates, result);
    return combiner_.Run(LoopsOver(inside, map_.window_strides(), operand_strides_), updates,
                         result);
  }

  Combiner combiner_;
};

constexpr Signature kIndexed = Signature().With(Signature::kOptions);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(STABLEHLO_GATHER, kIndexed.Inputs(2).Types(kMovableTypes), Gather)
GEARBOX_KERNEL(STABLEHLO_SCATTER, kIndexed.Inputs(3).Types(kPlainTypes), Scatter)
