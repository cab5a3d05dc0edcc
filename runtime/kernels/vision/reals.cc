#include "runtime/kernels/vision/reals.h"

#include <algorithm>

#include "base/half.h"
#include "base/status_macros.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/quantization.h"

namespace gearbox::kernels {
namespace {

template <typename T>
void Dequantize(TensorView tensor, int64_t first, int64_t count, float* __restrict reals) {
  const T* values = tensor.data<T>() + first;
  const float scale = tensor.scale();
  const int32_t zero_point = tensor.zero_point();
  for (int64_t i = 0; i < count; ++i) reals[i] = static_cast<float>(values[i] - zero_point) * scale;
}

template <typename T>
void Quantize(const float* __restrict reals, int64_t first, int64_t count, TensorView tensor) {
  T* values = tensor.data<T>() + first;
  const float scale = tensor.scale();
  const int32_t zero_point = tensor.zero_point();
  for (int64_t i = 0; i < count; ++i) values[i] = RoundToQuantized<T>(reals[i] / scale, zero_point);
}

}  // namespace

absl::Status CheckReals(absl::string_view role, TensorView tensor, TypeSet allowed) {
  GEARBOX_RETURN_IF_ERROR(CheckType(role, tensor, allowed));
  if (!kQuantizedTypes.contains(tensor.type())) return absl::OkStatus();
  return CheckPerTensorQuantized(role, tensor);
}

absl::StatusOr<Rescaling> Rescaling::Between(TensorView from, TensorView to) {
  Rescaling result;
  if (!HasScale(from) || !HasScale(to) || SameTypeAndQuantization(from, to)) return result;
  GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the input", from));
  GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the output", to));
  result.factor_ = from.scale() / to.scale();
  result.from_zero_point_ = from.zero_point();
  result.to_zero_point_ = to.zero_point();
  return result;
}

void ReadReals(TensorView tensor, int64_t first, int64_t count, float* reals) {
  if (tensor.type() == kTfLiteInt8) {
    Dequantize<int8_t>(tensor, first, count, reals);
  } else if (tensor.type() == kTfLiteUInt8) {
    Dequantize<uint8_t>(tensor, first, count, reals);
  } else if (tensor.type() == kTfLiteInt16) {
    Dequantize<int16_t>(tensor, first, count, reals);
  } else if (tensor.type() == kTfLiteFloat16) {
    const uint16_t* halves = tensor.data<uint16_t>() + first;
    std::transform(halves, halves + count, reals, HalfToFloat);
  } else {
    std::copy_n(tensor.data<float>() + first, count, reals);
  }
}

void WriteReals(const float* reals, int64_t first, int64_t count, TensorView tensor) {
  if (tensor.type() == kTfLiteInt8) {
    Quantize<int8_t>(reals, first, count, tensor);
  } else if (tensor.type() == kTfLiteUInt8) {
    Quantize<uint8_t>(reals, first, count, tensor);
  } else if (tensor.type() == kTfLiteInt16) {
    Quantize<int16_t>(reals, first, count, tensor);
  } else if (tensor.type() == kTfLiteFloat16) {
    std::transform(reals, reals + count, tensor.data<uint16_t>() + first, FloatToHalf);
  } else {
    std::copy_n(reals, count, tensor.data<float>() + first);
  }
}

}  // namespace gearbox::kernels
