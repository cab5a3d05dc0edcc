// The loop that all recurrent ops share. An op describes itself as one or two cells and a layout.
// This file finds the input and output row of each step, so a cell sees only vectors, and knows
// nothing of layouts or directions. The sequences of a batch are independent, and run one after
// another. Cells keep their state in the model's variable tensors, so the runtime can save, restore
// and reset it.

#include "runtime/kernels/recurrent/sequence_kernel.h"

#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/linear/arithmetic.h"

namespace gearbox::kernels {
namespace {

int64_t Width(TensorView tensor) { return tensor.present() ? tensor.dim(tensor.rank() - 1) : 0; }

const void* RowOf(TensorView tensor, int64_t row) {
  return tensor.present() ? ElementAt(tensor, row * Width(tensor)) : nullptr;
}

Shape WithWidth(Shape shape, int64_t width) {
  shape[shape.rank() - 1] = width;
  return shape;
}

}  // namespace

absl::Status SequenceKernel::CheckTypes(const Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(layer_, Describe(op));
  const int outputs = layer_.backward != nullptr && !layer_.merge_outputs ? 2 : 1;
  if (op.output_count() != outputs) {
    return Invalid("it has ", op.output_count(), " outputs, but its options call for ", outputs);
  }
  const TypeSet type = {op.input(0).type()};
  for (int index = 0; index < outputs; ++index) {
    GEARBOX_RETURN_IF_ERROR(CheckType("the output", op.output(index), type));
  }
  if (layer_.second_is_auxiliary || SecondInput(op).present()) {
    GEARBOX_RETURN_IF_ERROR(CheckInputType(op, layer_.second_input, type));
  }
  if (layer_.backward != nullptr) GEARBOX_RETURN_IF_ERROR(layer_.backward->CheckTypes(op));
  return layer_.forward->CheckTypes(op);
}

absl::Status SequenceKernel::Prepare(Op& op) {
  const bool one_step = layer_.layout == Layer::Layout::kOneStep;
  const int batch_axis = layer_.layout == Layer::Layout::kTimeMajor ? 1 : 0;
  GEARBOX_RETURN_IF_ERROR(CheckRank("the input", op.input(0), one_step ? 2 : 3));
  const Shape shape = op.input(0).shape();
  batches_ = shape[batch_axis];
  steps_ = one_step ? 1 : shape[1 - batch_axis];
  if (const TensorView second = SecondInput(op); second.present()) {
    GEARBOX_RETURN_IF_ERROR(
        CheckInputShape(op, layer_.second_input, WithWidth(shape, second.shape().last())));
  }
  ScratchPlan scratch;
  for (const bool backward : {false, true}) {
    Cell* cell = (backward ? layer_.backward : layer_.forward).get();
    if (cell == nullptr) continue;
    const CellSizes sizes = {batches_, Width(InputOf(op, backward)), Width(AuxiliaryInput(op))};
    GEARBOX_ASSIGN_OR_RETURN(widths_[backward ? 1 : 0], cell->Prepare(op, sizes, scratch));
  }
  for (int index = 0; index < op.output_count(); ++index) {
    const int64_t width = layer_.merge_outputs ? widths_[0] + widths_[1] : widths_[index];
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(index, WithWidth(shape, width)));
  }
  return scratch.Request(op);
}

absl::Status SequenceKernel::Invoke(Op& op) {
  GEARBOX_RETURN_IF_ERROR(Run(op, /*backward=*/false));
  return Run(op, /*backward=*/true);
}

TensorView SequenceKernel::SecondInput(const Op& op) const {
  return layer_.second_input < 0 ? TensorView() : op.input(layer_.second_input);
}

TensorView SequenceKernel::InputOf(const Op& op, bool backward) const {
  const bool replaced = backward && !layer_.second_is_auxiliary && SecondInput(op).present();
  return replaced ? SecondInput(op) : op.input(0);
}

TensorView SequenceKernel::AuxiliaryInput(const Op& op) const {
  return layer_.second_is_auxiliary ? SecondInput(op) : TensorView();
}

absl::Status SequenceKernel::Run(const Op& op, bool backward) const {
  if (widths_[backward ? 1 : 0] == 0 || batches_ * steps_ == 0) return absl::OkStatus();
  Cell& cell = backward ? *layer_.backward : *layer_.forward;
  GEARBOX_RETURN_IF_ERROR(cell.Begin(op));
  const TensorView input = InputOf(op, backward);
  const TensorView output = op.output(backward && !layer_.merge_outputs ? 1 : 0);
  const int64_t first_column = backward && layer_.merge_outputs ? widths_[0] : 0;
  for (int64_t batch = 0; batch < batches_; ++batch) {
    for (int64_t step = 0; step < steps_; ++step) {
      const int64_t time = backward ? steps_ - 1 - step : step;
      const int64_t row = layer_.layout == Layer::Layout::kTimeMajor ? time * batches_ + batch
                                                                     : batch * steps_ + time;
      cell.Step(op, batch, RowOf(input, row), RowOf(AuxiliaryInput(op), row),
                ElementAt(output, row * Width(output) + first_column));
    }
  }
  return absl::OkStatus();
}

}  // namespace gearbox::kernels
