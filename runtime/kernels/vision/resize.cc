// RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR. Quantised values are resized as they are stored, and
// then rescaled if the output is quantised differently.
//
// The mapping is separable, so the source of each column is computed once and serves every row.
// When an image is enlarged, neighbouring output rows share their input rows. Nearest-neighbour
// resizing then copies the row before, and bilinear resizing keeps the two input rows that it has
// already stretched. Positions are computed in TFLite's precision, since a different rounding can
// pick a different pixel.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "base/short_copy.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/framework/quantization.h"
#include "runtime/kernels/linear/scratch.h"
#include "runtime/kernels/linear/simd.h"
#include "runtime/kernels/vision/reals.h"

namespace gearbox::kernels {
namespace {

// How output positions along one axis map to input positions.
struct Sampling {
  template <typename Params>
  Sampling(const Op& op, int axis, const Params& params)
      : size(op.input(0).dim(axis)),
        align_corners(params.align_corners),
        half_pixel(params.half_pixel_centers) {
    // PyTorch's converter has set both for a bilinear resize that aligns the corners.
    if (std::is_same_v<Params, TfLiteResizeBilinearParams> && align_corners) half_pixel = false;
    const int outputs = op.output().dim(axis);
    const int trim = align_corners && outputs > 1 ? 1 : 0;
    input_span = size - trim;
    output_span = outputs - trim;
  }

  float scale() const { return static_cast<float>(input_span) / static_cast<float>(output_span); }

  int64_t Clamp(double position) const {
    return std::clamp<int64_t>(static_cast<int64_t>(position), 0, size - 1);
  }

  int64_t Nearest(int64_t output) const {
    const float position = (static_cast<float>(output) + (half_pixel ? 0.5F : 0)) * scale();
    return Clamp(align_corners ? std::round(position) : position);
  }

  double Position(int64_t output) const {
    const float offset = half_pixel ? 0.5F : 0;
    const float scaled = (static_cast<float>(output) + offset) * scale();
    return scaled - offset;
  }

  // TFLite's int16 kernel keeps ten fractional bits of the scale, which shows in its results.
  double CoarsePosition(int64_t output) const {
    const int64_t step = (input_span * 1024 + output_span / 2) / output_span;
    const int64_t position = output * step + (half_pixel ? step / 2 - 512 : 0);
    return static_cast<double>(position) / 1024;
  }

  int64_t size;
  bool align_corners;
  bool half_pixel;
  int64_t input_span;
  int64_t output_span;
};

class Resize : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckType("the size", op.input(1), {kTfLiteInt32}));
    GEARBOX_RETURN_IF_ERROR(CheckType("the output", op.output(), {op.input(0).type()}));
    GEARBOX_ASSIGN_OR_RETURN(rescaling_, Rescaling::Between(op.input(0), op.output()));
    return absl::OkStatus();
  }

  absl::Status Prepare(Op& op) override {
    const TensorView input = op.input(0);
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", input, 4));
    GEARBOX_RETURN_IF_ERROR(CheckShape("the size", op.input(1), {2}));
    if (input.dim(1) == 0 || input.dim(2) == 0) {
      return Invalid("the input has shape ", input.shape(), ", with no pixels to sample");
    }
    if (!op.CanRead({1})) return op.DeferShapes();
    const int32_t* size = op.input(1).data<int32_t>();
    if (size[0] < 1 || size[1] < 1) {
      return Invalid("the size is ", size[0], " by ", size[1], ", but must be positive");
    }
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape({input.dim(0), size[0], size[1], input.dim(3)}));
    return RequestScratch(op);
  }

 protected:
  virtual absl::Status RequestScratch(Op& /*op*/) { return absl::OkStatus(); }

  Rescaling rescaling_;
};

class ResizeNearestNeighbor final : public Resize {
  absl::Status RequestScratch(Op& op) override {
    return op.RequestScratch(op.output().dim(2) * int64_t{sizeof(size_t)});
  }

  absl::Status Invoke(Op& op) override {
    const TensorView input = op.input(0);
    const auto& params = op.options<TfLiteResizeNearestNeighborParams>();
    const Sampling rows(op, 1, params);
    const Sampling columns(op, 2, params);
    const int64_t height = op.output().dim(1);
    const int64_t width = op.output().dim(2);
    const size_t pixel = BytesFor(input.type(), input.dim(3));
    auto* offsets = op.scratch<size_t>();
    for (int64_t x = 0; x < width; ++x) offsets[x] = columns.Nearest(x) * pixel;
    char* output = op.output().data<char>();
    const char* previous = nullptr;
    for (int64_t y = 0; y < input.dim(0) * height; ++y, output += width * pixel) {
      const char* row = input.data<char>() +
                        (y / height * rows.size + rows.Nearest(y % height)) * columns.size * pixel;
      if (row == previous) {
        std::memcpy(output, output - width * pixel, width * pixel);
        continue;
      }
      for (int64_t x = 0; x < width; ++x) ShortCopy(row + offsets[x], output + x * pixel, pixel);
      previous = row;
    }
    if (rescaling_.is_identity()) return absl::OkStatus();
    if (input.type() == kTfLiteInt8) Rescale<int8_t>(op.output());
    if (input.type() == kTfLiteUInt8) Rescale<uint8_t>(op.output());
    if (input.type() == kTfLiteInt16) Rescale<int16_t>(op.output());
    return absl::OkStatus();
  }

  template <typename T>
  void Rescale(TensorView output) const {
    T* values = output.data<T>();
    std::transform(values, values + output.elements(), values,
                   [this](T value) { return rescaling_.Apply<T>(value); });
  }
};

// Two neighbours along an axis, and the share of the second.
struct Blend {
  int64_t first;
  int64_t second;
  float share;
};

Blend BlendAt(const Sampling& axis, int64_t output, TfLiteType type) {
  const double position =
      type == kTfLiteInt16 ? axis.CoarsePosition(output) : axis.Position(output);
  const double below = std::floor(position);
  const int64_t first = axis.Clamp(below);
  const int64_t second = axis.Clamp(std::ceil(position));
  // No share is zero, since that times an infinity is NaN.
  return {first, second, first == second ? 0.5F : static_cast<float>(position - below)};
}

template <typename T>
GEARBOX_INLINE void StretchRow(const T* row, const Blend* columns, int64_t width, int64_t channels,
                               float* __restrict stretched) {
  for (int64_t x = 0; x < width; ++x, stretched += channels) {
    const T* left = row + columns[x].first * channels;
    const T* right = row + columns[x].second * channels;
    const float share = columns[x].share;
    for (int64_t i = 0; i < channels; ++i) stretched[i] = left[i] * (1 - share) + right[i] * share;
  }
}

template <typename T>
GEARBOX_INLINE void BlendRows(const float* top, const float* bottom, float share, int64_t count,
                              Rescaling rescaling, T* __restrict output) {
  for (int64_t i = 0; i < count; ++i) {
    const float value = top[i] * (1 - share) + bottom[i] * share;
    if constexpr (std::is_integral_v<T>) {
      output[i] = rescaling.Apply<T>(value);
    } else {
      output[i] = value;
    }
  }
}

// Input rows are stretched to the output's width, each once, and then blended in pairs.
class ResizeBilinear final : public Resize {
  absl::Status RequestScratch(Op& op) override {
    ScratchPlan scratch;
    columns_ = scratch.Add<Blend>(op.output().dim(2));
    stretched_ = scratch.Add<float>(2, op.output().shape().Product(2, 4));
    return scratch.Request(op);
  }

  absl::Status Invoke(Op& op) override {
    const Sampling columns(op, 2, op.options<TfLiteResizeBilinearParams>());
    for (int x = 0; x < op.output().dim(2); ++x) {
      columns_.In(op)[x] = BlendAt(columns, x, op.input(0).type());
    }
    switch (op.input(0).type()) {
      case kTfLiteInt8:
        return Run<int8_t>(op);
      case kTfLiteUInt8:
        return Run<uint8_t>(op);
      case kTfLiteInt16:
        return Run<int16_t>(op);
      default:
        return Run<float>(op);
    }
  }

  template <typename T>
  absl::Status Run(const Op& op) const {
    const TensorView input = op.input(0);
    const Sampling rows(op, 1, op.options<TfLiteResizeBilinearParams>());
    const Shape shape = op.output().shape();
    const int64_t row_size = shape[2] * shape[3];
    // Neighbouring rows differ in parity, which picks the place of each.
    int64_t held[2] = {-1, -1};
    const auto stretch = [&](int64_t row) {
      float* place = stretched_.In(op) + row % 2 * row_size;
      if (held[row % 2] != row) {
        Vectorized<StretchRow<T>>(input.data<T>() + row * input.dim(2) * shape[3], columns_.In(op),
                                  shape[2], shape[3], place);
        held[row % 2] = row;
      }
      return place;
    };
    for (int64_t y = 0; y < shape[0] * shape[1]; ++y) {
      const Blend blend = BlendAt(rows, y % shape[1], input.type());
      const int64_t image = y / shape[1] * rows.size;
      Vectorized<BlendRows<T>>(stretch(image + blend.first), stretch(image + blend.second),
                               blend.share, row_size, rescaling_,
                               op.output().data<T>() + y * row_size);
    }
    return absl::OkStatus();
  }

  ScratchArray<Blend> columns_;
  ScratchArray<float> stretched_;
};

constexpr Signature kResize = Signature().Inputs(2).With(Signature::kOptions);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(RESIZE_BILINEAR, kResize.Types(kQuantizedTypes | TypeSet{kTfLiteFloat32}),
               ResizeBilinear)
GEARBOX_KERNEL(RESIZE_NEAREST_NEIGHBOR, kResize.Types(kPlainTypes), ResizeNearestNeighbor)
