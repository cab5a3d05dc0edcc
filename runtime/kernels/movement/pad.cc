// Ops that surround or interleave a tensor with other values, or make one from a single value.
//
// Most fill the whole output, and then copy the input into a strided view of it. That writes some
// elements twice, but needs no cases for edges and corners. MIRROR_PAD cuts the output into boxes,
// up to three along each axis, and copies each from the input, backwards along the mirrored axes.

#include <algorithm>
#include <vector>

#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/movement/copy_kernel.h"

namespace gearbox::kernels {
namespace {

using Values = std::vector<int64_t>;

// Two amounts for each axis of input 0: before it and after it.
absl::StatusOr<Values> ReadPaddings(const Op& op) {
  const int64_t rank = op.input(0).rank();
  GEARBOX_RETURN_IF_ERROR(CheckShape("the padding", op.input(1), {rank, 2}));
  GEARBOX_ASSIGN_OR_RETURN(Values paddings, ReadValues("the padding", op.input(1), 2 * rank));
  for (const int64_t amount : paddings) {
    if (amount < 0) return Invalid("the padding ", amount, " is negative");
  }
  return paddings;
}

int64_t Before(const Values& paddings, size_t axis) { return paddings[2 * axis]; }
int64_t After(const Values& paddings, size_t axis) { return paddings[2 * axis + 1]; }

Shape Padded(Shape shape, const Values& paddings) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] += Before(paddings, axis) + After(paddings, axis);
  }
  return shape;
}

class FillingKernel : public CopyKernel {
 public:
  using CopyKernel::CopyKernel;

 protected:
  // Fills an output of `shape` with the input numbered `value`, or with zero if it is omitted.
  absl::Status FillOutput(Op& op, const Shape& shape, int value) {
    const bool given = op.input(value).present();
    if (given) GEARBOX_RETURN_IF_ERROR(CheckElements("the value", op.input(value), 1));
    GEARBOX_RETURN_IF_ERROR(SetShape(op, shape));
    AddCopy(StridedCopy::Fill(shape.elements()), given ? value : kZero);
    return absl::OkStatus();
  }
};

class FillKernel : public FillingKernel {
 public:
  FillKernel() : FillingKernel({0}) {}

 private:
  absl::Status Plan(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(const Shape shape, ReadShape("the shape", op.input(0)));
    return FillOutput(op, shape, 1);
  }
};

class ZerosLikeKernel : public FillingKernel {
  absl::Status Plan(Op& op) override { return FillOutput(op, op.input(0).shape(), 1); }
};

class PadKernel : public FillingKernel {
 public:
  PadKernel() : FillingKernel({1}) {}

 private:
  absl::Status Plan(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(const Values paddings, ReadPaddings(op));
    const Shape input = op.input(0).shape();
    const Shape shape = Padded(input, paddings);
    GEARBOX_RETURN_IF_ERROR(FillOutput(op, shape, 2));
    StridedLayout middle = StridedLayout::Dense(shape);
    for (int axis = 0; axis < shape.rank(); ++axis) middle.Select(axis, Before(paddings, axis));
    AddCopy({input, StridedLayout::Dense(input), middle});
    return absl::OkStatus();
  }
};

class DilateKernel : public FillingKernel {
 public:
  DilateKernel() : FillingKernel({1}) {}

 private:
  absl::Status Plan(Op& op) override {
    const Shape input = op.input(0).shape();
    GEARBOX_ASSIGN_OR_RETURN(const Values dilations,
                             ReadValues("the list of dilations", op.input(1), input.rank()));
    Shape shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (dilations[axis] < 1) return Invalid("the dilation ", dilations[axis], " is not positive");
      shape.Append(input[axis] == 0 ? 0 : (input[axis] - 1) * dilations[axis] + 1);
    }
    GEARBOX_RETURN_IF_ERROR(FillOutput(op, shape, 2));
    StridedLayout spread = StridedLayout::Dense(shape);
    for (int axis = 0; axis < shape.rank(); ++axis) spread.Select(axis, 0, dilations[axis]);
    AddCopy({input, StridedLayout::Dense(input), spread});
    return absl::OkStatus();
  }
};

class MirrorPadKernel : public CopyKernel {
 public:
  MirrorPadKernel() : CopyKernel({1}) {}

 private:
  // A box of the output, and where in the input it comes from.
  struct Box {
    Shape extent;
    StridedLayout from;
    StridedLayout to;
  };

  // `box` with `count` indices of `axis` read backwards from `source` and written from `target`.
  static Box Mirrored(Box box, int axis, int64_t count, int64_t source, int64_t target) {
    box.extent[axis] = count;
    box.from.Select(axis, source, -1);
    box.to.Select(axis, target);
    return box;
  }

  absl::Status Plan(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(const Values paddings, ReadPaddings(op));
    const bool reflects =
        op.options<TfLiteMirrorPaddingParams>().mode == kTfLiteMirrorPaddingReflect;
    const int64_t edge = reflects ? 1 : 0;  // A reflection does not repeat the outermost element.
    const Shape input = op.input(0).shape();
    const Shape shape = Padded(input, paddings);
    GEARBOX_RETURN_IF_ERROR(SetShape(op, shape));
    std::vector<Box> boxes = {{input, StridedLayout::Dense(input), StridedLayout::Dense(shape)}};
    for (int axis = 0; axis < input.rank(); ++axis) {
      const int64_t size = input[axis];
      const int64_t before = Before(paddings, axis);
      const int64_t after = After(paddings, axis);
      if (std::max(before, after) > std::max<int64_t>(size - edge, 0)) {
        return Invalid("axis ", axis, " of shape ", input, " is too short to mirror ",
                       std::max(before, after), " elements");
      }
      for (size_t i = 0, count = boxes.size(); i < count; ++i) {
        if (before > 0) boxes.push_back(Mirrored(boxes[i], axis, before, before - 1 + edge, 0));
        if (after > 0)
          boxes.push_back(Mirrored(boxes[i], axis, after, size - 1 - edge, before + size));
        boxes[i].to.Select(axis, before);
      }
    }
    for (const Box& box : boxes) AddCopy({box.extent, box.from, box.to});
    return absl::OkStatus();
  }
};

// The diagonals of a batch of matrices of `shape`, filled from dense vectors.
StridedCopy ToDiagonals(const Shape& shape) {
  const int64_t rows = shape[shape.rank() - 2];
  const int64_t columns = shape.last();
  const int64_t length = std::min(rows, columns);
  return StridedCopy()
      .AddInner(shape.Product(0, shape.rank() - 2), length, rows * columns)
      .AddInner(length, 1, columns + 1);
}

class MatrixDiagKernel : public FillingKernel {
  absl::Status Plan(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", op.input(0), 1, kMaxRank));
    Shape shape = op.input(0).shape();
    shape.Append(shape.last());
    GEARBOX_RETURN_IF_ERROR(FillOutput(op, shape, 1));
    AddCopy(ToDiagonals(shape));
    return absl::OkStatus();
  }
};

class MatrixSetDiagKernel : public CopyKernel {
  absl::Status Plan(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", op.input(0), 2, kMaxRank));
    const Shape shape = op.input(0).shape();
    Shape diagonals = RemoveDim(shape, shape.rank() - 1);
    diagonals[diagonals.rank() - 1] = std::min(diagonals.last(), shape.last());
    GEARBOX_RETURN_IF_ERROR(CheckShape("the diagonal", op.input(1), diagonals));
    AddCopy(StridedCopy::Contiguous(shape.elements()));
    AddCopy(ToDiagonals(shape), 1);
    return SetShape(op, shape);
  }
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(FILL, Signature().Inputs(2).Types(kMovableTypes, 1), FillKernel)
GEARBOX_KERNEL(ZEROS_LIKE, kMovesData, ZerosLikeKernel)
GEARBOX_KERNEL(PAD, kMovesData.Inputs(2, 3), PadKernel)
GEARBOX_KERNEL(PADV2, kMovesData.Inputs(2, 3), PadKernel)
GEARBOX_KERNEL(MIRROR_PAD, kMovesData.Inputs(2).With(Signature::kOptions), MirrorPadKernel)
GEARBOX_KERNEL(DILATE, kMovesData.Inputs(3), DilateKernel)
GEARBOX_KERNEL(MATRIX_DIAG, kMovesData, MatrixDiagKernel)
GEARBOX_KERNEL(MATRIX_SET_DIAG, kMovesData.Inputs(2), MatrixSetDiagKernel)
