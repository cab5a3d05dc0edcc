// MediaPipe's MaxPoolingWithArgmax2D, and MaxUnpooling2D, which puts each maximum back where it was
// among zeros. An index counts the taps of its window row by row. Indices are most often floats,
// which MediaPipe stores 0.1 too high so that they survive rounding and truncation.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "runtime/c/views/window.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/framework/quantization.h"

namespace gearbox::kernels {
namespace {

constexpr TypeSet kTapTypes = {kTfLiteFloat32, kTfLiteInt32};
// Up to here a float tells an index from the next.
constexpr int64_t kMaxTaps = 1 << 20;

// The options are the bytes of a TfLitePoolParams.
absl::StatusOr<TfLitePoolParams> ReadOptions(const Op& op) {
  std::array<int32_t, 6> fields = {};
  if (op.custom_options().size() < sizeof(fields)) {
    return Invalid("its options have ", op.custom_options().size(), " bytes, but need ",
                   sizeof(fields));
  }
  std::memcpy(fields.data(), op.custom_options().data(), sizeof(fields));
  const auto [padding, stride_width, stride_height, width, height, activation] = fields;
  if (padding != kTfLitePaddingSame && padding != kTfLitePaddingValid) {
    return Invalid("the padding must be SAME or VALID");
  }
  if (std::min({stride_width, stride_height, width, height}) < 1) {
    return Invalid("the window's size and strides must be positive");
  }
  if (int64_t{width} * height > kMaxTaps) {
    return OverLimit("its window is over the limit of ", kMaxTaps, " taps");
  }
  if (activation < kTfLiteActNone || activation > kTfLiteActRelu6) {
    return Unsupported("its activation, ", activation, ", is not a clamp");
  }
  return TfLitePoolParams{
      static_cast<TfLitePadding>(padding),           stride_width, stride_height, width, height,
      static_cast<TfLiteFusedActivation>(activation)};
}

class PoolWithArgmax final : public Kernel {
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(options_, ReadOptions(op));
    GEARBOX_ASSIGN_OR_RETURN(range_, ActivationRange(options_.activation));
    GEARBOX_RETURN_IF_ERROR(CheckType("the output of indices", op.output(1), kTapTypes));
    return RequireOutputType(op, kTfLiteFloat32);
  }

  absl::Status Prepare(Op& op) override {
    const TensorView input = op.input(0);
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", input, 4));
    GEARBOX_ASSIGN_OR_RETURN(rows_, SlideWindow(options_.padding, input.dim(1),
                                                options_.filter_height, options_.stride_height));
    GEARBOX_ASSIGN_OR_RETURN(columns_, SlideWindow(options_.padding, input.dim(2),
                                                   options_.filter_width, options_.stride_width));
    const Shape shape = {input.dim(0), rows_.output, columns_.output, input.dim(3)};
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(0, shape));
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(1, shape));
    return op.RequestScratch(input.dim(3) * int64_t{sizeof(int32_t)});
  }

  absl::Status Invoke(Op& op) override {
    const Shape input = op.input(0).shape();
    const int64_t channels = input[3];
    const TensorView indices = op.output(1);
    auto* taps = op.scratch<int32_t>();
    int64_t first = 0;
    for (int64_t image = 0; image < input[0]; ++image) {
      const float* pixels = op.input(0).data<float>() + image * input.Product(1, 4);
      for (int y = 0; y < rows_.output; ++y) {
        for (int x = 0; x < columns_.output; ++x, first += channels) {
          PoolPixel(pixels, y, x, channels, op.output().data<float>() + first, taps);
          if (indices.type() == kTfLiteInt32) {
            std::copy_n(taps, channels, indices.data<int32_t>() + first);
          } else {
            std::transform(taps, taps + channels, indices.data<float>() + first,
                           [](int32_t tap) { return static_cast<float>(tap) + 0.1F; });
          }
        }
      }
    }
    return absl::OkStatus();
  }

  // The first of equal values wins, and a NaN beats any number.
  void PoolPixel(const float* pixels, int y, int x, int64_t channels, float* __restrict best,
                 int32_t* __restrict taps) const {
    const WindowAxis::Taps down = rows_.TapsAt(y);
    const WindowAxis::Taps across = columns_.TapsAt(x);
    std::fill_n(best, channels, -INFINITY);
    std::fill_n(taps, channels, down.begin * columns_.filter + across.begin);
    for (int row = down.begin; row < down.end; ++row) {
      for (int column = across.begin; column < across.end; ++column) {
        const float* values =
            pixels +
            (rows_.InputAt(y, row) * columns_.input + columns_.InputAt(x, column)) * channels;
        const int32_t tap = row * columns_.filter + column;
        for (int64_t c = 0; c < channels; ++c) {
          const bool wins = !(values[c] <= best[c]) && !std::isnan(best[c]);
          best[c] = wins ? values[c] : best[c];
          taps[c] = wins ? tap : taps[c];
        }
      }
    }
    for (int64_t c = 0; c < channels; ++c) best[c] = range_.Clamp(best[c]);
  }

  TfLitePoolParams options_{};
  Range<float> range_{};
  WindowAxis rows_;
  WindowAxis columns_;
};

class Unpool final : public Kernel {
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(options_, ReadOptions(op));
    GEARBOX_RETURN_IF_ERROR(CheckType("the tensor of indices", op.input(1), kTapTypes));
    return RequireOutputType(op, kTfLiteFloat32);
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", op.input(0), 4));
    const Shape input = op.input(0).shape();
    GEARBOX_RETURN_IF_ERROR(CheckShape("the tensor of indices", op.input(1), input));
    return op.SetOutputShape(
        {input[0], input[1] * options_.filter_height, input[2] * options_.filter_width, input[3]});
  }

  absl::Status Invoke(Op& op) override {
    const Shape input = op.input(0).shape();
    const Shape output = op.output().shape();
    const TensorView indices = op.input(1);
    const int width = options_.filter_width;
    const int taps = width * options_.filter_height;
    std::fill_n(op.output().data<float>(), output.elements(), 0.0F);
    for (int64_t pixel = 0; pixel < input.Product(0, 3); ++pixel) {
      float* image = op.output().data<float>() + pixel / input.Product(1, 3) * output.Product(1, 4);
      const int64_t top = Origin(pixel / input[2] % input[1], input[1], options_.filter_height,
                                 options_.stride_height);
      const int64_t left = Origin(pixel % input[2], input[2], width, options_.stride_width);
      for (int64_t channel = 0, i = pixel * input[3]; channel < input[3]; ++channel, ++i) {
        const double index = indices.type() == kTfLiteInt32
                                 ? static_cast<double>(indices.data<int32_t>()[i])
                                 : indices.data<float>()[i];
        if (!(index >= 0 && index < taps)) {
          return Invalid("index ", index, " is outside a window of ", taps, " taps");
        }
        const int64_t y = top + static_cast<int>(index) / width;
        const int64_t x = left + static_cast<int>(index) % width;
        if (y < 0 || y >= output[1] || x < 0 || x >= output[2]) continue;
        image[(y * output[2] + x) * output[3] + channel] = op.input(0).data<float>()[i];
      }
    }
    return absl::OkStatus();
  }

  // Where one of `count` windows begins. If they need more room than the output has, they are
  // centred on it.
  static int64_t Origin(int64_t position, int64_t count, int64_t filter, int64_t stride) {
    return position * stride - std::max<int64_t>((count - 1) * (stride - filter) / 2, 0);
  }

  TfLitePoolParams options_{};
};

constexpr Signature kOfFloats = Signature().Types({kTfLiteFloat32});

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_CUSTOM_KERNEL(MAX_POOLING_WITH_ARGMAX_2D, kOfFloats.Outputs(2), PoolWithArgmax)
GEARBOX_CUSTOM_KERNEL(MAX_UNPOOLING_2D, kOfFloats.Inputs(2), Unpool)
