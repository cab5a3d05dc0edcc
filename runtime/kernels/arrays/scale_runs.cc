#include "runtime/kernels/arrays/scale_runs.h"

#include <algorithm>

#include "base/half.h"
#include "base/status_macros.h"
#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/framework/checks.h"

namespace gearbox::kernels {

absl::Status ScaleRuns::Check(absl::string_view role, TensorView tensor) {
  if (const TfLiteBlockwiseQuantization* blocks = tensor.blockwise()) {
    if (!tensor.is_constant()) return Unsupported(role, " is quantised in blocks but not constant");
    if (blocks->zero_point >= 0) return Unsupported(role, " has a zero point for each block");
    return absl::OkStatus();
  }
  if (!tensor.is_per_channel()) return CheckPerTensorQuantized(role, tensor);
  const int axis = tensor.quantized_axis();
  const size_t count = tensor.scales().size();
  if (axis < 0 || axis >= tensor.rank() || static_cast<size_t>(tensor.dim(axis)) != count) {
    return Invalid(role, " has shape ", tensor.shape(), ", but ", count, " scales for axis ", axis);
  }
  return absl::OkStatus();
}

ScaleRuns::ScaleRuns(const Op& op, TensorView tensor) : tensor_(tensor) {
  if (const TfLiteBlockwiseQuantization* blocks = tensor.blockwise()) {
    block_scales_ = op.tensor(blocks->scale);
    run_length_ = blocks->blocksize;
  } else if (tensor.is_per_channel()) {
    channels_ = tensor.dim(tensor.quantized_axis());
    run_length_ = tensor.shape().Product(tensor.quantized_axis() + 1, tensor.rank());
  }
}

float ScaleRuns::scale(int64_t run) const {
  if (!block_scales_.present()) return tensor_.scale(run % channels_);
  if (block_scales_.type() == kTfLiteFloat32) return block_scales_.data<float>()[run];
  return HalfToFloat(block_scales_.data<uint16_t>()[run]);
}

int32_t ScaleRuns::zero_point(int64_t run) const {
  return block_scales_.present() ? 0 : tensor_.zero_point(run % channels_);
}

void ScaleRuns::Dequantize(TfLiteType type, const void* stored, int64_t first, int64_t count,
                           float* real) const {
  Chunk unpacked;
  for (int64_t done = 0; done < count;) {
    const int64_t index = first + done;
    const int64_t run = index / run_length_;
    const int64_t length =
        std::min({count - done, (run + 1) * run_length_ - index, kChunkElements});
    const auto converter = Converter::Dequantize(UnpackedType(type), scale(run), zero_point(run));
    if (kPackedTypes.contains(type)) {
      UnpackIntegers(type, stored, index, length, unpacked.data());
      converter.Run(unpacked.data(), 0, real, done, length);
    } else {
      converter.Run(stored, index, real, done, length);
    }
    done += length;
  }
}

void ScaleRuns::Quantize(const float* real, void* stored) const {
  const TfLiteType type = tensor_.type();
  const int64_t count = tensor_.elements();
  for (int64_t first = 0, run = 0; first < count; first += run_length_, ++run) {
    Converter::Quantize(UnpackedType(type), scale(run), zero_point(run))
        .Run(real, first, stored, first, std::min(run_length_, count - first));
  }
  if (type == kTfLiteUInt4) {
    auto* bytes = static_cast<uint8_t*>(stored);
    for (int64_t i = 0; i < count; ++i) bytes[i] = std::min<uint8_t>(bytes[i], 15);
  } else if (type == kTfLiteInt4) {
    auto* bytes = static_cast<int8_t*>(stored);
    for (int64_t i = 0; i < count; ++i) bytes[i] = std::clamp<int8_t>(bytes[i], -8, 7);
  }
}

}  // namespace gearbox::kernels
