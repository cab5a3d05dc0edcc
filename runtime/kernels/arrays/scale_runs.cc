#include "runtime/kernels/arrays/scale_runs.h"

#include <algorithm>

#include "base/status_macros.h"
#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/framework/checks.h"

namespace gearbox::kernels {

absl::Status ScaleRuns::Check(const Op& op, absl::string_view role, TensorView tensor) {
  if (tensor.has_scale_tensor()) return At(role, BlockQuantization::Of(op, tensor).status());
  if (!tensor.is_per_channel()) return CheckPerTensorQuantized(role, tensor);
  const int axis = tensor.quantized_axis();
  const size_t count = tensor.scales().size();
  if (axis < 0 || axis >= tensor.rank() || static_cast<size_t>(tensor.dim(axis)) != count) {
    return Invalid(role, " has shape ", tensor.shape(), ", but ", count, " scales for axis ", axis);
  }
  return absl::OkStatus();
}

ScaleRuns::ScaleRuns(const Op& op, TensorView tensor) : tensor_(tensor) {
  if (tensor.has_scale_tensor()) {
    blocks_ = *BlockQuantization::Of(op, tensor);
  } else if (tensor.is_per_channel()) {
    channels_ = tensor.dim(tensor.quantized_axis());
    run_length_ = tensor.shape().Product(tensor.quantized_axis() + 1, tensor.rank());
  }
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
    if (blocks_) blocks_->Apply(index, length, real + done);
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
