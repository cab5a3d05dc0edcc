// aeq.hadamard_rotation, with which the quantiser spreads outliers before a product. Each run of
// `hadamard_size` values along the last axis is multiplied by the orthonormal Hadamard matrix, in
// log2(size) passes of sums and differences. Like LiteRT, it does not read `random_binary_vector`.

#include <algorithm>
#include <cmath>

#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/framework/option_map.h"

namespace gearbox::kernels {
namespace {

inline void Pass(float* values, int64_t count, int64_t half) {
  for (float* pair = values; pair != values + count; pair += 2 * half) {
    float* __restrict low = pair;
    float* __restrict high = pair + half;
    for (int64_t i = 0; i < half; ++i) {
      const float difference = low[i] - high[i];
      low[i] += high[i];
      high[i] = difference;
    }
  }
}

class HadamardRotation final : public Kernel {
  absl::Status CheckTypes(const Op& op) override {
    OptionMap options(op.custom_options());
    size_ = options.Count("hadamard_size", 1);
    GEARBOX_RETURN_IF_ERROR(options.status());
    if ((size_ & (size_ - 1)) != 0) {
      return Invalid("option hadamard_size is ", size_, ", which is not a power of two");
    }
    return RequireOutputType(op, kTfLiteFloat32);
  }

  absl::Status Prepare(Op& op) override {
    const Shape shape = op.input(0).shape();
    if (shape.last() % size_ != 0) {
      return Invalid("hadamard_size ", size_, " does not divide the last axis of ", shape);
    }
    return op.SetOutputShape(shape);
  }

  absl::Status Invoke(Op& op) override {
    const float scale = 1 / std::sqrt(static_cast<float>(size_));
    // Enough runs at once for long loops, and few enough to stay in the cache.
    const int64_t batch = std::max<int64_t>(size_, 2048);
    for (int64_t first = 0, total = op.output().elements(); first < total; first += batch) {
      const int64_t count = std::min(batch, total - first);
      float* values = op.output().data<float>() + first;
      std::copy_n(op.input(0).data<float>() + first, count, values);
      // With constant distances, the compiler can vectorise the short passes too.
      if (size_ > 1) Pass(values, count, 1);
      if (size_ > 2) Pass(values, count, 2);
      if (size_ > 4) Pass(values, count, 4);
      for (int64_t half = 8; half < size_; half *= 2) Pass(values, count, half);
      for (int64_t i = 0; i < count; ++i) values[i] *= scale;
    }
    return absl::OkStatus();
  }

  int64_t size_ = 1;
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_CUSTOM_KERNEL(HADAMARD_ROTATION, Signature().Types({kTfLiteFloat32}), HadamardRotation)
