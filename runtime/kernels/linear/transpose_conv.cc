// Transposed convolutions. For each tap of the filter, input pixels are multiplied by that tap's
// matrix and added to the output pixels that they reach.
//
// No option gives the number of groups, so the shapes do. One of the filter's two axes of channels
// is then that of a single group. PyTorch's converter shortens the axis of outputs, and CONV_2D
// that of inputs. Both are read.

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/kernels/linear/linear_kernel.h"
#include "runtime/kernels/linear/packed_weights.h"
#include "runtime/kernels/linear/small_code.h"

namespace gearbox::kernels {
namespace {

template <typename T>
void Accumulate(const void* values, int64_t count, void* totals) {
  for (int64_t i = 0; i < count; ++i)
    static_cast<T*>(totals)[i] += static_cast<const T*>(values)[i];
}

// False if the filter does not fit so many input and output channels.
bool DivideIntoGroups(int64_t inputs, int64_t outputs, WeightLayout& layout) {
  if (layout.columns.size == outputs && layout.depth.size == inputs) return true;
  const bool has_all_inputs = layout.depth.size == inputs;
  WeightLayout::Axis& whole = has_all_inputs ? layout.depth : layout.columns;
  const int64_t part = has_all_inputs ? layout.columns.size : layout.depth.size;
  const int64_t groups = part == 0 ? 0 : (has_all_inputs ? outputs : inputs) / part;
  if (groups == 0 || whole.size % groups != 0) return false;
  whole.size /= groups;
  layout.groups = {groups, whole.size * whole.stride};
  return layout.depth.size * groups == inputs && layout.columns.size * groups == outputs;
}

// `window_` belongs to the convolution being reversed: its inputs are this op's outputs.
class TransposedConvolution : public LinearKernel {
 public:
  absl::Status Invoke(Op& op) override {
    const Operands operands = OperandsOf(op);
    GEARBOX_RETURN_IF_ERROR(weights_.Pack(op, operands.weights));
    GEARBOX_RETURN_IF_ERROR(BeginOutput(operands));
    const PackedMatrix shape = weights_.matrix();
    const int64_t depth = shape.depth * groups_;
    const int64_t channels = shape.columns * groups_;
    const int64_t image_size = window_.outputs() * depth;
    float* totals = totals_.In(op);
    for (int batch = 0; batch < operands.input.dim(0); ++batch) {
      const Staged image =
          StageValues(op, operands.input, ElementAt(operands.input, batch * image_size), image_size,
                      /*asymmetric=*/true);
      std::fill_n(totals, window_.inputs() * channels, 0.0F);
      for (int64_t first = 0; first < window_.outputs(); first += block_rows_) {
        const int64_t rows = std::min(block_rows_, window_.outputs() - first);
        for (int64_t tap = 0; tap < window_.taps(); ++tap) {
          for (int64_t group = 0; group < groups_; ++group) {
            Multiply(image.values + (first * depth + group * shape.depth) * staged_bytes(), depth,
                     rows, weights_.matrix(tap * groups_ + group), sums_.In(op));
            Scatter(sums_.In(op), first, rows, tap, totals + group * shape.columns);
          }
        }
      }
      WriteOutput(
          {totals, channels, batch * window_.inputs(), window_.inputs(), 0, channels, image.scale});
    }
    return absl::OkStatus();
  }

 protected:
  // The shape held by input 0, which must agree with the input's batch size.
  static absl::StatusOr<Shape> ReadOutputShape(const Op& op) {
    const TensorView input = op.input(2);
    GEARBOX_RETURN_IF_ERROR(CheckShape("the output shape", op.input(0), {input.rank()}));
    const Shape shape(absl::Span<const int32_t>(op.input(0).data<int32_t>(), input.rank()));
    GEARBOX_RETURN_IF_ERROR(shape.Check());
    if (shape[0] != input.dim(0)) {
      return Invalid("the output shape is ", shape, ", but must have a batch of ", input.dim(0));
    }
    return shape;
  }

  static absl::Status CheckOperandShapes(TensorView input, TensorView filter, int rank) {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", input, rank));
    GEARBOX_RETURN_IF_ERROR(CheckRank("the filter", filter, rank));
    const int channels = input.dim(rank - 1);
    const int depth = filter.dim(rank - 1);
    if (channels == 0 || depth == 0 || channels % depth != 0) return ChannelMismatch(input, filter);
    return absl::OkStatus();
  }

  // For a filter that is [output channels, height, width, input channels].
  absl::Status Plan2D(Op& op, const TfLiteTransposeConvParams& params, const Shape& output) {
    const Operands operands = OperandsOf(op);
    const auto slide = [&](int axis, int stride) {
      return SlideTransposedWindow(params.padding, operands.input.dim(axis),
                                   static_cast<int>(output[axis]), operands.weights.dim(axis),
                                   stride);
    };
    Volume window;
    GEARBOX_ASSIGN_OR_RETURN(window.height, slide(1, params.stride_height));
    GEARBOX_ASSIGN_OR_RETURN(window.width, slide(2, params.stride_width));
    const int depth = operands.weights.dim(3);
    return Plan(
        op, window,
        {{window.taps(), depth}, {operands.weights.dim(0), window.taps() * depth}, {depth, 1}},
        output);
  }

  // `layout` describes the whole filter, with one matrix for each tap.
  GEARBOX_SMALL_CODE absl::Status Plan(Op& op, const Volume& window, WeightLayout layout,
                                       const Shape& output) {
    const int64_t depth = OperandsOf(op).input.shape().last();
    if (!DivideIntoGroups(depth, output.last(), layout)) {
      return Invalid("a filter of shape ", op.input(1).shape(), " cannot turn ", depth,
                     " channels into an output of shape ", output);
    }
    groups_ = layout.groups.size;
    GEARBOX_RETURN_IF_ERROR(SetOutput(op, output));
    window_ = window;
    ScratchPlan scratch;
    weights_.Plan(op.input(1), arithmetic(), layout, scratch);
    block_rows_ = RowsPerBlock(weights_.matrix(), window.outputs());
    PlanStaging(scratch, window.outputs() * depth);
    sums_ = scratch.Add<float>(block_rows_, weights_.matrix().padded_columns());
    totals_ = scratch.Add<float>(window.inputs(), output.last());
    return scratch.Request(op);
  }

 private:
  void Scatter(const float* sums, int64_t first, int64_t rows, int64_t tap, float* totals) const {
    const PackedMatrix shape = weights_.matrix();
    const auto tap_x = static_cast<int>(tap % window_.width.filter);
    const auto tap_y = static_cast<int>(tap / window_.width.filter % window_.height.filter);
    const auto tap_z = static_cast<int>(tap / window_.width.filter / window_.height.filter);
    Volume::Position position = window_.PositionOf(first);
    for (int64_t row = 0; row < rows; ++row, window_.Advance(position)) {
      const int64_t z = window_.depth.InputAt(position.z, tap_z);
      const int64_t y = window_.height.InputAt(position.y, tap_y);
      const int64_t x = window_.width.InputAt(position.x, tap_x);
      if (std::min({z, y, x}) < 0 || z >= window_.depth.input || y >= window_.height.input ||
          x >= window_.width.input) {
        continue;
      }
      const float* from = sums + row * shape.padded_columns();
      float* to = totals + ((z * window_.height.input + y) * window_.width.input + x) *
                               shape.columns * groups_;
      if (shape.integer) {
        Accumulate<uint32_t>(from, shape.columns, to);
      } else {
        Accumulate<float>(from, shape.columns, to);
      }
    }
  }

  Volume window_;
  int64_t groups_ = 1;
  int64_t block_rows_ = 0;
  PackedWeights weights_;
  ScratchArray<float> sums_;
  ScratchArray<float> totals_;
};

// The inputs are the output's shape, the filter, the image and the bias.
class TransposeConv final : public TransposedConvolution {
  Operands OperandsOf(const Op& op) const override {
    return {op.input(2), op.input(1), op.input(3),
            op.output(), 0,           op.options<TfLiteTransposeConvParams>().activation};
  }

  GEARBOX_SMALL_CODE absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckType("the output shape", op.input(0), {kTfLiteInt32}));
    return LinearKernel::CheckTypes(op);
  }

  GEARBOX_SMALL_CODE absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckOperandShapes(op.input(2), op.input(1), 4));
    if (!op.CanRead({0})) return op.DeferShapes();
    GEARBOX_ASSIGN_OR_RETURN(const Shape output, ReadOutputShape(op));
    return Plan2D(op, op.options<TfLiteTransposeConvParams>(), output);
  }
};

// MediaPipe's Convolution2DTransposeBias. The inputs are the image, the filter and the bias. The
// options are the first fields of TfLiteTransposeConvParams: padding, stride width and height.
class TransposeConvBias final : public TransposedConvolution {
  Operands OperandsOf(const Op& op) const override {
    return {op.input(0), op.input(1), op.input(2), op.output(), 0, kTfLiteActNone};
  }

  GEARBOX_SMALL_CODE absl::Status CheckTypes(const Op& op) override {
    std::array<int32_t, 3> fields = {};
    if (op.custom_options().size() < sizeof(fields)) {
      return Invalid("its options have ", op.custom_options().size(), " bytes, but need ",
                     sizeof(fields));
    }
    std::memcpy(fields.data(), op.custom_options().data(), sizeof(fields));
    if (fields[0] != kTfLitePaddingSame && fields[0] != kTfLitePaddingValid) {
      return Invalid("the padding must be SAME or VALID");
    }
    params_ = {static_cast<TfLitePadding>(fields[0]), fields[1], fields[2]};
    GEARBOX_RETURN_IF_ERROR(CheckType("the filter", op.input(1), kFloatWeights));
    return LinearKernel::CheckTypes(op);
  }

  GEARBOX_SMALL_CODE absl::Status Prepare(Op& op) override {
    const TensorView input = op.input(0);
    const TensorView filter = op.input(1);
    GEARBOX_RETURN_IF_ERROR(CheckOperandShapes(input, filter, 4));
    const Shape output = {
        input.dim(0), OutputSize(input.dim(1), filter.dim(1), params_.stride_height),
        OutputSize(input.dim(2), filter.dim(2), params_.stride_width), filter.dim(0)};
    GEARBOX_RETURN_IF_ERROR(output.Check());
    return Plan2D(op, params_, output);
  }

  // With SAME padding, MediaPipe trims what a convolution of the input itself would pad.
  int64_t OutputSize(int64_t input, int64_t filter, int64_t stride) const {
    if (stride < 1) return 0;  // Refused with the window.
    const int64_t full = (input - 1) * stride + filter;
    if (params_.padding == kTfLitePaddingValid) return full;
    return full - std::max<int64_t>(0, filter - (input - 1) % stride - 1);
  }

  TfLiteTransposeConvParams params_ = {};
};

// As TRANSPOSE_CONV, with a filter that is [depth, height, width, output channels, input channels].
class Conv3DTranspose final : public TransposedConvolution {
  Operands OperandsOf(const Op& op) const override {
    return {op.input(2), op.input(1), op.input(3),
            op.output(), 3,           op.options<TfLiteConv3DTransposeParams>().activation};
  }

  GEARBOX_SMALL_CODE absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckType("the output shape", op.input(0), {kTfLiteInt32}));
    GEARBOX_RETURN_IF_ERROR(CheckType("the filter", op.input(1), kFloatWeights));
    return LinearKernel::CheckTypes(op);
  }

  GEARBOX_SMALL_CODE absl::Status Prepare(Op& op) override {
    const TensorView input = op.input(2);
    const TensorView filter = op.input(1);
    const auto& params = op.options<TfLiteConv3DTransposeParams>();
    GEARBOX_RETURN_IF_ERROR(CheckOperandShapes(input, filter, 5));
    if (!op.CanRead({0})) return op.DeferShapes();
    GEARBOX_ASSIGN_OR_RETURN(const Shape output, ReadOutputShape(op));
    const auto slide = [&](int axis, int stride, int dilation) {
      return SlideTransposedWindow(params.padding, input.dim(axis + 1),
                                   static_cast<int>(output[axis + 1]), filter.dim(axis), stride,
                                   dilation);
    };
    Volume window;
    GEARBOX_ASSIGN_OR_RETURN(window.depth,
                             slide(0, params.stride_depth, params.dilation_depth_factor));
    GEARBOX_ASSIGN_OR_RETURN(window.height,
                             slide(1, params.stride_height, params.dilation_height_factor));
    GEARBOX_ASSIGN_OR_RETURN(window.width,
                             slide(2, params.stride_width, params.dilation_width_factor));
    const int64_t columns = filter.dim(3);
    const int64_t depth = filter.dim(4);
    return Plan(op, window, {{window.taps(), columns * depth}, {columns, depth}, {depth, 1}},
                output);
  }
};

constexpr Signature kTransposed = Signature().Inputs(3, 4).With(Signature::kOptions);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(TRANSPOSE_CONV, kTransposed.Types(kLinearTypes, 2), TransposeConv)
GEARBOX_KERNEL(CONV_3D_TRANSPOSE, kTransposed.Types({kTfLiteFloat32}, 2), Conv3DTranspose)
GEARBOX_CUSTOM_KERNEL(CONVOLUTION_2D_TRANSPOSE_BIAS, Signature().Inputs(3).Types({kTfLiteFloat32}),
                      TransposeConvBias)
