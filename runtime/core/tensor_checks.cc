#include "runtime/core/tensor_checks.h"

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <utility>

#include "base/status_macros.h"
#include "runtime/c/views/sparse_tensor.h"
#include "runtime/c/views/string_tensor.h"

namespace gearbox::core {
namespace {

std::pair<int32_t, int32_t> ZeroPointRange(TfLiteType type) {
  switch (type) {
    case kTfLiteInt2:
      return {-2, 1};
    case kTfLiteInt4:
      return {-8, 7};
    case kTfLiteUInt4:
      return {0, 15};
    case kTfLiteInt8:
      return {INT8_MIN, INT8_MAX};
    case kTfLiteUInt8:
      return {0, UINT8_MAX};
    case kTfLiteInt16:
      return {INT16_MIN, INT16_MAX};
    case kTfLiteUInt16:
      return {0, UINT16_MAX};
    default:
      return {INT32_MIN, INT32_MAX};
  }
}

// Without branches, since a model may have a hundred thousand channels. False is inconclusive.
bool AllInRange(TensorView tensor, int32_t lowest, int32_t highest) {
  if (!tensor.is_per_channel()) return false;
  const auto& affine = *static_cast<TfLiteAffineQuantization*>(tensor.raw()->quantization.params);
  int faults = 0;
  for (const float scale : tensor.scales()) faults |= scale >= 0 ? scale > FLT_MAX : 1;
  for (const int point : AsSpan(affine.zero_point)) faults |= point < lowest || point > highest;
  return faults == 0;
}

absl::Status CheckAffineQuantization(TensorView tensor) {
  const TfLiteQuantization& quantization = tensor.raw()->quantization;
  const auto count = static_cast<int64_t>(tensor.scales().size());
  if (quantization.type == kTfLiteAffineQuantization) {
    const auto* affine = static_cast<const TfLiteAffineQuantization*>(quantization.params);
    const auto zero_points =
        affine == nullptr ? 0 : static_cast<int64_t>(AsSpan(affine->zero_point).size());
    if (count == 0 || (zero_points != 1 && zero_points != count)) {
      return Invalid("it has ", count, " scales but ", zero_points, " zero points");
    }
  }
  const auto [lowest, highest] = ZeroPointRange(tensor.type());
  const int64_t suspects = AllInRange(tensor, lowest, highest) ? 0 : count;
  for (int64_t channel = 0; channel < suspects; ++channel) {
    if (!std::isfinite(tensor.scale(channel)) || tensor.scale(channel) < 0) {
      return Invalid("its quantisation scale is ", tensor.scale(channel));
    }
    if (tensor.zero_point(channel) < lowest || tensor.zero_point(channel) > highest) {
      return Invalid("its zero point ", tensor.zero_point(channel), " is outside the range of ",
                     TypeName(tensor.type()));
    }
  }
  return CheckChannelCount(tensor, tensor.shape());
}

absl::Status CheckConstant(TensorView tensor) {
  if (tensor.data<void>() == nullptr && tensor.bytes() != 0) return Invalid("its data is null");
  if (tensor.is_sparse()) return CheckSparsity(tensor);
  if (tensor.type() == kTfLiteString) return ReadStrings(tensor).status();
  const size_t expected = BytesFor(tensor.type(), tensor.elements());
  // Some writers pad their buffers.
  if (tensor.bytes() < expected) {
    return Invalid("it has ", tensor.bytes(), " bytes of data, but ", TypeName(tensor.type()), " ",
                   tensor.shape(), " takes ", expected);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckDescription(TensorView tensor) {
  GEARBOX_RETURN_IF_ERROR(tensor.shape().Check());
  GEARBOX_RETURN_IF_ERROR(CheckAffineQuantization(tensor));
  if (tensor.is_variable() && (tensor.is_constant() || tensor.type() == kTfLiteString)) {
    return Invalid("a variable can be neither a constant nor a string");
  }
  if (tensor.is_constant()) return CheckConstant(tensor);
  if (tensor.is_sparse()) return Invalid("only a constant can be sparse");
  return absl::OkStatus();
}

absl::Status CheckChannelCount(TensorView tensor, const Shape& shape) {
  if (!tensor.is_per_channel()) return absl::OkStatus();
  const int axis = tensor.quantized_axis();
  const auto count = static_cast<int64_t>(tensor.scales().size());
  if (axis >= 0 && axis < shape.rank() && shape[axis] == count) return absl::OkStatus();
  return Invalid("its ", count, " quantisation scales do not match axis ", axis, " of shape ",
                 shape);
}

absl::Status CheckBlocks(TensorView tensor, absl::Span<TfLiteTensor> tensors) {
  const TfLiteBlockwiseQuantization* blocks = tensor.blockwise();
  if (blocks == nullptr) return absl::OkStatus();
  if (!tensor.is_constant() || tensor.is_sparse()) {
    return Unsupported("only a dense constant can be quantised in blocks");
  }
  if (blocks->blocksize <= 0 || tensor.shape().last() % blocks->blocksize != 0) {
    return Invalid("block size ", blocks->blocksize, " does not divide the last axis of ",
                   tensor.shape());
  }
  const int64_t count = tensor.elements() / blocks->blocksize;
  const auto has_one_for_each_block = [&](int index) {
    if (index < 0 || index >= static_cast<int>(tensors.size())) return false;
    const TensorView values(&tensors[index]);
    return values.is_constant() && !values.is_sparse() && values.elements() == count;
  };
  if (!has_one_for_each_block(blocks->scale) ||
      !TypeSet{kTfLiteFloat16, kTfLiteFloat32}.contains(tensors[blocks->scale].type)) {
    return Invalid("its block scales, tensor ", blocks->scale, ", are not ", count,
                   " constant floats");
  }
  if (blocks->zero_point != -1 && !has_one_for_each_block(blocks->zero_point)) {
    return Invalid("its block zero points, tensor ", blocks->zero_point, ", are not ", count,
                   " constants");
  }
  return absl::OkStatus();
}

}  // namespace gearbox::core
