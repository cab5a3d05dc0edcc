// DEPTHWISE_CONV_2D. The filter is [1, height, width, output channels], so its channels lie as
// those of a pixel do and it needs no packing. Each output pixel sums only the taps that fall on
// the image, a few vectors of channels at a time. OutputStage then turns a row of sums into
// results.

#include <algorithm>
#include <type_traits>

#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/linear/linear_kernel.h"
#include "runtime/kernels/linear/packed_weights.h"
#include "runtime/kernels/linear/simd.h"
#include "runtime/kernels/linear/small_code.h"

namespace gearbox::kernels {
namespace {

// Integers are summed as unsigned, so that they wrap around.
template <typename T>
using SumOf = std::conditional_t<std::is_integral_v<T>, uint32_t, float>;

// The part of one window that lies on the image. Steps are in elements.
template <typename T>
struct Patch {
  const T* pixels;
  const SumOf<T>* weights;
  int rows;
  int columns;
  int64_t row_step;
  int64_t column_step;
  int64_t weight_row_step;
  int64_t channels;
};

template <int kVectors, typename T>
GEARBOX_INLINE void SumChannels(const Patch<T>& patch, int64_t first, SumOf<T>* sums) {
  Lanes<SumOf<T>> totals[kVectors] = {};
  for (int y = 0; y < patch.rows; ++y) {
    for (int x = 0; x < patch.columns; ++x) {
      const T* pixel = patch.pixels + y * patch.row_step + x * patch.column_step + first;
      const auto* weights = patch.weights + y * patch.weight_row_step + x * patch.channels + first;
#pragma GCC unroll 4
      for (int64_t i = 0; i < kVectors; ++i) {
        totals[i] += Convert<SumOf<T>>(Load(pixel + i * kLanes)) * Load(weights + i * kLanes);
      }
    }
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < kVectors; ++i) Store<SumOf<T>>(totals[i], sums + first + i * kLanes);
}

// The last vector may run past the channels. What it spills, the next pixel's sums overwrite.
template <typename T>
GEARBOX_INLINE void SumPatch(const Patch<T>& patch, SumOf<T>* sums) {
  int64_t channel = 0;
  for (; channel + int64_t{4} * kLanes <= patch.channels; channel += int64_t{4} * kLanes) {
    SumChannels<4>(patch, channel, sums);
  }
  if (channel + int64_t{2} * kLanes <= patch.channels) {
    SumChannels<2>(patch, channel, sums);
    channel += int64_t{2} * kLanes;
  }
  for (; channel < patch.channels; channel += kLanes) SumChannels<1>(patch, channel, sums);
}

// Computes the sums of output row `y`. The image has one channel for each output channel.
template <typename T>
GEARBOX_INLINE void SumRow(const Volume* window, int y, int64_t channels, const void* image,
                           const void* weights, void* sums) {
  const WindowAxis height = window->height;
  const WindowAxis width = window->width;
  const WindowAxis::Taps ys = height.TapsAt(y);
  Patch<T> patch = {};
  patch.row_step = width.input * channels * std::min(height.dilation, height.input);
  patch.column_step = channels * width.dilation;
  patch.weight_row_step = channels * width.filter;
  patch.channels = channels;
  for (int x = 0; x < width.output; ++x) {
    const WindowAxis::Taps xs = width.TapsAt(x);
    patch.columns = xs.count();
    patch.rows = xs.count() == 0 ? 0 : ys.count();
    if (patch.rows != 0) {
      const int64_t pixel = height.InputAt(y, ys.begin) * width.input + width.InputAt(x, xs.begin);
      patch.pixels = static_cast<const T*>(image) + pixel * channels;
      patch.weights = static_cast<const SumOf<T>*>(weights) + ys.begin * patch.weight_row_step +
                      xs.begin * channels;
    }
    SumPatch(patch, static_cast<SumOf<T>*>(sums) + x * channels);
  }
}

template <typename T>
void RepeatEach(const void* values, int64_t count, int64_t times, void* repeated) {
  for (int64_t i = 0; i < count; ++i) {
    std::fill_n(static_cast<T*>(repeated) + i * times, times, static_cast<const T*>(values)[i]);
  }
}

class DepthwiseConv2D final : public LinearKernel {
  Operands OperandsOf(const Op& op) const override {
    return {op.input(0), op.input(1), op.input(2),
            op.output(), 3,           op.options<TfLiteDepthwiseConvParams>().activation};
  }

  GEARBOX_SMALL_CODE absl::Status CheckTypes(const Op& op) override {
    if (op.input(0).type() == kTfLiteFloat32) {
      GEARBOX_RETURN_IF_ERROR(
          CheckType("the filter", op.input(1), kFloatWeights | TypeSet{kTfLiteInt8, kTfLiteInt4}));
    }
    return LinearKernel::CheckTypes(op);
  }

  // The shapes give the depth multiplier: converters have written wrong ones in the options.
  GEARBOX_SMALL_CODE absl::Status Prepare(Op& op) override {
    const TensorView input = op.input(0);
    const TensorView filter = op.input(1);
    GEARBOX_ASSIGN_OR_RETURN(window_,
                             SlideFilter2D(op.options<TfLiteDepthwiseConvParams>(), input, filter));
    if (filter.dim(0) != 1 || input.dim(3) == 0 || filter.dim(3) % input.dim(3) != 0) {
      return ChannelMismatch(input, filter);
    }
    channels_ = filter.dim(3);
    multiplier_ = channels_ / input.dim(3);
    GEARBOX_RETURN_IF_ERROR(
        SetOutput(op, {input.dim(0), window_.height.output, window_.width.output, channels_}));
    ScratchPlan scratch;
    PlanStaging(scratch, window_.inputs() * input.dim(3));
    copy_ = scratch.Add<char>(NeedsCopy() ? window_.inputs() : 0, channels_ * staged_bytes());
    weights_ = scratch.Add<float>(filter.elements());
    sums_ = scratch.Add<float>(window_.width.output, channels_);
    return scratch.Request(op);
  }

  absl::Status Invoke(Op& op) override {
    const Operands operands = OperandsOf(op);
    GEARBOX_RETURN_IF_ERROR(BeginOutput(operands));
    float* weights = weights_.In(op);
    float* sums = sums_.In(op);
    WidenFilter(operands.weights, weights);
    const int64_t image_size = window_.inputs() * operands.input.dim(3);
    const int width = window_.width.output;
    for (int64_t batch = 0; batch < operands.input.dim(0); ++batch) {
      const Staged staged =
          StageValues(op, operands.input, ElementAt(operands.input, batch * image_size), image_size,
                      /*asymmetric=*/true);
      const char* image = NeedsCopy() ? Copy(op, staged.values, image_size) : staged.values;
      for (int y = 0; y < window_.height.output; ++y) {
        if (SumsIntegers(arithmetic())) {
          Vectorized<SumRow<int16_t>>(&window_, y, channels_, image, weights, sums);
        } else {
          Vectorized<SumRow<float>>(&window_, y, channels_, image, weights, sums);
        }
        WriteOutput({sums, channels_, (batch * window_.height.output + y) * width, width, 0,
                     channels_, staged.scale});
      }
    }
    return absl::OkStatus();
  }

  // The loops want a channel for each output channel, and room to load a vector from any of them.
  bool NeedsCopy() const {
    return multiplier_ != 1 || (arithmetic() == Arithmetic::kFloat && channels_ % kLanes != 0);
  }

  GEARBOX_SMALL_CODE const char* Copy(const Op& op, const char* image, int64_t size) const {
    char* copy = copy_.In(op);
    if (multiplier_ == 1) {
      std::copy_n(image, size * staged_bytes(), copy);
    } else if (SumsIntegers(arithmetic())) {
      RepeatEach<int16_t>(image, size, multiplier_, copy);
    } else {
      RepeatEach<float>(image, size, multiplier_, copy);
    }
    return copy;
  }

  // Converts the filter to the type of the sums. That costs about as much as one output pixel.
  GEARBOX_SMALL_CODE void WidenFilter(TensorView filter, float* weights) const {
    const int64_t count = filter.elements();
    const int32_t zero_point = arithmetic() == Arithmetic::kDynamic ? 0 : filter.zero_point();
    const TfLiteType type = filter.type();
    auto* integers = reinterpret_cast<int32_t*>(weights);
    const auto centre = [zero_point](auto value) { return value - zero_point; };
    if (kFloatWeights.contains(type)) {
      Converter::Cast(type, kTfLiteFloat32).Run(filter.data<void>(), 0, weights, 0, count);
    } else if (arithmetic() == Arithmetic::kWide) {
      for (int64_t i = 0; i < count; ++i) {
        weights[i] = static_cast<float>(centre(IntegerAt(type, filter.data<void>(), i)));
      }
    } else if (type == kTfLiteInt8) {
      std::transform(filter.data<int8_t>(), filter.data<int8_t>() + count, integers, centre);
    } else if (type == kTfLiteUInt8) {
      std::transform(filter.data<uint8_t>(), filter.data<uint8_t>() + count, integers, centre);
    } else {
      for (int64_t i = 0; i < count; ++i) {
        integers[i] = centre(IntegerAt(type, filter.data<void>(), i));
      }
    }
  }

  Volume window_;
  int64_t channels_ = 0;
  int64_t multiplier_ = 1;
  ScratchArray<char> copy_;
  ScratchArray<float> weights_;
  ScratchArray<float> sums_;
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(DEPTHWISE_CONV_2D,
               Signature().Inputs(2, 3).Types(kLinearTypes).With(Signature::kOptions),
               DepthwiseConv2D)
