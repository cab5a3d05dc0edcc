// Ops that move blocks of an image into its channels or its batch, and back.
//
// Each is a transposition, once every spatial axis is seen as two: the block, and the place within
// the block. So each is planned as strided copies, and has no loop of its own.

#include <vector>

#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/movement/copy_kernel.h"

namespace gearbox::kernels {
namespace {

using Values = std::vector<int64_t>;

absl::Status CheckImageAndBlock(TensorView input, int64_t block) {
  if (block < 1) return Invalid("the block size ", block, " is not positive");
  return CheckRank("the input", input, 4);
}

class SpaceToDepthKernel : public CopyKernel {
  absl::Status Plan(Op& op) override {
    const int64_t block = op.options<TfLiteSpaceToDepthParams>().block_size;
    GEARBOX_RETURN_IF_ERROR(CheckImageAndBlock(op.input(0), block));
    const Shape input = op.input(0).shape();
    if (input[1] % block != 0 || input[2] % block != 0 || block * block > kMaxElements) {
      return Invalid("shape ", input, " does not divide into blocks of ", block);
    }
    const Shape shape = {input[0], input[1] / block, input[2] / block, input[3] * block * block};
    GEARBOX_RETURN_IF_ERROR(SetShape(op, shape));
    if (shape.elements() == 0) return absl::OkStatus();
    AddCopy(StridedCopy::Transpose({shape[0] * shape[1], block, shape[2], block * input[3]},
                                   {0, 2, 1, 3}));
    return absl::OkStatus();
  }
};

class DepthToSpaceKernel : public CopyKernel {
  absl::Status Plan(Op& op) override {
    const int64_t block = op.options<TfLiteDepthToSpaceParams>().block_size;
    GEARBOX_RETURN_IF_ERROR(CheckImageAndBlock(op.input(0), block));
    const Shape input = op.input(0).shape();
    if (input[3] % (block * block) != 0) {
      return Invalid("shape ", input, " does not divide into blocks of ", block);
    }
    const Shape shape = {input[0], input[1] * block, input[2] * block, input[3] / (block * block)};
    GEARBOX_RETURN_IF_ERROR(SetShape(op, shape));
    if (shape.elements() == 0) return absl::OkStatus();
    AddCopy(StridedCopy::Transpose({input[0] * input[1], input[2], block, input[3] / block},
                                   {0, 2, 1, 3}));
    return absl::OkStatus();
  }
};

// Both directions go through working memory that holds the image with its margins: the padding
// that one adds and the other crops.
class BatchBlocksKernel : public CopyKernel {
 public:
  BatchBlocksKernel() : CopyKernel({1, 2}) {}

 protected:
  absl::Status ReadBlocks(const Op& op) {
    GEARBOX_ASSIGN_OR_RETURN(block_, ReadShape("the block shape", op.input(1)));
    if (block_.elements() == 0) return Invalid("the block shape ", block_, " is empty");
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", op.input(0), block_.rank() + 1, kMaxRank));
    GEARBOX_ASSIGN_OR_RETURN(
        margins_, ReadValues("the list of margins", op.input(2), int64_t{2} * block_.rank()));
    for (const int64_t margin : margins_) {
      if (margin < 0) return Invalid("the margin ", margin, " is negative");
    }
    return absl::OkStatus();
  }

  // Both margins of the ith spatial axis, which is axis i + 1.
  int64_t Margins(size_t i) const { return margins_[2 * i] + margins_[2 * i + 1]; }

  static absl::Status Reserve(Op& op, const Shape& padded) {
    GEARBOX_RETURN_IF_ERROR(padded.Check());
    return op.RequestScratch(padded.elements() * ElementWidth(op.output().type()));
  }

  // The part of the padded image that is within the margins.
  StridedLayout Middle(const Shape& padded) const {
    StridedLayout layout = StridedLayout::Dense(padded);
    for (int i = 0; i < block_.rank(); ++i)
      layout.Select(i + 1, margins_[2 * static_cast<size_t>(i)]);
    return layout;
  }

  // Between the padded image and the batch, whose order is [place in block, image, block, rest].
  StridedCopy TransposeBlocks(const Shape& padded, const Shape& batched, bool to_batch) const {
    if (padded.elements() == 0) return StridedCopy::Contiguous(0);
    const StridedLayout image = StridedLayout::Dense(padded);
    const StridedLayout batch = StridedLayout::Dense(batched);
    StridedCopy copy;
    const auto add = [&](int64_t count, int64_t in_image, int64_t in_batch) {
      copy.AddInner(count, to_batch ? in_image : in_batch, to_batch ? in_batch : in_image);
    };
    const int spatial = block_.rank();
    for (int i = 0; i < spatial; ++i) {
      const int64_t images_between = block_.Product(i + 1, spatial) * padded[0];
      add(block_[i], image.strides[i + 1], images_between * batch.strides[0]);
    }
    for (int axis = 0; axis < padded.rank(); ++axis) {
      const int64_t block = axis >= 1 && axis <= spatial ? block_[axis - 1] : 1;
      add(padded[axis] / block, image.strides[axis] * block, batch.strides[axis]);
    }
    return copy;
  }

  Shape block_;

 private:
  Values margins_;
};

class SpaceToBatchKernel : public BatchBlocksKernel {
  absl::Status Plan(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(ReadBlocks(op));
    const Shape input = op.input(0).shape();
    Shape padded = input;
    Shape shape = input;
    shape[0] *= block_.elements();
    for (int i = 0; i < block_.rank(); ++i) {
      padded[i + 1] += Margins(i);
      if (padded[i + 1] % block_[i] != 0) {
        return Invalid("the padded size ", padded[i + 1], " is not a multiple of ", block_[i]);
      }
      shape[i + 1] = padded[i + 1] / block_[i];
    }
    GEARBOX_RETURN_IF_ERROR(SetShape(op, shape));
    GEARBOX_RETURN_IF_ERROR(Reserve(op, padded));
    AddCopy(StridedCopy::Fill(padded.elements()), kZero, kScratch);
    AddCopy({input, StridedLayout::Dense(input), Middle(padded)}, 0, kScratch);
    AddCopy(TransposeBlocks(padded, shape, /*to_batch=*/true), kScratch);
    return absl::OkStatus();
  }
};

class BatchToSpaceKernel : public BatchBlocksKernel {
  absl::Status Plan(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(ReadBlocks(op));
    const Shape input = op.input(0).shape();
    if (input[0] % block_.elements() != 0) {
      return Invalid("a batch of ", input[0], " does not divide into blocks of ", block_);
    }
    Shape padded = input;
    padded[0] /= block_.elements();
    Shape shape = padded;
    for (int i = 0; i < block_.rank(); ++i) {
      padded[i + 1] *= block_[i];
      shape[i + 1] = padded[i + 1] - Margins(i);
    }
    GEARBOX_RETURN_IF_ERROR(SetShape(op, shape));
    GEARBOX_RETURN_IF_ERROR(Reserve(op, padded));
    AddCopy(TransposeBlocks(padded, input, /*to_batch=*/false), 0, kScratch);
    AddCopy({shape, Middle(padded), StridedLayout::Dense(shape)}, kScratch);
    return absl::OkStatus();
  }
};

constexpr Signature kMovesBlocks = Signature().Types(kPlainTypes);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(SPACE_TO_DEPTH, kMovesBlocks.With(Signature::kOptions), SpaceToDepthKernel)
GEARBOX_KERNEL(DEPTH_TO_SPACE, kMovesBlocks.With(Signature::kOptions), DepthToSpaceKernel)
GEARBOX_KERNEL(SPACE_TO_BATCH_ND, kMovesBlocks.Inputs(3), SpaceToBatchKernel)
GEARBOX_KERNEL(BATCH_TO_SPACE_ND, kMovesBlocks.Inputs(3), BatchToSpaceKernel)
