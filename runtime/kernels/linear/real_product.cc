// Everything is computed on real values. Float activations are first rounded to the steps that
// LiteRT quantises them to, and quantised ones are dequantised. The weights are dequantised one
// stored row at a time, which then meets every row of activations, so they are never held as
// floats.

#include "runtime/kernels/linear/real_product.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/arrays/scale_runs.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/option_map.h"
#include "runtime/kernels/framework/quantization.h"
#include "runtime/kernels/linear/arithmetic.h"
#include "runtime/kernels/linear/dot.h"
#include "runtime/kernels/linear/product_shape.h"
#include "runtime/kernels/linear/scratch.h"
#include "runtime/kernels/linear/small_code.h"

namespace gearbox::kernels {
namespace {

// The one family of `quant_spec`: int2 weights, and int4 activations in blocks whose scales are
// powers of two.
struct Int4Activations {
  static constexpr int64_t kBlock = 32;

  static absl::StatusOr<Int4Activations> Parse(const TfLiteFullyConnectedParams& params) {
    OptionMap spec({params.quant_spec, static_cast<size_t>(params.quant_spec_size)});
    const std::string name = spec.Text("spec");
    const double dilation = spec.Number("act_dilation", NAN);
    GEARBOX_RETURN_IF_ERROR(spec.status());
    const bool is_centred = name == "cint2_fp32_int4_e8m0_drq";
    if (!is_centred && name != "int2_fp32_int4_e8m0_drq") {
      return Unsupported("'", name, "' is unknown");
    }
    if (!std::isfinite(dilation) || dilation < 0) {
      return Invalid("act_dilation must be a finite number that is not negative");
    }
    return Int4Activations{static_cast<float>(7 + dilation), is_centred ? 0.5F : 0};
  }

  void Round(float* values, int64_t count) const {
    for (float* block = values; block != values + count; block += kBlock) {
      float largest = 0;
      for (int i = 0; i < kBlock; ++i) largest = std::max(largest, std::abs(block[i]));
      const float scale = std::max(std::exp2(std::ceil(std::log2(largest / reach))), 0x1p-149F);
      for (int i = 0; i < kBlock; ++i) {
        block[i] = std::clamp(std::rint(block[i] / scale), -8.0F, 7.0F) * scale;
      }
    }
  }

  float reach;          // How many steps a block's largest magnitude may be.
  float weight_offset;  // In steps. Centred weights lie halfway between the integers.
};

// Gives the real values of a float or quantised tensor.
class Reader {
 public:
  Reader(const Op& op, TensorView tensor) : tensor_(tensor) {
    if (tensor.type() != kTfLiteFloat32) runs_.emplace(op, tensor);
  }

  void Read(int64_t first, int64_t count, float* real) const {
    if (runs_) {
      runs_->Dequantize(tensor_.type(), tensor_.data<void>(), first, count, real);
    } else {
      std::copy_n(tensor_.data<float>() + first, count, real);
    }
  }

 private:
  TensorView tensor_;
  std::optional<ScaleRuns> runs_;
};

// The quantiser takes any constant of a BATCH_MATMUL for weights, the left one too.
bool HasWeightsFirst(const Op& op, ProductOp kind) {
  return kind == ProductOp::kBatchMatMul && op.input(0).type() != kTfLiteFloat32 &&
         op.input(0).is_quantized() && op.output().type() == kTfLiteFloat32;
}

class RealProduct final : public Kernel {
 public:
  explicit RealProduct(ProductOp kind) : kind_(kind) {}

 private:
  GEARBOX_SMALL_CODE absl::Status CheckTypes(const Op& op) override {
    const TensorView input = op.input(0);
    const TensorView bias = op.input(2);
    if (op.input(1).is_sparse()) return Unsupported("the weights are sparse");
    const bool has_weights_first = HasWeightsFirst(op, kind_);
    if (!has_weights_first || op.input(1).type() != kTfLiteFloat32) {
      GEARBOX_RETURN_IF_ERROR(
          CheckType("the weight tensor", op.input(1), kQuantizedTypes | kPackedTypes));
    }
    if (!has_weights_first) {
      GEARBOX_RETURN_IF_ERROR(CheckType("the output", op.output(), {input.type()}));
    }
    if (op.output().type() != kTfLiteFloat32) {
      GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the input", input));
      GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the output", op.output()));
    }
    if (bias.present()) {
      GEARBOX_RETURN_IF_ERROR(CheckType("the bias", bias, kFloatTypes | kSignedTypes));
      if (kSignedTypes.contains(bias.type()) && !bias.is_quantized()) {
        return Invalid("the bias is ", TypeName(bias.type()), " but has no quantisation scale");
      }
    }
    if (kind_ == ProductOp::kFullyConnected) return ReadLayerOptions(op);
    is_asymmetric_ = op.options<TfLiteBatchMatMulParams>().asymmetric_quantize_inputs;
    return absl::OkStatus();
  }

  GEARBOX_SMALL_CODE absl::Status ReadLayerOptions(const Op& op) {
    const auto& params = op.options<TfLiteFullyConnectedParams>();
    if (params.weights_format != kTfLiteFullyConnectedWeightsFormatDefault) {
      return Unsupported("the weights are in a shuffled format");
    }
    GEARBOX_ASSIGN_OR_RETURN(range_, ActivationRange(params.activation));
    const TensorView weights = op.input(1);
    is_asymmetric_ = params.asymmetric_quantize_inputs || weights.blockwise() != nullptr;
    if (params.quant_spec_size <= 0) return absl::OkStatus();
    const absl::StatusOr<Int4Activations> spec = Int4Activations::Parse(params);
    if (!spec.ok()) return At("quant_spec", spec.status());
    spec_ = *spec;
    if (op.input(0).type() != kTfLiteFloat32 || weights.type() != kTfLiteInt2 ||
        weights.has_scale_tensor() || weights.quantized_axis() != 0) {
      return Invalid("quant_spec needs a float input, and int2 weights with a scale for each row");
    }
    return absl::OkStatus();
  }

  GEARBOX_SMALL_CODE absl::Status Prepare(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(shape_, kind_ == ProductOp::kFullyConnected
                                         ? ProductShape::OfFullyConnected(op)
                                         : ProductShape::OfBatchMatMul(op));
    for (const int index : {0, 1}) {
      if (op.input(index).type() == kTfLiteFloat32) continue;
      const char* role = index == 0 ? "the input" : "the weight tensor";
      GEARBOX_RETURN_IF_ERROR(ScaleRuns::Check(op, role, op.input(index)));
    }
    if (op.input(2).present()) {
      GEARBOX_RETURN_IF_ERROR(CheckElements("the bias", op.input(2), shape_.columns));
    }
    if (spec_ && shape_.depth % Int4Activations::kBlock != 0) {
      return Invalid("quant_spec needs rows that are a multiple of ", Int4Activations::kBlock,
                     " long, not ", shape_.depth);
    }
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(shape_.output));
    ScratchPlan scratch;
    left_ = scratch.Add<float>(shape_.rows, shape_.depth);
    steps_ = scratch.Add<int16_t>(shape_.depth);
    row_ = scratch.Add<float>(std::max(shape_.depth, shape_.columns));
    sums_ = scratch.Add<float>(shape_.rows, shape_.columns);
    return scratch.Request(op);
  }

  absl::Status Invoke(Op& op) override {
    const TensorView output = op.output();
    const Converter writer =
        output.type() == kTfLiteFloat32
            ? Converter::Cast(kTfLiteFloat32, kTfLiteFloat32)
            : Converter::Quantize(output.type(), output.scale(), output.zero_point());
    const int64_t size = shape_.rows * shape_.columns;
    float* sums = sums_.In(op);
    for (int64_t batch = 0; batch < shape_.batches.elements(); ++batch) {
      ReadLeft(op, shape_.LeftMatrix(batch));
      StartFromBias(op);
      AddProducts(op, shape_.RightMatrix(batch));
      for (int64_t i = 0; i < size; ++i) sums[i] = range_.Clamp(sums[i]);
      writer.Run(sums, 0, output.data<void>(), batch * size, size);
    }
    return absl::OkStatus();
  }

  void ReadLeft(const Op& op, int64_t matrix) const {
    const TensorView input = op.input(0);
    const bool is_float = input.type() == kTfLiteFloat32;
    const Reader reader(op, input);
    const int64_t depth = shape_.depth;
    const int64_t first = matrix * shape_.rows * depth;
    int16_t* steps = steps_.In(op);
    for (int64_t row = 0; row < shape_.rows; ++row) {
      float* values = left_.In(op) + row * depth;
      if (!shape_.is_left_transposed) {
        reader.Read(first + row * depth, depth, values);
      }
      for (int64_t i = 0; shape_.is_left_transposed && i < depth; ++i) {
        reader.Read(first + i * shape_.rows + row, 1, values + i);
      }
      if (spec_) {
        spec_->Round(values, depth);
      } else if (is_float) {
        const float scale = QuantizeDynamically(values, depth, is_asymmetric_, steps);
        for (int64_t i = 0; i < depth; ++i) values[i] = static_cast<float>(steps[i]) * scale;
      }
    }
  }

  void StartFromBias(const Op& op) const {
    const TensorView bias = op.input(2);
    float* first_row = sums_.In(op);
    std::fill_n(first_row, shape_.columns, 0.0F);
    if (bias.present()) {
      Converter::Cast(bias.type(), kTfLiteFloat32)
          .Run(bias.data<void>(), 0, first_row, 0, shape_.columns);
      for (int64_t i = 0; kSignedTypes.contains(bias.type()) && i < shape_.columns; ++i) {
        const int64_t channel = i % static_cast<int64_t>(bias.scales().size());
        first_row[i] =
            (first_row[i] - static_cast<float>(bias.zero_point(channel))) * bias.scale(channel);
      }
    }
    for (int64_t row = 1; row < shape_.rows; ++row) {
      std::copy_n(first_row, shape_.columns, first_row + row * shape_.columns);
    }
  }

  void AddProducts(const Op& op, int64_t matrix) const {
    const TensorView weights = op.input(1);
    const Reader reader(op, weights);
    const int64_t depth = shape_.depth;
    const int64_t columns = shape_.columns;
    const int64_t lines = shape_.is_right_transposed ? columns : depth;
    const int64_t length = shape_.is_right_transposed ? depth : columns;
    const float* left = left_.In(op);
    float* values = row_.In(op);
    float* sums = sums_.In(op);
    for (int64_t line = 0; line < lines; ++line) {
      reader.Read((matrix * lines + line) * length, length, values);
      if (spec_) {
        const float offset = spec_->weight_offset * weights.scale(line);
        for (int64_t i = 0; i < length; ++i) values[i] += offset;
      }
      for (int64_t row = 0; row < shape_.rows; ++row) {
        if (shape_.is_right_transposed) {
          sums[row * columns + line] += Vectorized<Dot>(left + row * depth, values, depth);
        } else {
          Vectorized<AddMultiple>(left[row * depth + line], values, columns, sums + row * columns);
        }
      }
    }
  }

  ProductOp kind_;
  bool is_asymmetric_ = false;
  Range<float> range_ = {-INFINITY, INFINITY};
  std::optional<Int4Activations> spec_;
  ProductShape shape_;
  ScratchArray<float> left_;
  ScratchArray<int16_t> steps_;
  ScratchArray<float> row_;
  ScratchArray<float> sums_;
};

}  // namespace

bool NeedsRealProduct(const Op& op, ProductOp kind) {
  const TensorView weights = op.input(1);
  if (kind == ProductOp::kBatchMatMul)
    return weights.has_scale_tensor() || HasWeightsFirst(op, kind);
  if (op.options<TfLiteFullyConnectedParams>().quant_spec_size > 0) return true;
  const bool packs = weights.blockwise() != nullptr && weights.blockwise()->zero_point < 0 &&
                     op.input(0).type() == kTfLiteFloat32 &&
                     TypeSet{kTfLiteInt8, kTfLiteInt4, kTfLiteInt2}.contains(weights.type());
  return weights.has_scale_tensor() && !packs;
}

std::unique_ptr<Kernel> MakeRealProduct(ProductOp kind) {
  return std::make_unique<RealProduct>(kind);
}

}  // namespace gearbox::kernels
