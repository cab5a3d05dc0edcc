#include "runtime/kernels/framework/half_adapter.h"

#include <algorithm>

#include "base/half.h"

namespace gearbox::kernels {
namespace {

// Inputs, and then outputs.
TensorView Operand(const Op& op, int position) {
  return position < op.input_count() ? op.input(position) : op.output(position - op.input_count());
}

bool IsHalf(TensorView tensor) {
  return tensor.present() && tensor.type() == kTfLiteFloat16 && !tensor.is_sparse();
}

}  // namespace

bool HalfAdapter::MayHelp(const Signature& signature, const Op& op) {
  const TensorView main = op.input(signature.typed_input);
  if (signature.types.empty() || !main.present()) return false;
  if (main.type() == kTfLiteFloat16) {
    return signature.types.contains(kTfLiteFloat32) && !signature.types.contains(kTfLiteFloat16);
  }
  // Such as a DEQUANTIZE to float16. A float32 op does not become a cast.
  return main.type() != kTfLiteFloat32 && signature.types.contains(main.type()) &&
         IsHalf(op.output());
}

Op HalfAdapter::Wrap(const Op& op) {
  stand_ins_.clear();
  for (int position = 0; position < op.input_count() + op.output_count(); ++position) {
    const bool is_input = position < op.input_count();
    const TensorView operand = Operand(op, position);
    if (IsHalf(operand) && !(is_input && kernel_->ReadsHalves(position))) {
      StandIn added = {static_cast<int>(operand.raw() - op.context()->tensors), *operand.raw()};
      added.tensor.type = kTfLiteFloat32;
      added.tensor.data.data = nullptr;
      // Even a constant's stand-in can be read only during a run.
      if (!operand.is_variable()) added.tensor.allocation_type = kTfLiteArenaRw;
      if (std::none_of(stand_ins_.begin(), stand_ins_.end(),
                       [&](const StandIn& other) { return other.index == added.index; })) {
        stand_ins_.push_back(added);
      }
    }
    if (is_input) input_count_ = stand_ins_.size();
  }
  return op.Wrapped(absl::MakeSpan(stand_ins_));
}

int64_t HalfAdapter::BytesOfFirst(size_t count) const {
  int64_t bytes = 0;
  for (size_t i = 0; i < count; ++i) {
    bytes += Shape(AsSpan(stand_ins_[i].tensor.dims)).elements() * int64_t{sizeof(float)};
  }
  return bytes;
}

void HalfAdapter::Widen(const Op& op, size_t count) {
  auto* next = op.scratch<float>();
  for (size_t i = 0; i < count; ++i) {
    const TensorView halves = op.tensor(stand_ins_[i].index);
    stand_ins_[i].tensor.data.data = next;
    stand_ins_[i].tensor.bytes = BytesFor(kTfLiteFloat32, halves.elements());
    const uint16_t* first = halves.data<uint16_t>();
    if (i < input_count_) std::transform(first, first + halves.elements(), next, HalfToFloat);
    next += halves.elements();
  }
}

absl::Status HalfAdapter::CheckTypes(const Op& op) { return kernel_->CheckTypes(Wrap(op)); }

absl::Status HalfAdapter::Prepare(Op& op) {
  Op inner = Wrap(op);
  GEARBOX_RETURN_IF_ERROR(op.RequestScratch(BytesOfFirst(input_count_)));
  if (op.running()) Widen(op, input_count_);
  GEARBOX_RETURN_IF_ERROR(kernel_->Prepare(inner));
  return inner.deferred() ? op.DeferShapes() : op.RequestScratch(BytesOfFirst(stand_ins_.size()));
}

absl::Status HalfAdapter::Invoke(Op& op) {
  Op inner = Wrap(op);
  Widen(op, stand_ins_.size());
  GEARBOX_RETURN_IF_ERROR(kernel_->Invoke(inner));
  for (size_t i = 0; i < stand_ins_.size(); ++i) {
    const TensorView halves = op.tensor(stand_ins_[i].index);
    if (i < input_count_ && !halves.is_variable()) continue;
    const float* results = stand_ins_[i].tensor.data.f;
    std::transform(results, results + halves.elements(), halves.data<uint16_t>(), FloatToHalf);
  }
  return absl::OkStatus();
}

}  // namespace gearbox::kernels
