// CONV_2D and CONV_3D, as matrix products of image patches and the filter. For a block of output
// pixels, the input under each window is copied into one row, with zeros for padding (im2col). The
// block is small enough to stay in the cache, and a 1x1 convolution needs no copy. OutputStage then
// turns the sums into results.

#include <algorithm>
#include <cstring>

#include "runtime/kernels/linear/linear_kernel.h"
#include "runtime/kernels/linear/packed_weights.h"
#include "runtime/kernels/linear/small_code.h"

namespace gearbox::kernels {
namespace {

// One group's channels of a staged image.
struct Image {
  const char* pixels;
  int64_t pixel_stride;  // In bytes.
  int64_t pixel_bytes;
};

// Copies the pixels under the window at `position` to `patch`, with zeros for padding.
void GatherPatch(const Volume& window, const Image& image, Volume::Position position, char* patch) {
  const WindowAxis::Taps zs = window.depth.TapsAt(position.z);
  const WindowAxis::Taps ys = window.height.TapsAt(position.y);
  const WindowAxis::Taps xs = window.width.TapsAt(position.x);
  if (int64_t{zs.count()} * ys.count() * xs.count() != window.taps()) {
    std::memset(patch, 0, window.taps() * image.pixel_bytes);
  }
  const bool contiguous = window.width.dilation == 1 && image.pixel_stride == image.pixel_bytes;
  const int run = contiguous ? xs.count() : 1;
  for (int z = zs.begin; z < zs.end; ++z) {
    const int64_t plane = window.depth.InputAt(position.z, z) * window.height.input;
    for (int y = ys.begin; y < ys.end; ++y) {
      const int64_t row = (plane + window.height.InputAt(position.y, y)) * window.width.input;
      const int64_t first_tap = (int64_t{z} * window.height.filter + y) * window.width.filter;
      for (int x = xs.begin; x < xs.end; x += run) {
        std::memcpy(patch + (first_tap + x) * image.pixel_bytes,
                    image.pixels + (row + window.width.InputAt(position.x, x)) * image.pixel_stride,
                    run * image.pixel_bytes);
      }
    }
  }
}

[[gnu::noinline]] void GatherPatches(const Volume& window, const Image& image, int64_t first,
                                     int64_t count, int64_t patch_bytes, char* patches) {
  Volume::Position position = window.PositionOf(first);
  for (int64_t row = 0; row < count; ++row, window.Advance(position)) {
    GatherPatch(window, image, position, patches + row * patch_bytes);
  }
}

class Convolution : public LinearKernel {
 public:
  GEARBOX_SMALL_CODE absl::Status Invoke(Op& op) override {
    const Operands operands = OperandsOf(op);
    GEARBOX_RETURN_IF_ERROR(weights_.Pack(op, operands.weights));
    GEARBOX_RETURN_IF_ERROR(BeginOutput(operands));
    const int64_t image_size = window_.inputs() * input_channels_;
    const bool asymmetric = arithmetic() == Arithmetic::kDynamic && IsAsymmetric(operands.weights);
    for (int batch = 0; batch < operands.input.dim(0); ++batch) {
      const Staged image =
          StageValues(op, operands.input, ElementAt(operands.input, batch * image_size), image_size,
                      asymmetric);
      for (int64_t first = 0; first < window_.outputs(); first += block_rows_) {
        for (int64_t group = 0; group < groups_; ++group) {
          ComputeBlock(op, image, batch, first, group);
        }
      }
    }
    return absl::OkStatus();
  }

 protected:
  // `layout` has one matrix for each group.
  GEARBOX_SMALL_CODE absl::Status Plan(Op& op, const Volume& window, const WeightLayout& layout,
                                       const Shape& output) {
    GEARBOX_RETURN_IF_ERROR(SetOutput(op, output));
    window_ = window;
    groups_ = layout.matrices.size;
    input_channels_ = op.input(0).shape().last();
    ScratchPlan scratch;
    weights_.Plan(op.input(1), arithmetic(), layout, scratch);
    block_rows_ = RowsPerBlock(weights_.matrix(), window.outputs());
    PlanStaging(scratch, window.inputs() * input_channels_);
    patches_ =
        scratch.Add<char>(IsPointwise() ? 0 : block_rows_, layout.depth.size * staged_bytes());
    sums_ = scratch.Add<float>(block_rows_, weights_.matrix().padded_columns());
    return scratch.Request(op);
  }

 private:
  // Whether each pixel is its own patch.
  bool IsPointwise() const { return window_.taps() == 1 && window_.outputs() == window_.inputs(); }

  // No option says how to quantise activations: TFLite goes by the filter's scales and groups.
  bool IsAsymmetric(TensorView filter) const { return groups_ > 1 || filter.has_unequal_scales(); }

  void ComputeBlock(const Op& op, const Staged& staged, int batch, int64_t first, int64_t group) {
    const PackedMatrix filter = weights_.matrix(group);
    const int64_t rows = std::min(block_rows_, window_.outputs() - first);
    const int64_t pixel_bytes = input_channels_ / groups_ * staged_bytes();
    const Image image = {staged.values + group * pixel_bytes, pixel_bytes * groups_, pixel_bytes};
    if (IsPointwise()) {
      Multiply(image.pixels + first * image.pixel_stride, input_channels_, rows, filter,
               sums_.In(op));
    } else {
      char* patches = patches_.In(op);
      GatherPatches(window_, image, first, rows, filter.depth * staged_bytes(), patches);
      Multiply(patches, filter.depth, rows, filter, sums_.In(op));
    }
    WriteOutput({sums_.In(op), filter.padded_columns(), batch * window_.outputs() + first, rows,
                 group * filter.columns, filter.columns, staged.scale});
  }

  Volume window_;
  int64_t groups_ = 1;
  int64_t input_channels_ = 0;
  int64_t block_rows_ = 0;
  PackedWeights weights_;
  ScratchArray<char> patches_;
  ScratchArray<float> sums_;
};

// The filter is [output channels, height, width, input channels of one group].
class Conv2D final : public Convolution {
  Operands OperandsOf(const Op& op) const override {
    return {op.input(0), op.input(1), op.input(2),
            op.output(), 0,           op.options<TfLiteConvParams>().activation};
  }

  GEARBOX_SMALL_CODE absl::Status Prepare(Op& op) override {
    const TensorView input = op.input(0);
    const TensorView filter = op.input(1);
    GEARBOX_ASSIGN_OR_RETURN(const Volume window,
                             SlideFilter2D(op.options<TfLiteConvParams>(), input, filter));
    if (filter.dim(3) == 0 || input.dim(3) == 0 || input.dim(3) % filter.dim(3) != 0) {
      return ChannelMismatch(input, filter);
    }
    const int groups = input.dim(3) / filter.dim(3);
    if (filter.dim(0) % groups != 0) {
      return Invalid("the filter's ", filter.dim(0), " output channels do not divide into ", groups,
                     " groups");
    }
    const int64_t columns = filter.dim(0) / groups;
    const int64_t depth = window.taps() * filter.dim(3);
    return Plan(op, window, {{groups, columns * depth}, {columns, depth}, {depth, 1}},
                {input.dim(0), window.height.output, window.width.output, filter.dim(0)});
  }
};

// The filter is [depth, height, width, input channels, output channels].
class Conv3D final : public Convolution {
  Operands OperandsOf(const Op& op) const override {
    return {op.input(0), op.input(1), op.input(2),
            op.output(), 4,           op.options<TfLiteConv3DParams>().activation};
  }

  GEARBOX_SMALL_CODE absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckType("the filter", op.input(1), kFloatWeights));
    return LinearKernel::CheckTypes(op);
  }

  GEARBOX_SMALL_CODE absl::Status Prepare(Op& op) override {
    const TensorView input = op.input(0);
    const TensorView filter = op.input(1);
    const auto& params = op.options<TfLiteConv3DParams>();
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", input, 5));
    GEARBOX_RETURN_IF_ERROR(CheckRank("the filter", filter, 5));
    if (filter.dim(3) == 0 || input.dim(4) != filter.dim(3)) return ChannelMismatch(input, filter);
    const auto slide = [&](int axis, int stride, int dilation) {
      return SlideWindow(params.padding, input.dim(axis + 1), filter.dim(axis), stride, dilation);
    };
    Volume window;
    GEARBOX_ASSIGN_OR_RETURN(window.depth,
                             slide(0, params.stride_depth, params.dilation_depth_factor));
    GEARBOX_ASSIGN_OR_RETURN(window.height,
                             slide(1, params.stride_height, params.dilation_height_factor));
    GEARBOX_ASSIGN_OR_RETURN(window.width,
                             slide(2, params.stride_width, params.dilation_width_factor));
    const int columns = filter.dim(4);
    return Plan(
        op, window, {{1, 0}, {columns, 1}, {window.taps() * filter.dim(3), columns}},
        {input.dim(0), window.depth.output, window.height.output, window.width.output, columns});
  }
};

constexpr Signature kConvolution = Signature().Inputs(2, 3).With(Signature::kOptions);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(CONV_2D, kConvolution.Types(kLinearTypes), Conv2D)
GEARBOX_KERNEL(CONV_3D, kConvolution.Types({kTfLiteFloat32}), Conv3D)
