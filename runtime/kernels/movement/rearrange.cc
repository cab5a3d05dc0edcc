// Ops that reorder or repeat a tensor along its own axes.
//
// Each is a strided copy: a transposition permutes the strides, a reversal negates one, and a
// repetition has a stride of 0. REVERSE_SEQUENCE has its lengths in data, so it makes one copy for
// each sequence during the run.

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/movement/copy_kernel.h"

namespace gearbox::kernels {
namespace {

using Values = std::vector<int64_t>;

// The second input says how to rearrange the first.
struct RearrangingKernel : CopyKernel {
  RearrangingKernel() : CopyKernel({1}) {}
};

// Resolves `count` axes, of which none may be listed twice.
absl::StatusOr<Values> ReadDistinctAxes(TensorView tensor, int64_t count, int rank) {
  GEARBOX_ASSIGN_OR_RETURN(Values axes, ReadValues("the list of axes", tensor, count));
  std::array<bool, kMaxRank> listed{};
  for (int64_t& axis : axes) {
    GEARBOX_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, rank));
    if (listed[axis]) return Invalid("axis ", axis, " is listed twice");
    listed[axis] = true;
  }
  return axes;
}

class TransposeKernel : public RearrangingKernel {
  absl::Status Plan(Op& op) override {
    const Shape input = op.input(0).shape();
    GEARBOX_ASSIGN_OR_RETURN(const Values order,
                             ReadDistinctAxes(op.input(1), input.rank(), input.rank()));
    Shape shape;
    for (const int64_t axis : order) shape.Append(input[static_cast<int>(axis)]);
    AddCopy(StridedCopy::Transpose({input.begin(), order.size()}, order));
    return SetShape(op, shape);
  }
};

class ReverseKernel : public RearrangingKernel {
  absl::Status PrepareUnplanned(Op& op) override { return op.SetOutputShape(op.input(0).shape()); }

  absl::Status Plan(Op& op) override {
    const Shape shape = op.input(0).shape();
    GEARBOX_ASSIGN_OR_RETURN(const Values axes,
                             ReadDistinctAxes(op.input(1), op.input(1).elements(), shape.rank()));
    StridedLayout view = StridedLayout::Dense(shape);
    for (const int64_t listed : axes) {
      const auto axis = static_cast<int>(listed);
      view.Select(axis, shape[axis] - 1, -1);
    }
    return CopyView(op, shape, view);
  }
};

// Reverses the start of each sequence in a batch.
class ReverseSequenceKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {1}));
    return RequireOutputType(op, op.input(0).type());
  }

  absl::Status Prepare(Op& op) override {
    const auto& options = op.options<TfLiteReverseSequenceParams>();
    const Shape shape = op.input(0).shape();
    GEARBOX_ASSIGN_OR_RETURN(batch_axis_, ResolveAxis(options.batch_dim, shape.rank()));
    GEARBOX_ASSIGN_OR_RETURN(sequence_axis_, ResolveAxis(options.seq_dim, shape.rank()));
    if (batch_axis_ == sequence_axis_) return Invalid("batch_dim and seq_dim are the same");
    GEARBOX_RETURN_IF_ERROR(CheckShape("the list of lengths", op.input(1), {shape[batch_axis_]}));
    return op.SetOutputShape(shape);
  }

  absl::Status Invoke(Op& op) override {
    const Shape shape = op.input(0).shape();
    GEARBOX_RETURN_IF_ERROR(
        At("the lengths", CheckIndices(op.input(1), shape[sequence_axis_] + 1)));
    const IndexReader lengths(op.input(1));
    const int width = ElementWidth(op.output().type());
    const void* input = op.input(0).data<void>();
    void* output = op.output().data<void>();
    StridedCopy::Contiguous(shape.elements()).Run(input, output, width);
    Shape extent = shape;
    extent[batch_axis_] = 1;
    for (int64_t batch = 0; batch < shape[batch_axis_]; ++batch) {
      extent[sequence_axis_] = lengths[batch];
      StridedLayout to = StridedLayout::Dense(shape);
      to.Select(batch_axis_, batch);
      StridedLayout from = to;
      from.Select(sequence_axis_, lengths[batch] - 1, -1);
      StridedCopy(extent, from, to).Run(input, output, width);
    }
    return absl::OkStatus();
  }

 private:
  int batch_axis_ = 0;
  int sequence_axis_ = 0;
};

class TileKernel : public RearrangingKernel {
  absl::Status Plan(Op& op) override {
    const Shape input = op.input(0).shape();
    GEARBOX_ASSIGN_OR_RETURN(const Values multiples,
                             ReadValues("the list of multiples", op.input(1), input.rank()));
    Shape shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (multiples[axis] < 0) return Invalid("the multiple ", multiples[axis], " is negative");
      shape.Append(input[axis] * multiples[axis]);
    }
    GEARBOX_RETURN_IF_ERROR(SetShape(op, shape));
    if (shape.elements() == 0) {
      AddCopy(StridedCopy::Contiguous(0));
      return absl::OkStatus();
    }
    const StridedLayout from = StridedLayout::Dense(input);
    const StridedLayout to = StridedLayout::Dense(shape);
    StridedCopy copy;
    for (int axis = 0; axis < input.rank(); ++axis) {
      copy.AddInner(multiples[axis], 0, to.strides[axis] * input[axis]);
      copy.AddInner(input[axis], from.strides[axis], to.strides[axis]);
    }
    AddCopy(copy);
    return absl::OkStatus();
  }
};

class BroadcastToKernel : public RearrangingKernel {
  absl::Status Plan(Op& op) override {
    const Shape input = op.input(0).shape();
    GEARBOX_ASSIGN_OR_RETURN(const Shape shape, ReadShape("the shape", op.input(1)));
    GEARBOX_ASSIGN_OR_RETURN(const Shape joint, BroadcastShapes(input, shape));
    if (joint != shape) return Invalid("shape ", input, " does not broadcast to ", shape);
    return CopyView(op, shape, StridedLayout::Broadcast(input, shape.rank()));
  }
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(TRANSPOSE, kMovesData.Inputs(2), TransposeKernel)
GEARBOX_KERNEL(REVERSE_V2, kMovesData.Inputs(2), ReverseKernel)
GEARBOX_KERNEL(REVERSE_SEQUENCE, Signature().Inputs(2).Types(kPlainTypes).With(Signature::kOptions),
               ReverseSequenceKernel)
GEARBOX_KERNEL(TILE, kMovesData.Inputs(2), TileKernel)
GEARBOX_KERNEL(BROADCAST_TO, kMovesData.Inputs(2), BroadcastToKernel)
