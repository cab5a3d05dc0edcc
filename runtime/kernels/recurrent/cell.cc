#include "runtime/kernels/recurrent/cell.h"

#include <cmath>

#include "compute/portable.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/quantization.h"

namespace gearbox::kernels {
namespace {

std::string Role(int index) { return absl::StrCat("input ", index); }

}  // namespace

absl::Status CheckInputType(const Op& op, int index, TypeSet allowed) {
  return CheckType(Role(index), op.input(index), allowed);
}

absl::Status CheckInputShape(const Op& op, int index, const Shape& expected) {
  return CheckShape(Role(index), op.input(index), expected);
}

absl::Status CheckState(const Op& op, int index, TfLiteType type) {
  GEARBOX_RETURN_IF_ERROR(CheckInputType(op, index, {type}));
  const TensorView state = op.input(index);
  if (!state.is_variable() || state.is_known_early()) {
    return Invalid(Role(index), " holds state, but is not a variable tensor");
  }
  return type == kTfLiteFloat32 ? absl::OkStatus() : CheckPerTensorQuantized(Role(index), state);
}

absl::Status FitState(const Op& op, int index, int64_t batches, int64_t width) {
  const TensorView state = op.input(index);
  if (state.rank() != 2 || state.dim(0) == batches || state.dim(1) != width)
    return absl::OkStatus();
  return At(Role(index), op.SetStateShape(index, {batches, width}));
}

absl::StatusOr<int64_t> RowsOfInput(const Op& op, int index) {
  GEARBOX_RETURN_IF_ERROR(CheckRank(Role(index), op.input(index), 2));
  return op.input(index).dim(0);
}

absl::Status CheckWeights(const Op& op, int index, TypeSet allowed) {
  GEARBOX_RETURN_IF_ERROR(CheckInputType(op, index, allowed));
  const TensorView weights = op.input(index);
  if (weights.type() == kTfLiteFloat32) return absl::OkStatus();
  return CheckPerTensorQuantized(Role(index), weights);
}

void Activate(TfLiteFusedActivation activation, float* values, int64_t count) {
  if (activation == kTfLiteActTanh) {
    compute::Tanh(values, count, values);
  } else if (activation == kTfLiteActSigmoid) {
    compute::Logistic(values, count, values);
  } else if (activation == kTfLiteActSignBit) {
    for (int64_t i = 0; i < count; ++i) values[i] = std::signbit(values[i]) ? 1 : 0;
  } else if (const auto range = ActivationRange(activation); range.ok()) {
    for (int64_t i = 0; i < count; ++i) values[i] = range->Clamp(values[i]);
  }
}

absl::Status Projection::Prepare(const Op& op, int index, int64_t units, int64_t depth,
                                 ScratchPlan& scratch) {
  GEARBOX_RETURN_IF_ERROR(CheckInputShape(op, index, {units, depth}));
  index_ = index;
  // Integer layers too take their weights as symmetric, which is how dynamic ones are packed.
  const Arithmetic arithmetic =
      op.input(index).type() == kTfLiteFloat32 ? Arithmetic::kFloat : Arithmetic::kDynamic;
  weights_.Plan(op.input(index), arithmetic, {{1, 0}, {units, depth}, {depth, 1}}, scratch);
  staged_ = scratch.Add<int16_t>(depth);
  sums_ = scratch.Add<int32_t>(weights_.matrix().padded_columns());
  wide_sums_ = scratch.Add<int64_t>(units);
  return absl::OkStatus();
}

absl::Status Projection::Begin(const Op& op) {
  return index_ < 0 ? absl::OkStatus() : weights_.Pack(op, op.input(index_));
}

void Projection::AddTo(const Op& op, const float* vector, bool asymmetric, float* totals) const {
  const PackedMatrix weights = weights_.matrix();
  int32_t* sums = sums_.In(op);
  if (!weights.integer) {
    Multiply(vector, weights.depth, 1, weights, sums);
    const auto* reals = reinterpret_cast<const float*>(sums);
    for (int64_t i = 0; i < weights.columns; ++i) totals[i] += reals[i];
    return;
  }
  const float scale = QuantizeDynamically(vector, weights.depth, asymmetric, staged_.In(op)) *
                      op.input(index_).scale();
  Multiply(staged_.In(op), weights.depth, 1, weights, sums);
  for (int64_t i = 0; i < weights.columns; ++i) totals[i] += static_cast<float>(sums[i]) * scale;
}

const int32_t* Projection::Sums(const Op& op, const int8_t* vector, int32_t zero_point) const {
  const PackedMatrix weights = weights_.matrix();
  int16_t* staged = staged_.In(op);
  for (int64_t i = 0; i < weights.depth; ++i) {
    staged[i] = static_cast<int16_t>(vector[i] - zero_point);
  }
  Multiply(staged, weights.depth, 1, weights, sums_.In(op));
  return sums_.In(op);
}

const int64_t* Projection::WideSums(const Op& op, TfLiteType type, const void* vector,
                                    int32_t zero_point) const {
  const PackedMatrix weights = weights_.matrix();
  int64_t* totals = wide_sums_.In(op);
  if (type == kTfLiteInt8) {
    std::copy_n(Sums(op, static_cast<const int8_t*>(vector), zero_point), weights.columns, totals);
    return totals;
  }
  // The high and the low bytes are multiplied apart, so that their sums fit 32 bits.
  std::fill_n(totals, weights.columns, 0);
  int16_t* staged = staged_.In(op);
  int32_t* sums = sums_.In(op);
  for (const bool high : {true, false}) {
    for (int64_t i = 0; i < weights.depth; ++i) {
      const int32_t value = static_cast<const int16_t*>(vector)[i] - zero_point;
      staged[i] = static_cast<int16_t>(high ? value / 256 : value % 256);
    }
    Multiply(staged, weights.depth, 1, weights, sums);
    for (int64_t i = 0; i < weights.columns; ++i) totals[i] = totals[i] * 256 + sums[i];
  }
  return totals;
}

}  // namespace gearbox::kernels
