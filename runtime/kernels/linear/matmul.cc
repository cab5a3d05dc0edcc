// FULLY_CONNECTED and BATCH_MATMUL. The right side is packed, and the left side passes in blocks of
// rows that stay in the cache. Quantised rows are first widened to int16, less their zero point, so
// that one integer product serves every 8-bit type. OutputStage then turns the sums into results.

#include <algorithm>
#include <memory>
#include <vector>

#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/linear/linear_kernel.h"
#include "runtime/kernels/linear/packed_fully_connected.h"
#include "runtime/kernels/linear/packed_weights.h"
#include "runtime/kernels/linear/product_shape.h"
#include "runtime/kernels/linear/real_product.h"
#include "runtime/kernels/linear/simd.h"
#include "runtime/kernels/linear/small_code.h"

namespace gearbox::kernels {
namespace {

class MatrixProduct : public LinearKernel {
 protected:
  // For products of up to `rows` rows of `depth` values.
  GEARBOX_SMALL_CODE void Plan(const Op& op, const WeightLayout& layout, int64_t rows,
                               int64_t depth, ScratchPlan& scratch) {
    weights_.Plan(op.input(1), arithmetic(), layout, scratch);
    depth_ = depth;
    block_rows_ = RowsPerBlock(weights_.matrix(), rows);
    PlanStaging(scratch, block_rows_ * depth);
    row_scales_ = scratch.Add<float>(block_rows_);
    sums_ = scratch.Add<float>(block_rows_, weights_.matrix().padded_columns());
  }

  // Stages up to a block of rows. With dynamic arithmetic each gets its own scale.
  const char* StageRows(const Op& op, const char* values, int64_t rows, bool asymmetric) const {
    const TensorView input = op.input(0);
    if (arithmetic() != Arithmetic::kDynamic) {
      return StageValues(op, input, values, rows * depth_, asymmetric).values;
    }
    const char* first = nullptr;
    for (int64_t row = 0; row < rows; ++row) {
      const Staged staged = StageValues(op, input, values + row * depth_ * sizeof(float), depth_,
                                        asymmetric, row * depth_);
      row_scales_.In(op)[row] = staged.scale;
      if (row == 0) first = staged.values;
    }
    return first;
  }

  // Computes `rows` rows of the output, starting at `first_row`, from as many rows at `values`.
  void MultiplyRows(const Op& op, const char* values, int64_t rows, const PackedMatrix& weights,
                    int64_t first_row, bool asymmetric) const {
    float* sums = sums_.In(op);
    const int64_t stride = weights.padded_columns();
    for (int64_t done = 0; done < rows; done += block_rows_) {
      const int64_t count = std::min(block_rows_, rows - done);
      const char* block = values + BytesFor(op.input(0).type(), done * depth_);
      Multiply(StageRows(op, block, count, asymmetric), depth_, count, weights, sums);
      if (arithmetic() != Arithmetic::kDynamic) {
        WriteOutput({sums, stride, first_row + done, count, 0, weights.columns, 1});
        continue;
      }
      for (int64_t row = 0; row < count; ++row) {
        WriteOutput({sums + row * stride, stride, first_row + done + row, 1, 0, weights.columns,
                     row_scales_.In(op)[row]});
      }
    }
  }

  PackedWeights weights_;
  int64_t depth_ = 0;
  int64_t block_rows_ = 0;
  ScratchArray<float> row_scales_;
  ScratchArray<float> sums_;
};

// Of a float32 or float16 tensor.
GEARBOX_SMALL_CODE void ReadFloats(TensorView tensor, std::vector<float>& values) {
  values.resize(tensor.elements());
  Converter::Cast(tensor.type(), kTfLiteFloat32)
      .Run(tensor.data<void>(), 0, values.data(), 0, tensor.elements());
}

GEARBOX_INLINE void AddScaled(const int32_t* sums, const float* scales, float row_scale,
                              int64_t count, float* __restrict totals) {
  for (int64_t i = 0; i < count; ++i) {
    totals[i] += static_cast<float>(sums[i]) * (scales[i] * row_scale);
  }
}

class FullyConnected final : public MatrixProduct {
  Operands OperandsOf(const Op& op) const override {
    return {op.input(0), op.input(1), op.input(2),
            op.output(), 0,           op.options<TfLiteFullyConnectedParams>().activation};
  }

  TypeSet OtherOutputs(const Operands& operands) const override {
    return operands.input.type() == kTfLiteInt16 ? TypeSet() : TypeSet{kTfLiteInt16};
  }

  GEARBOX_SMALL_CODE absl::Status CheckTypes(const Op& op) override {
    if (op.options<TfLiteFullyConnectedParams>().weights_format !=
        kTfLiteFullyConnectedWeightsFormatDefault) {
      return Unsupported("the weights are in a shuffled format");
    }
    return LinearKernel::CheckTypes(op);
  }

  GEARBOX_SMALL_CODE absl::Status Prepare(Op& op) override {
    const TensorView weights = op.input(1);
    GEARBOX_ASSIGN_OR_RETURN(const ProductShape shape, ProductShape::OfFullyConnected(op));
    const int64_t units = shape.columns;
    const int64_t depth = shape.depth;
    rows_ = shape.rows;
    GEARBOX_RETURN_IF_ERROR(SetOutput(op, shape.output));

    // Each block of a blockwise quantised tensor becomes a matrix of its own.
    WeightLayout layout = {{1, 0}, {units, depth}, {depth, 1}};
    if (const TfLiteBlockwiseQuantization* blockwise = weights.blockwise()) {
      layout.matrices = {depth / blockwise->blocksize, blockwise->blocksize};
      layout.depth.size = blockwise->blocksize;
      GEARBOX_RETURN_IF_ERROR(CheckElements(
          "the tensor of block scales", op.tensor(blockwise->scale), units * layout.matrices.size));
    }
    blocks_ = layout.matrices.size;
    ScratchPlan scratch;
    Plan(op, layout, rows_, depth, scratch);
    return scratch.Request(op);
  }

  absl::Status Invoke(Op& op) override {
    const Operands operands = OperandsOf(op);
    GEARBOX_RETURN_IF_ERROR(weights_.Pack(op, operands.weights));
    if (operands.weights.blockwise() != nullptr) return InvokeBlockwise(op, operands);
    GEARBOX_RETURN_IF_ERROR(BeginOutput(operands));
    MultiplyRows(op, operands.input.data<char>(), rows_, weights_.matrix(), 0, IsAsymmetric(op));
    return absl::OkStatus();
  }

  // For constant int4 weights of ordinary size, TFLite ignores the option.
  bool IsAsymmetric(const Op& op) const {
    const TensorView weights = op.input(1);
    if (weights.type() == kTfLiteInt4 && weights.is_constant() && weights.dim(0) >= 4 &&
        depth_ >= 32 && depth_ % 2 == 0) {
      return false;
    }
    return op.options<TfLiteFullyConnectedParams>().asymmetric_quantize_inputs;
  }

  GEARBOX_SMALL_CODE absl::Status InvokeBlockwise(const Op& op, const Operands& operands) {
    GEARBOX_ASSIGN_OR_RETURN(const Range<float> range, ActivationRange(operands.activation));
    const int64_t units = operands.weights.dim(0);
    if (block_scales_.empty())
      ReadBlockScales(op.tensor(operands.weights.blockwise()->scale), units);
    if (operands.bias.present()) ReadFloats(operands.bias, bias_);
    for (int64_t first = 0; first < rows_; first += block_rows_) {
      const int64_t rows = std::min(block_rows_, rows_ - first);
      float* output = operands.output.data<float>() + first * units;
      std::fill_n(output, rows * units, 0.0F);
      AddBlocks(op, StageRows(op, ElementAt(operands.input, first * depth_), rows, true), rows,
                output);
      const bool has_bias = operands.bias.present();
      for (int64_t i = 0; i < rows * units; ++i) {
        output[i] = range.Clamp(output[i] + (has_bias ? bias_[i % units] : 0));
      }
    }
    return absl::OkStatus();
  }

  [[gnu::noinline]] void AddBlocks(const Op& op, const char* staged, int64_t rows,
                                   float* output) const {
    auto* sums = reinterpret_cast<int32_t*>(sums_.In(op));
    for (int64_t block = 0; block < blocks_; ++block) {
      const PackedMatrix weights = weights_.matrix(block);
      Multiply(staged + block * weights.depth * staged_bytes(), depth_, rows, weights, sums);
      for (int64_t row = 0; row < rows; ++row) {
        Vectorized<AddScaled>(sums + row * weights.padded_columns(),
                              &block_scales_[block * weights.columns], row_scales_.In(op)[row],
                              weights.columns, output + row * weights.columns);
      }
    }
  }

  GEARBOX_SMALL_CODE void ReadBlockScales(TensorView scales, int64_t units) {
    std::vector<float> by_unit;
    ReadFloats(scales, by_unit);
    block_scales_.resize(units * blocks_);
    for (int64_t i = 0; i < units * blocks_; ++i) {
      block_scales_[i % blocks_ * units + i / blocks_] = by_unit[i];
    }
  }

  int64_t rows_ = 0;
  int64_t blocks_ = 1;
  std::vector<float> block_scales_;  // [blocks, units]
  std::vector<float> bias_;          // Beside blocks only.
};

template <typename T>
void Transpose(const void* matrix, int64_t rows, int64_t columns, void* transposed) {
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) {
      static_cast<T*>(transposed)[column * rows + row] =
          static_cast<const T*>(matrix)[row * columns + column];
    }
  }
}

class BatchMatMul final : public MatrixProduct {
  Operands OperandsOf(const Op& op) const override {
    const int column_axis = op.input(1).rank() - (Options(op).adj_y ? 2 : 1);
    return {op.input(0), op.input(1), {}, op.output(), column_axis, kTfLiteActNone};
  }

  TypeSet OtherOutputs(const Operands& operands) const override {
    return operands.input.type() == kTfLiteInt8 ? TypeSet{kTfLiteInt32} : TypeSet();
  }

  GEARBOX_SMALL_CODE absl::Status Prepare(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(shape_, ProductShape::OfBatchMatMul(op));
    GEARBOX_RETURN_IF_ERROR(SetOutput(op, shape_.output));
    const TfLiteBatchMatMulParams& params = Options(op);
    const int64_t depth = shape_.depth;
    const int64_t columns = shape_.columns;
    const WeightLayout layout = {{shape_.right_batches.elements(), columns * depth},
                                 {columns, params.adj_y ? depth : 1},
                                 {depth, params.adj_y ? 1 : columns}};
    ScratchPlan scratch;
    Plan(op, layout, shape_.rows, depth, scratch);
    transposed_ = scratch.Add<float>(params.adj_x ? shape_.rows : 0, depth);
    return scratch.Request(op);
  }

  absl::Status Invoke(Op& op) override {
    const Operands operands = OperandsOf(op);
    GEARBOX_RETURN_IF_ERROR(weights_.Pack(op, operands.weights));
    GEARBOX_RETURN_IF_ERROR(BeginOutput(operands));
    for (int64_t batch = 0; batch < shape_.batches.elements(); ++batch) {
      const char* lhs = ElementAt(operands.input, shape_.LeftMatrix(batch) * shape_.rows * depth_);
      MultiplyRows(op, Options(op).adj_x ? Transposed(op, lhs) : lhs, shape_.rows,
                   weights_.matrix(shape_.RightMatrix(batch)), batch * shape_.rows,
                   Options(op).asymmetric_quantize_inputs);
    }
    return absl::OkStatus();
  }

  static const TfLiteBatchMatMulParams& Options(const Op& op) {
    return op.options<TfLiteBatchMatMulParams>();
  }

  const char* Transposed(const Op& op, const char* matrix) const {
    const TfLiteType type = op.input(0).type();
    const auto transpose = type == kTfLiteFloat32 ? Transpose<float>
                           : type == kTfLiteInt16 ? Transpose<int16_t>
                                                  : Transpose<int8_t>;
    transpose(matrix, depth_, shape_.rows, transposed_.In(op));
    return reinterpret_cast<const char*>(transposed_.In(op));
  }

  ProductShape shape_;
  ScratchArray<float> transposed_;
};

// Chooses between a kernel above and the one for all other quantisation, if that is linked.
template <typename Packed, ProductOp kOp, bool kHasRealProduct = true>
class EitherProduct final : public Kernel {
  GEARBOX_SMALL_CODE absl::Status CheckTypes(const Op& op) override {
    has_float_input_ = op.input(0).type() == kTfLiteFloat32;
    for (const TensorView other : {op.input(0), op.input(2)}) {
      if (other.present() && (other.is_sparse() || other.has_scale_tensor())) {
        return Unsupported("only the weights may be sparse or quantised in blocks");
      }
    }
    if (!NeedsRealProduct(op, kOp)) {
      kernel_ = std::make_unique<Packed>();
    } else if constexpr (kHasRealProduct) {
      kernel_ = MakeRealProduct(kOp);
    } else {
      return Unsupported(
          "the kernel for its weights' quantisation is not linked: name the op in the `ops` of "
          "gearbox_kernels");
    }
    return kernel_->CheckTypes(op);
  }
  GEARBOX_SMALL_CODE absl::Status Prepare(Op& op) override { return kernel_->Prepare(op); }
  absl::Status Invoke(Op& op) override { return kernel_->Invoke(op); }
  // Beside quantised weights on the left, input 1 holds activations. Such a node is checked as it
  // is before it is adapted, so that is known by then.
  bool ReadsHalves(int input) const override { return input == 1 && has_float_input_; }

  std::unique_ptr<Kernel> kernel_;
  bool has_float_input_ = true;
};

constexpr Signature kFullyConnected =
    Signature()
        .Inputs(2, 3)
        .Types(kLinearTypes)
        .With(Signature::kOptions | Signature::kSparseInputs | Signature::kBlockwiseInputs);

void* InitPackedFullyConnected(TfLiteContext*, const char*, size_t) {
  using Product =
      EitherProduct<FullyConnected, ProductOp::kFullyConnected, /*kHasRealProduct=*/false>;
  return NewNodeState(kFullyConnected, std::make_unique<Product>());
}

}  // namespace

TfLiteRegistration PackedFullyConnected() { return MakeRegistration(InitPackedFullyConnected); }

}  // namespace gearbox::kernels

GEARBOX_KERNEL(FULLY_CONNECTED, kFullyConnected,
               EitherProduct<FullyConnected, ProductOp::kFullyConnected>)
GEARBOX_KERNEL(BATCH_MATMUL,
               Signature()
                   .Inputs(2)
                   .Types({kTfLiteFloat32, kTfLiteInt8, kTfLiteInt16})
                   .With(Signature::kOptions | Signature::kBlockwiseInputs),
               EitherProduct<BatchMatMul, ProductOp::kBatchMatMul>)
