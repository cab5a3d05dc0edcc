// Ops that read or replace a box of a tensor.
//
// A box is a strided view: its start is an offset, and its step multiplies a stride. The work is in
// resolving masks and negative bounds into that view, and one strided copy does the rest. Where
// only the start arrives as data, the output's shape is still known ahead, so it stays static.

#include <algorithm>
#include <functional>
#include <vector>

#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/movement/copy_kernel.h"

namespace gearbox::kernels {
namespace {

using Values = std::vector<int64_t>;

class SliceKernel : public CopyKernel {
 public:
  SliceKernel() : CopyKernel({1, 2}) {}

 private:
  // Where the slice begins matters to its shape only if a size is -1, for "the rest".
  absl::Status PrepareUnplanned(Op& op) override {
    if (!op.CanRead({2})) return op.DeferShapes();
    GEARBOX_ASSIGN_OR_RETURN(const Values sizes,
                             ReadValues("the size", op.input(2), op.input(0).rank()));
    if (std::count(sizes.begin(), sizes.end(), -1) > 0) return op.DeferShapes();
    return op.SetOutputShape(Shape(absl::MakeConstSpan(sizes)));
  }

  absl::Status Plan(Op& op) override {
    const Shape input = op.input(0).shape();
    GEARBOX_ASSIGN_OR_RETURN(const Values begin, ReadValues("begin", op.input(1), input.rank()));
    GEARBOX_ASSIGN_OR_RETURN(const Values sizes, ReadValues("the size", op.input(2), input.rank()));
    StridedLayout view = StridedLayout::Dense(input);
    Shape shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const int64_t size = sizes[axis] == -1 ? input[axis] - begin[axis] : sizes[axis];
      if (begin[axis] < 0 || size < 0 || begin[axis] + size > input[axis]) {
        return Invalid("a slice of size ", sizes[axis], " at ", begin[axis], " is outside axis ",
                       axis, " of shape ", input);
      }
      view.Select(axis, begin[axis]);
      shape.Append(size);
    }
    return CopyView(op, shape, view);
  }
};

// One entry of a strided slice, like Python's begin:end:stride.
struct SliceEntry {
  // Bounds count from the end when negative, and stop just outside the axis.
  int64_t Clamp(int64_t bound, int64_t size) const {
    return stride > 0 ? std::clamp<int64_t>(bound, 0, size)
                      : std::clamp<int64_t>(bound, -1, size - 1);
  }

  int64_t First(int64_t size) const {
    if (open_begin) return stride > 0 ? 0 : size - 1;
    return begin < 0 ? begin + size : begin;
  }

  int64_t Count(int64_t first, int64_t size) const {
    int64_t stop = end < 0 ? end + size : end;
    if (end_is_offset) stop = first + end;
    if (open_end) stop = stride > 0 ? size : -1;
    const int64_t distance = stride > 0 ? Clamp(stop, size) - first : first - Clamp(stop, size);
    return distance <= 0 ? 0 : (distance - 1) / std::abs(stride) + 1;
  }

  int64_t begin;
  int64_t end;
  int64_t stride;
  bool open_begin;
  bool open_end;
  bool end_is_offset;
  bool shrinks;
};

// Builds the view that a strided slice takes, from the outermost axis in.
class SliceBuilder {
 public:
  explicit SliceBuilder(const Shape& input)
      : input_(input), extent_(input), view_(StridedLayout::Dense(input)) {}

  int axes_left() const { return input_.rank() - axis_; }

  void AddNewAxis() { output_.Append(1); }

  void KeepWhole(int count) {
    for (int i = 0; i < count; ++i) output_.Append(input_[axis_++]);
  }

  absl::Status Take(const SliceEntry& entry) {
    if (entry.stride == 0) return Invalid("the stride of axis ", axis_, " is 0");
    const int64_t size = input_[axis_];
    int64_t first = entry.First(size);
    if (entry.shrinks) {
      if (first < 0 || first >= size) {
        return Invalid("index ", entry.begin, " is outside axis ", axis_, " of shape ", input_);
      }
      extent_[axis_] = 1;
    } else {
      first = entry.Clamp(first, size);
      extent_[axis_] = entry.Count(first, size);
      output_.Append(extent_[axis_]);
    }
    view_.Select(axis_++, first, entry.stride);
    return absl::OkStatus();
  }

  const Shape& output() const { return output_; }
  StridedCopy Copy() const { return {extent_, view_, StridedLayout::Dense(extent_)}; }

 private:
  Shape input_;
  Shape extent_;  // The output's shape, with the input's axes.
  Shape output_;
  StridedLayout view_;
  int axis_ = 0;
};

class StridedSliceKernel : public CopyKernel {
 public:
  StridedSliceKernel() : CopyKernel({1, 2, 3}) {}

 private:
  static constexpr int kMaxEntries = 31;  // One for each bit of a mask.

  static bool Has(int mask, int entry) {
    return ((static_cast<unsigned>(mask) >> entry) & 1U) != 0;
  }

  absl::Status Plan(Op& op) override {
    const auto& options = op.options<TfLiteStridedSliceParams>();
    GEARBOX_RETURN_IF_ERROR(CheckRank("begin", op.input(1), 1));
    const int count = op.input(1).dim(0);
    if (count > kMaxEntries) return OverLimit("begin has over ", kMaxEntries, " entries");
    GEARBOX_ASSIGN_OR_RETURN(const Values begin, ReadValues("begin", op.input(1), count));
    GEARBOX_ASSIGN_OR_RETURN(const Values end, ReadValues("end", op.input(2), count));
    GEARBOX_ASSIGN_OR_RETURN(const Values strides, ReadValues("strides", op.input(3), count));

    SliceBuilder slice(op.input(0).shape());
    for (int i = 0; i < count; ++i) {
      if (Has(options.ellipsis_mask, i)) {
        int axes_after = 0;
        for (int later = i + 1; later < count; ++later) {
          if (Has(options.ellipsis_mask, later)) return Invalid("it has more than one ellipsis");
          if (!Has(options.new_axis_mask, later)) ++axes_after;
        }
        slice.KeepWhole(slice.axes_left() - axes_after);
      } else if (Has(options.new_axis_mask, i)) {
        slice.AddNewAxis();
      } else if (slice.axes_left() > 0) {  // As in TFLite, surplus entries mean nothing.
        GEARBOX_RETURN_IF_ERROR(slice.Take({begin[i], end[i], strides[i],
                                            Has(options.begin_mask, i), Has(options.end_mask, i),
                                            options.offset, Has(options.shrink_axis_mask, i)}));
      }
    }
    slice.KeepWhole(slice.axes_left());
    AddCopy(slice.Copy());
    return SetShape(op, slice.output());
  }
};

class DynamicUpdateSliceKernel : public CopyKernel {
 public:
  DynamicUpdateSliceKernel() : CopyKernel({2}) {}

 private:
  static absl::Status CheckShapes(const Op& op) {
    const Shape whole = op.input(0).shape();
    const Shape update = op.input(1).shape();
    if (!std::equal(update.begin(), update.end(), whole.begin(), whole.end(),
                    std::less_equal<>())) {
      return Invalid("an update of shape ", update, " does not fit in shape ", whole);
    }
    return CheckElements("the start", op.input(2), whole.rank());
  }

  absl::Status PrepareUnplanned(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckShapes(op));
    return op.SetOutputShape(op.input(0).shape());
  }

  absl::Status Plan(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckShapes(op));
    const Shape whole = op.input(0).shape();
    const Shape update = op.input(1).shape();
    const IndexReader start(op.input(2));
    StridedLayout box = StridedLayout::Dense(whole);
    for (int axis = 0; axis < whole.rank(); ++axis) {
      box.Select(axis, std::clamp<int64_t>(start[axis], 0, whole[axis] - update[axis]));
    }
    AddCopy(StridedCopy::Contiguous(whole.elements()));
    AddCopy({update, StridedLayout::Dense(update), box}, 1);
    return SetShape(op, whole);
  }
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(SLICE, kMovesData.Inputs(3), SliceKernel)
GEARBOX_KERNEL(STRIDED_SLICE, kMovesData.Inputs(4).With(Signature::kOptions), StridedSliceKernel)
GEARBOX_KERNEL(DYNAMIC_UPDATE_SLICE, kMovesData.Inputs(3), DynamicUpdateSliceKernel)
