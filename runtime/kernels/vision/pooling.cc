// Average, maximum and L2 pooling over images, and the first two over volumes. Padding takes no
// part in a window. Quantised values are pooled as they are stored, and then rescaled if the output
// is quantised differently.
//
// Each window is clipped to the image first, so the inner loop has no test for padding. That loop
// runs over a pixel's channels, which are contiguous, and updates one total for each, so the
// compiler can vectorise it.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "base/extremes.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/framework/quantization.h"
#include "runtime/kernels/linear/volume.h"
#include "runtime/kernels/vision/pool_options.h"
#include "runtime/kernels/vision/reals.h"

namespace gearbox::kernels {
namespace {

// How to reduce a window. `Total` holds one channel's running result, and `Unrounded` is
// `Finish` before it is rounded to the stored type.
template <typename T>
struct Largest {
  using Total = T;
  static constexpr Total kStart = std::is_integral_v<T> ? std::numeric_limits<T>::lowest()
                                                        : -std::numeric_limits<T>::infinity();
  static Total Add(Total total, T value) { return Maximum(total, value); }
  static T Finish(Total total, int /*count*/) { return total; }
  static float Unrounded(Total total, int /*count*/) { return total; }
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
  static float Unrounded(Total total, int count) {
    return static_cast<float>(total) / static_cast<float>(count);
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
  using ReadOptions = absl::StatusOr<PoolOptions> (*)(const Op& op);

  explicit Pool(ReadOptions read_options) : read_options_(read_options) {}

  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckType("the output", op.output(), {op.input(0).type()}));
    GEARBOX_ASSIGN_OR_RETURN(options_, read_options_(op));
    GEARBOX_ASSIGN_OR_RETURN(rescaling_, Rescaling::Between(op.input(0), op.output()));
    const TfLiteFusedActivation activation = options_.activation;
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
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", input, options_.axes + 2));
    Shape shape = input.shape();
    const std::array<WindowAxis*, 3> windows = {&window_.depth, &window_.height, &window_.width};
    for (int axis = 0; axis < options_.axes; ++axis) {
      WindowAxis& window = *windows[3 - options_.axes + axis];
      GEARBOX_ASSIGN_OR_RETURN(window, SlideWindow(options_.padding, input.dim(axis + 1),
                                                   options_.filter[axis], options_.stride[axis]));
      shape[axis + 1] = window.output;
    }
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(shape));
    return op.RequestScratch(shape.last() * int64_t{sizeof(int64_t)});
  }

 protected:
  template <template <typename> class Reduction, typename T>
  absl::Status Run(const Op& op) const {
    const TensorView input = op.input(0);
    const int64_t channels = input.shape().last();
    auto* totals = op.scratch<typename Reduction<T>::Total>();
    T* output = op.output().data<T>();
    for (int64_t batch = 0; batch < input.dim(0); ++batch) {
      const T* image = input.data<T>() + batch * window_.inputs() * channels;
      Volume::Position position = {};
      for (; position.z < window_.depth.output; window_.Advance(position), output += channels) {
        const int count = Reduce<Reduction<T>>(image, position, channels, totals);
        Write<Reduction<T>>(totals, count, channels, output);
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
  int Reduce(const T* image, Volume::Position position, int64_t channels,
             typename Reduction::Total* __restrict totals) const {
    const auto& [depth, height, width] = window_;
    const WindowAxis::Taps planes = depth.TapsAt(position.z);
    const WindowAxis::Taps rows = height.TapsAt(position.y);
    const WindowAxis::Taps columns = width.TapsAt(position.x);
    std::fill_n(totals, channels, Reduction::kStart);
    for (int plane = planes.begin; plane < planes.end; ++plane) {
      for (int row = rows.begin; row < rows.end; ++row) {
        const int64_t line =
            depth.InputAt(position.z, plane) * height.input + height.InputAt(position.y, row);
        const T* pixel =
            image + channels * (line * width.input + width.InputAt(position.x, columns.begin));
        for (int column = 0; column < columns.count(); ++column, pixel += channels) {
          for (int64_t i = 0; i < channels; ++i) totals[i] = Reduction::Add(totals[i], pixel[i]);
        }
      }
    }
    return planes.count() * rows.count() * columns.count();
  }

  template <typename Reduction, typename T>
  void Write(const typename Reduction::Total* totals, int count, int64_t channels,
             T* __restrict output) const {
    const Range<T> range = {Narrow<T>(range_.min), Narrow<T>(range_.max)};
    if constexpr (std::is_integral_v<T>) {
      if (!rescaling_.is_identity()) {
        for (int64_t i = 0; i < channels; ++i) {
          output[i] = range.Clamp(rescaling_.Apply<T>(Reduction::Unrounded(totals[i], count)));
        }
        return;
      }
    }
    for (int64_t i = 0; i < channels; ++i)
      output[i] = range.Clamp(Reduction::Finish(totals[i], count));
  }

  ReadOptions read_options_;
  PoolOptions options_ = {};
  Volume window_;
  Rescaling rescaling_;
  Range<float> range_ = {};  // Of stored values.
};

template <template <typename> class Reduction>
class AnyTypePool : public Pool {
 public:
  using Pool::Pool;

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

template <template <typename> class Reduction, Pool::ReadOptions kReadOptions>
struct PoolOf final : AnyTypePool<Reduction> {
  PoolOf() : AnyTypePool<Reduction>(kReadOptions) {}
};

struct L2Pool final : Pool {
  L2Pool() : Pool(BuiltinPoolOptions) {}

  absl::Status Invoke(Op& op) override { return Run<RootMeanSquare, float>(op); }
};

constexpr Signature kPool3D = Signature().Types(kQuantizedTypes | TypeSet{kTfLiteFloat32});
constexpr Signature kPool = kPool3D.With(Signature::kOptions);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(AVERAGE_POOL_2D, kPool, PoolOf<Average, BuiltinPoolOptions>)
GEARBOX_KERNEL(MAX_POOL_2D, kPool, PoolOf<Largest, BuiltinPoolOptions>)
GEARBOX_KERNEL(L2_POOL_2D, kPool.Types({kTfLiteFloat32}), L2Pool)
GEARBOX_CUSTOM_KERNEL(AVG_POOL_3D, kPool3D, PoolOf<Average, CustomPool3DOptions>)
GEARBOX_CUSTOM_KERNEL(AVERAGE_POOL_3D, kPool3D, PoolOf<Average, CustomPool3DOptions>)
GEARBOX_CUSTOM_KERNEL(MAX_POOL_3D, kPool3D, PoolOf<Largest, CustomPool3DOptions>)
GEARBOX_CUSTOM_KERNEL(FLEX_AVG_POOL_3D, kPool3D, PoolOf<Average, FlexPool3DOptions>)
GEARBOX_CUSTOM_KERNEL(FLEX_MAX_POOL_3D, kPool3D, PoolOf<Largest, FlexPool3DOptions>)
