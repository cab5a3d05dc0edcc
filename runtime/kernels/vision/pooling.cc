// AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D. Padding takes no part in a window, and quantised
// values are pooled as they are stored.
//
// Each window is clipped to the image first, so the inner loop has no test for padding. That loop
// runs over a pixel's channels, which are contiguous, and updates one total for each, so the
// compiler can vectorise it.

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "runtime/c/views/window.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/framework/quantization.h"

namespace gearbox::kernels {
namespace {

// How to reduce a window. `Total` holds one channel's running result.
template <typename T>
struct Maximum {
  using Total = T;
  static constexpr Total kStart = std::numeric_limits<T>::lowest();
  static Total Add(Total total, T value) { return std::max(total, value); }
  static T Finish(Total total, int /*count*/) { return total; }
};

template <typename T>
struct Average {
  using Total = std::conditional_t<std::is_integral_v<T>, int64_t, float>;
  static constexpr Total kStart = 0;
  static Total Add(Total total, T value) { return total + value; }
  static T Finish(Total total, int count) {
    if constexpr (std::is_integral_v<T>) total += total > 0 ? count / 2 : -(count / 2);
    return static_cast<T>(total / static_cast<Total>(count));
  }
};

template <typename T>
struct RootMeanSquare {
  using Total = T;
  static constexpr Total kStart = 0;
  static Total Add(Total total, T value) { return total + value * value; }
  static T Finish(Total total, int count) { return std::sqrt(total / static_cast<T>(count)); }
};

class Pool : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckType("the output", op.output(), {op.input(0).type()}));
    const TfLiteFusedActivation activation = op.options<TfLitePoolParams>().activation;
    GEARBOX_ASSIGN_OR_RETURN(range_, ActivationRange(activation));
    if (op.output().type() == kTfLiteFloat32) return absl::OkStatus();
    Range<int32_t> stored = {std::numeric_limits<int16_t>::min(),
                             std::numeric_limits<int16_t>::max()};
    if (activation != kTfLiteActNone) {
      GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the output", op.output()));
      GEARBOX_ASSIGN_OR_RETURN(stored, QuantizedActivationRange(activation, op.output()));
    }
    range_ = {static_cast<float>(stored.min), static_cast<float>(stored.max)};
    return absl::OkStatus();
  }

  absl::Status Prepare(Op& op) override {
    const TensorView input = op.input(0);
    const auto& params = op.options<TfLitePoolParams>();
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", input, 4));
    GEARBOX_ASSIGN_OR_RETURN(height_, SlideWindow(params.padding, input.dim(1),
                                                  params.filter_height, params.stride_height));
    GEARBOX_ASSIGN_OR_RETURN(width_, SlideWindow(params.padding, input.dim(2), params.filter_width,
                                                 params.stride_width));
    GEARBOX_RETURN_IF_ERROR(
        op.SetOutputShape({input.dim(0), height_.output, width_.output, input.dim(3)}));
    return op.RequestScratch(input.dim(3) * int64_t{sizeof(int64_t)});
  }

 protected:
  template <template <typename> class Reduction, typename T>
  absl::Status Run(const Op& op) const {
    const TensorView input = op.input(0);
    const int64_t channels = input.dim(3);
    auto* totals = op.scratch<typename Reduction<T>::Total>();
    const Range<T> range = {Narrow<T>(range_.min), Narrow<T>(range_.max)};
    T* output = op.output().data<T>();
    for (int64_t batch = 0; batch < input.dim(0); ++batch) {
      const T* image = input.data<T>() + batch * height_.input * width_.input * channels;
      for (int y = 0; y < height_.output; ++y) {
        for (int x = 0; x < width_.output; ++x, output += channels) {
          const int count = Reduce<Reduction<T>>(image, y, x, channels, totals);
          for (int64_t i = 0; i < channels; ++i) {
            output[i] = range.Clamp(Reduction<T>::Finish(totals[i], count));
          }
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  template <typename T>
  static T Narrow(float bound) {
    if constexpr (std::is_integral_v<T>) return RoundToQuantized<T>(bound, 0);
    return static_cast<T>(bound);
  }

  // Returns the number of pixels in the window, which is never 0.
  template <typename Reduction, typename T>
  int Reduce(const T* image, int y, int x, int64_t channels,
             typename Reduction::Total* __restrict totals) const {
    const WindowAxis::Taps rows = height_.TapsAt(y);
    const WindowAxis::Taps columns = width_.TapsAt(x);
    std::fill_n(totals, channels, Reduction::kStart);
    for (int row = rows.begin; row < rows.end; ++row) {
      const T* pixel = image + channels * (height_.InputAt(y, row) * width_.input +
                                           width_.InputAt(x, columns.begin));
      for (int column = 0; column < columns.count(); ++column, pixel += channels) {
        for (int64_t i = 0; i < channels; ++i) totals[i] = Reduction::Add(totals[i], pixel[i]);
      }
    }
    return rows.count() * columns.count();
  }

  WindowAxis height_;
  WindowAxis width_;
  Range<float> range_ = {};  // Of stored values.
};

template <template <typename> class Reduction>
class AnyTypePool final : public Pool {
  absl::Status Invoke(Op& op) override {
    switch (op.input(0).type()) {
      case kTfLiteInt8:
        return Run<Reduction, int8_t>(op);
      case kTfLiteUInt8:
        return Run<Reduction, uint8_t>(op);
      case kTfLiteInt16:
        return Run<Reduction, int16_t>(op);
      default:
        return Run<Reduction, float>(op);
    }
  }
};

class L2Pool final : public Pool {
  absl::Status Invoke(Op& op) override { return Run<RootMeanSquare, float>(op); }
};

constexpr Signature kPool =
    Signature().Types(kQuantizedTypes | TypeSet{kTfLiteFloat32}).With(Signature::kOptions);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(AVERAGE_POOL_2D, kPool, AnyTypePool<Average>)
GEARBOX_KERNEL(MAX_POOL_2D, kPool, AnyTypePool<Maximum>)
GEARBOX_KERNEL(L2_POOL_2D, kPool.Types({kTfLiteFloat32}), L2Pool)
