// Slices, pads, transposes and joins differ only in their offsets and strides. Each op therefore
// lists its copies, and this file runs them, so the handling of strings, packed integers and zero
// points is written once. The list is normally made in Prepare. If offsets arrive as data but the
// shapes are fixed, it is made again in each run, and the outputs stay static.

#include "runtime/kernels/movement/copy_kernel.h"

#include <utility>

#include "runtime/kernels/arrays/operands.h"

namespace gearbox::kernels {

CopyKernel::CopyKernel(std::initializer_list<int> parameters) {
  for (const int input : parameters) parameters_ |= 1U << input;
}

absl::Status CopyKernel::CheckTypes(const Op& op) {
  TfLiteType type = kTfLiteNoType;
  for (int index = 0; index < op.input_count(); ++index) {
    if (IsParameter(index)) {
      GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {index}));
    } else if (op.input(index).present()) {
      if (type == kTfLiteNoType) type = op.input(index).type();
      GEARBOX_RETURN_IF_ERROR(RequireType(absl::StrCat("input ", index), op.input(index), type));
    }
  }
  for (int index = 0; index < op.output_count(); ++index) {
    GEARBOX_RETURN_IF_ERROR(RequireType("the output", op.output(index), type));
  }
  return absl::OkStatus();
}

absl::Status CopyKernel::Prepare(Op& op) {
  steps_.clear();
  plans_each_run_ = false;
  for (int index = 0; index < op.input_count(); ++index) {
    if (!IsParameter(index) || op.CanRead({index})) continue;
    GEARBOX_RETURN_IF_ERROR(PrepareUnplanned(op));
    plans_each_run_ = true;
    return absl::OkStatus();
  }
  return Plan(op);
}

absl::Status CopyKernel::Invoke(Op& op) {
  if (plans_each_run_) {
    steps_.clear();
    GEARBOX_RETURN_IF_ERROR(Plan(op));
  }
  return RunSteps(op);
}

absl::Status CopyKernel::RunSteps(const Op& op) const {
  const int width = ElementWidth(op.output().type());
  const AnyElement zero = ZeroElement(op.output());
  ElementReader reader;
  ElementWriter writer;
  int open_input = -1;
  int open_output = -1;
  for (const Step& step : steps_) {
    if (step.source >= 0 && step.source != open_input) {
      open_input = step.source;
      GEARBOX_RETURN_IF_ERROR(reader.Open(op.input(open_input)));
    }
    if (step.target >= 0 && step.target != open_output) {
      if (open_output >= 0) GEARBOX_RETURN_IF_ERROR(writer.Close());
      open_output = step.target;
      GEARBOX_RETURN_IF_ERROR(writer.Open(op.output(open_output)));
    }
    const char* from = step.source == kZero ? zero.data() : reader.data();
    step.copy.Run(step.source == kScratch ? op.scratch<char>() : from,
                  step.target == kScratch ? op.scratch<char>() : writer.data(), width);
  }
  return open_output < 0 ? absl::OkStatus() : writer.Close();
}

void CopyKernel::AddCopy(StridedCopy copy, int source, int target) {
  steps_.push_back({std::move(copy), source, target});
}

absl::Status CopyKernel::SetShape(Op& op, const Shape& shape, int output) const {
  if (plans_each_run_) return CheckShape("the output", op.output(output), shape);
  return op.SetOutputShape(output, shape);
}

absl::Status CopyKernel::CopyView(Op& op, const Shape& shape, const StridedLayout& view) {
  GEARBOX_RETURN_IF_ERROR(SetShape(op, shape));
  AddCopy({shape, view, StridedLayout::Dense(shape)});
  return absl::OkStatus();
}

}  // namespace gearbox::kernels
