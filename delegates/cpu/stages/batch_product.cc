// Products of matrices that both arrive during the run. A task packs a right matrix into its
// scratch, and then multiplies blocks of the left one's rows by it, as a layer does by its filter.

#include "delegates/cpu/stages/batch_product.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "delegates/cpu/layers/copy_run.h"
#include "delegates/graph/strided_view.h"

namespace gearbox::cpu {
namespace {

using compute::Encoding;

constexpr int kBlockRows = 48;
// Beyond this, sums of bytes could overflow.
constexpr int kMostByteDepth = 1 << 15;
constexpr int32_t kOneSegment = 0;

// A matrix as the product reads it.
struct Side {
  Side(graph::Value value, bool is_transposed)
      : rows(value.dim(value.rank() - (is_transposed ? 1 : 2))),
        columns(value.dim(value.rank() - (is_transposed ? 2 : 1))),
        row_stride(is_transposed ? 1 : columns),
        column_stride(is_transposed ? rows : 1),
        format(FormatOf(value)) {
    for (int axis = 0; axis < value.rank() - 2; ++axis) batch.Append(value.dim(axis));
  }

  // The matrix that goes with one of the result's, which has the batch `all`.
  const char* At(const Buffer& buffer, const Shape& all, int64_t index) const {
    int64_t matrix = 0;
    int64_t step = 1;
    for (int axis = batch.rank() - 1, other = all.rank() - 1; axis >= 0; --axis, --other) {
      matrix += index % all[other] % batch[axis] * step;
      index /= all[other];
      step *= batch[axis];
    }
    return buffer.data + format.Bytes(matrix * rows * columns);
  }

  int rows;
  int columns;
  int row_stride;
  int column_stride;
  compute::Format format;
  Shape batch;
};

class BatchProduct : public Stage {
 public:
  BatchProduct(const compute::Kernels& kernels, const graph::Node& node, int threads,
               Operands& operands)
      : kernels_(kernels),
        a_(node.input(0), node.options<TfLiteBatchMatMulParams>().adj_x),
        b_(node.input(1), node.options<TfLiteBatchMatMulParams>().adj_y),
        out_(node.output(), false),
        left_(a_.format.encoding == Encoding::kFloat32 ? Encoding::kFloat32
                                                       : kernels.left_integers),
        depth_(static_cast<int>(DivideUp(BytesOf(left_, b_.rows), 4) * 32 / BitsOf(left_))),
        padded_(std::max(b_.columns, kernels.lanes)),
        blocks_(DivideUp(a_.rows, kBlockRows)),
        zeros_(padded_),
        a_buffer_(operands.Read(node.input(0))),
        b_buffer_(operands.Read(node.input(1))),
        out_buffer_(operands.Write(node.output())) {
    name = "BatchProduct";
    const auto reserve = [this](size_t bytes) {
      return std::exchange(scratch_bytes, scratch_bytes + AlignedWithSlack(bytes));
    };
    const int64_t packed = compute::PackedElements({b_.columns, 1, depth_}, kernels.lanes);
    reserve(b_.format.Bytes(packed));
    sums_at_ = reserve(sizeof(float) * kBlockRows * padded_);
    for (int row = 0; row < std::min(a_.rows, kBlockRows); ++row)
      offsets_.push_back(row * a_.row_stride);
    if (left_ != Encoding::kFloat32) {
      // It holds the right matrix on its way to being packed, and then blocks of the left.
      spare_at_ = reserve(std::max(packed, BytesOf(left_, int64_t{kBlockRows} * depth_)));
      bias_at_ = reserve(sizeof(int32_t) * padded_);
      if (left_ == Encoding::kInt16) widened_at_ = reserve(sizeof(int16_t) * packed);
      ones_.assign(depth_, 1);
      scales_.assign(padded_,
                     node.input(0).scale() * node.input(1).scale() / node.output().scale());
      limits_ = QuantizedLimits({}, node.output());
    }
    const int64_t pieces = out_.batch.elements() * blocks_;
    const double cycles = static_cast<double>(out_.batch.elements()) * (a_.rows + 8) *
                          static_cast<double>(BytesOf(left_, packed)) / (8 * kernels.lanes);
    if (cycles >= kLeastSharedCycles) tasks = static_cast<int>(std::min<int64_t>(pieces, threads));
  }

  absl::Status Run(int task, bool /*resumes*/, char* scratch) override {
    const int64_t pieces = out_.batch.elements() * blocks_;
    const char* packed = nullptr;
    for (int64_t piece = pieces * task / tasks; piece < pieces * (task + 1) / tasks; ++piece) {
      const int64_t matrix = piece / blocks_;
      const char* right = b_.At(*b_buffer_, out_.batch, matrix);
      if (std::exchange(packed, right) != right) Pack(right, scratch);
      const int64_t first = a_.rows * (piece % blocks_) / blocks_;
      const auto rows = static_cast<int>(a_.rows * (piece % blocks_ + 1) / blocks_ - first);
      compute::GemmParams gemm = {
          a_.At(*a_buffer_, out_.batch, matrix) + a_.format.Bytes(first * a_.row_stride),
          offsets_.data(),
          rows,
          &kOneSegment,
          1,
          depth_,
          scratch,
          zeros_.data(),
          b_.columns,
          out_buffer_->data + out_.format.Bytes((matrix * a_.rows + first) * b_.columns),
          b_.columns};
      left_ == Encoding::kFloat32 ? MultiplyFloats(gemm, scratch) : MultiplyBytes(gemm, scratch);
    }
    return absl::OkStatus();
  }

 private:
  int weight_offset() const { return 128 - b_.format.zero_point; }

  void Pack(const char* right, char* scratch) const {
    if (left_ == Encoding::kFloat32) {
      return compute::PackFloats(kernels_.lanes, kernels_.pack_vector,
                                 reinterpret_cast<const float*>(right),
                                 {b_.column_stride, b_.row_stride}, b_.columns, b_.rows,
                                 reinterpret_cast<float*>(scratch));
    }
    if (b_.row_stride != 1) {
      kernels_.transpose({1, right, scratch + spare_at_, b_.rows, b_.columns, b_.columns, b_.rows});
      right = scratch + spare_at_;
    }
    compute::PackBytes(kernels_.lanes, left_, reinterpret_cast<const uint8_t*>(right), {b_.rows, 1},
                       b_.format, {b_.columns, 1, b_.rows}, reinterpret_cast<int8_t*>(scratch));
    if (left_ != Encoding::kInt8) return;
    // Bytes are multiplied with their zero point still in them, so a bias takes it out again.
    auto* bias = reinterpret_cast<int32_t*>(scratch + bias_at_);
    kernels_.multiply_integers({ones_.data(), offsets_.data(), 1, &kOneSegment, 1, depth_, scratch,
                                zeros_.data(), b_.columns, bias, 0});
    for (int column = 0; column < b_.columns; ++column)
      bias[column] = -(bias[column] + b_.rows * weight_offset()) *
                     (a_.format.zero_point - compute::kProductFlip);
  }

  void MultiplyFloats(compute::GemmParams gemm, char* scratch) const {
    gemm.step_stride = a_.column_stride;
    if (b_.columns == padded_ || compute::StoresPartly(kernels_.lanes))
      return kernels_.multiply_floats(gemm);
    auto* out = static_cast<char*>(std::exchange(gemm.out, scratch + sums_at_));
    gemm.out_stride = padded_;
    kernels_.multiply_floats(gemm);
    const size_t bytes = sizeof(float) * b_.columns;
    for (int row = 0; row < gemm.rows; ++row)
      CopyRun(scratch + sums_at_ + sizeof(float) * row * padded_, out + row * bytes, bytes);
  }

  void MultiplyBytes(compute::GemmParams gemm, char* scratch) const {
    kernels_.recode(gemm.a, a_.format, int64_t{gemm.rows} * a_.columns, left_, scratch + spare_at_);
    gemm.a = scratch + spare_at_;
    gemm.weight_offset = weight_offset();
    const compute::Rescaling rescaling = {scales_.data(), limits_, out_.format};
    int32_t terms[kBlockRows];
    if (left_ == Encoding::kInt8) {
      compute::GemmParams unpadded = gemm;
      unpadded.depth = b_.rows;
      kernels_.sum_rows(unpadded, terms);
      gemm.row_terms = terms;
      gemm.bias = scratch + bias_at_;
      if (scales_[0] <= 1 && (b_.columns == padded_ || compute::StoresPartly(kernels_.lanes))) {
        gemm.rescaling = rescaling;
        return kernels_.multiply_integers(gemm);
      }
    }
    void* const out = std::exchange(gemm.out, scratch + sums_at_);
    gemm.out_stride = padded_;
    gemm.widened = reinterpret_cast<int16_t*>(scratch + widened_at_);
    kernels_.multiply_integers(gemm);
    kernels_.requantize(
        {gemm.out, false, padded_, rescaling, gemm.rows, b_.columns, out, b_.columns});
  }

  const compute::Kernels& kernels_;
  Side a_;
  Side b_;
  Side out_;
  Encoding left_;
  int depth_;   // In whole steps.
  int padded_;  // The columns, or one vector.
  int64_t blocks_;
  std::vector<int32_t> zeros_;
  std::vector<int32_t> offsets_;
  std::vector<uint8_t> ones_;
  std::vector<float> scales_;
  compute::Limits limits_;
  const Buffer* a_buffer_;
  const Buffer* b_buffer_;
  const Buffer* out_buffer_;
  // In the scratch, which starts with the packed matrix.
  size_t sums_at_ = 0;
  size_t spare_at_ = 0;
  size_t bias_at_ = 0;
  size_t widened_at_ = 0;
};

}  // namespace

bool CanMultiplyBatches(const graph::Node& node) {
  if (node.code() != kTfLiteBuiltinBatchMatmul) return false;
  const TfLiteType type = node.output().type();
  for (const graph::Value value : {node.input(0), node.input(1), node.output()}) {
    if (!IsFloatsOrBytes(value) || value.type() != type || value.rank() < 2) return false;
  }
  const auto& options = node.options<TfLiteBatchMatMulParams>();
  const Side a(node.input(0), options.adj_x);
  const Side b(node.input(1), options.adj_y);
  const Side out(node.output(), false);
  const auto fits = [&out](const Shape& batch) {
    if (batch.rank() > out.batch.rank()) return false;
    const Shape own = batch.Extended(out.batch.rank());
    return std::equal(own.begin(), own.end(), out.batch.begin(),
                      [](int64_t size, int64_t all) { return size == 1 || size == all; });
  };
  return a.columns == b.rows && a.rows == out.rows && b.columns == out.columns && fits(a.batch) &&
         fits(b.batch) && (type == kTfLiteFloat32 || (!options.adj_x && b.rows <= kMostByteDepth));
}

std::unique_ptr<Stage> MakeBatchProduct(const compute::Kernels& kernels, const graph::Node& node,
                                        int threads, Operands& operands) {
  return std::make_unique<BatchProduct>(kernels, node, threads, operands);
}

}  // namespace gearbox::cpu
