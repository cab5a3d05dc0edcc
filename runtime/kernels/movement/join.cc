// Ops that join tensors along an axis, or split one.
//
// Whatever the rank, a part is a matrix: one row for each index of the outer axes, which is
// contiguous in both the part and the whole. So each part is one strided copy. Only a part that is
// quantised differently from the output needs arithmetic.

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/movement/copy_kernel.h"

namespace gearbox::kernels {
namespace {

// Some consecutive indices of one axis of a tensor, as rows of consecutive elements.
struct AxisRange {
  AxisRange(const Shape& whole, int axis, int64_t first, int64_t count)
      : rows(whole.Product(0, axis)) {
    const int64_t inner = whole.Product(axis + 1, whole.rank());
    length = count * inner;
    in_whole = {first * inner, {whole[axis] * inner, 1}};
  }

  StridedCopy ToWhole() const { return {{rows, length}, {0, {length, 1}}, in_whole}; }
  StridedCopy FromWhole() const { return {{rows, length}, in_whole, {0, {length, 1}}}; }

  int64_t rows;
  int64_t length;
  StridedLayout in_whole;
};

absl::Status CheckStatedCount(absl::string_view option, int stated, int actual) {
  if (stated == actual) return absl::OkStatus();
  return Invalid(option, " is ", stated, ", but the node has ", actual);
}

// Inputs that are quantised differently from the output are requantised.
class JoiningKernel : public CopyKernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CopyKernel::CheckTypes(op));
    for (int index = 0; index < op.input_count(); ++index) {
      if (!NeedsRequantizing(op, index)) continue;
      GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("an input", op.input(index)));
      GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the output", op.output()));
    }
    return absl::OkStatus();
  }

  absl::Status Invoke(Op& op) override {
    for (const auto& [index, range] : requantized_) Requantize(op.input(index), range, op.output());
    return CopyKernel::Invoke(op);
  }

 protected:
  // Input i fills sizes[i] indices of `axis`.
  absl::Status Join(Op& op, const Shape& shape, int axis, const std::vector<int64_t>& sizes) {
    GEARBOX_RETURN_IF_ERROR(SetShape(op, shape));
    requantized_.clear();
    int64_t first = 0;
    for (int index = 0; index < op.input_count(); first += sizes[index++]) {
      const AxisRange range(shape, axis, first, sizes[index]);
      if (!NeedsRequantizing(op, index)) {
        AddCopy(range.ToWhole(), index);
      } else if (range.length > 0) {
        requantized_.emplace_back(index, range);
      }
    }
    return absl::OkStatus();
  }

 private:
  static bool NeedsRequantizing(const Op& op, int index) {
    return HasScale(op.input(index)) && HasScale(op.output()) &&
           !SameTypeAndQuantization(op.input(index), op.output());
  }

  static void Requantize(TensorView input, const AxisRange& range, TensorView output) {
    const auto reader =
        Converter::Dequantize(input.type(), input.scale() / output.scale(), input.zero_point());
    const auto writer = Converter::Quantize(output.type(), 1, output.zero_point());
    Chunk buffer;
    for (int64_t row = 0; row < range.rows; ++row) {
      const int64_t target = range.in_whole.offset + row * range.in_whole.strides[0];
      ForEachChunk(range.length, [&](int64_t first, int64_t count) {
        const void* real =
            reader.Read(input.data<void>(), row * range.length + first, count, buffer);
        writer.Run(real, 0, output.data<void>(), target + first, count);
      });
    }
  }

  std::vector<std::pair<int, AxisRange>> requantized_;
};

class ConcatenationKernel : public JoiningKernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    if (op.options<TfLiteConcatenationParams>().activation != kTfLiteActNone) {
      return Unsupported("it has a fused activation");
    }
    return JoiningKernel::CheckTypes(op);
  }

 private:
  absl::Status Plan(Op& op) override {
    // Scalars join as vectors of one element.
    const Shape first = op.input(0).shape().Extended(1);
    GEARBOX_ASSIGN_OR_RETURN(
        const int axis, ResolveAxis(op.options<TfLiteConcatenationParams>().axis, first.rank()));
    Shape shape = first;
    shape[axis] = 0;
    std::vector<int64_t> sizes;
    for (int index = 0; index < op.input_count(); ++index) {
      const Shape part = op.input(index).shape().Extended(1);
      if (part.rank() != first.rank() || RemoveDim(part, axis) != RemoveDim(first, axis)) {
        return Invalid("shapes ", first, " and ", part, " cannot be joined along axis ", axis);
      }
      sizes.push_back(part[axis]);
      shape[axis] += part[axis];
    }
    return Join(op, shape, axis, sizes);
  }
};

class PackKernel : public JoiningKernel {
  absl::Status Plan(Op& op) override {
    const auto& options = op.options<TfLitePackParams>();
    const int count = op.input_count();
    GEARBOX_RETURN_IF_ERROR(CheckStatedCount("values_count", options.values_count, count));
    const Shape part = op.input(0).shape();
    GEARBOX_ASSIGN_OR_RETURN(const int axis, ResolveAxis(options.axis, part.rank() + 1));
    for (int index = 1; index < count; ++index) {
      GEARBOX_RETURN_IF_ERROR(CheckShape("an input", op.input(index), part));
    }
    return Join(op, InsertDim(part, axis, count), axis, std::vector<int64_t>(count, 1));
  }
};

class SplittingKernel : public CopyKernel {
 public:
  using CopyKernel::CopyKernel;

 protected:
  // Output i gets sizes[i] indices of `axis`.
  absl::Status Split(Op& op, int input, int axis, const std::vector<int64_t>& sizes) {
    const Shape whole = op.input(input).shape();
    Shape part = whole;
    int64_t first = 0;
    for (int index = 0; index < op.output_count(); first += sizes[index++]) {
      part[axis] = sizes[index];
      GEARBOX_RETURN_IF_ERROR(SetShape(op, part, index));
      AddCopy(AxisRange(whole, axis, first, sizes[index]).FromWhole(), input, index);
    }
    return absl::OkStatus();
  }
};

class SplitKernel : public SplittingKernel {
 public:
  SplitKernel() : SplittingKernel({0}) {}

 private:
  absl::Status Plan(Op& op) override {
    const int count = op.output_count();
    GEARBOX_RETURN_IF_ERROR(
        CheckStatedCount("num_splits", op.options<TfLiteSplitParams>().num_splits, count));
    GEARBOX_ASSIGN_OR_RETURN(const int axis, ReadAxis(op.input(0), op.input(1).rank()));
    const int size = op.input(1).dim(axis);
    if (size % count != 0) return Invalid(size, " does not split into ", count, " equal parts");
    return Split(op, 1, axis, std::vector<int64_t>(count, size / count));
  }
};

class SplitVKernel : public SplittingKernel {
 public:
  SplitVKernel() : SplittingKernel({1, 2}) {}

 private:
  absl::Status Plan(Op& op) override {
    const int count = op.output_count();
    GEARBOX_RETURN_IF_ERROR(
        CheckStatedCount("num_splits", op.options<TfLiteSplitVParams>().num_splits, count));
    GEARBOX_ASSIGN_OR_RETURN(std::vector<int64_t> sizes,
                             ReadValues("the list of sizes", op.input(1), count));
    GEARBOX_ASSIGN_OR_RETURN(const int axis, ReadAxis(op.input(2), op.input(0).rank()));
    const int whole = op.input(0).dim(axis);
    int64_t rest = whole;
    for (const int64_t size : sizes) rest -= std::max<int64_t>(size, 0);
    const auto free = std::find(sizes.begin(), sizes.end(), -1);
    if (free != sizes.end()) *free = std::exchange(rest, 0);
    if (rest != 0 || *std::min_element(sizes.begin(), sizes.end()) < 0) {
      return Invalid("the sizes do not add up to ", whole);
    }
    return Split(op, 0, axis, sizes);
  }
};

class UnpackKernel : public CopyKernel {
  absl::Status Plan(Op& op) override {
    const auto& options = op.options<TfLiteUnpackParams>();
    const Shape whole = op.input(0).shape();
    GEARBOX_RETURN_IF_ERROR(CheckStatedCount("num", options.num, op.output_count()));
    GEARBOX_ASSIGN_OR_RETURN(const int axis, ResolveAxis(options.axis, whole.rank()));
    if (whole[axis] != options.num) {
      return Invalid("axis ", axis, " of shape ", whole, " does not have ", options.num, " parts");
    }
    for (int index = 0; index < options.num; ++index) {
      GEARBOX_RETURN_IF_ERROR(SetShape(op, RemoveDim(whole, axis), index));
      AddCopy(AxisRange(whole, axis, index, 1).FromWhole(), 0, index);
    }
    return absl::OkStatus();
  }
};

constexpr Signature kJoins = kMovesData.Inputs(1, kAnyCount).With(Signature::kOptions);
constexpr Signature kSplits = kMovesData.Outputs(1, kAnyCount).With(Signature::kOptions);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(CONCATENATION, kJoins, ConcatenationKernel)
GEARBOX_KERNEL(PACK, kJoins, PackKernel)
GEARBOX_KERNEL(SPLIT, kSplits.Inputs(2).Types(kMovableTypes, 1), SplitKernel)
GEARBOX_KERNEL(SPLIT_V, kSplits.Inputs(3), SplitVKernel)
GEARBOX_KERNEL(UNPACK, kSplits, UnpackKernel)
