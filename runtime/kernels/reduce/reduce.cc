// Ops that combine many elements into one: along axes, by segment, or across tensors.
//
// All reset an array of totals, add the input to it, and convert it to the output. They differ only
// in which total an element goes to. Along axes, the totals are broadcast to the input's shape, so
// a reduced axis has a stride of 0. The input is then read once, in memory order, for any set of
// axes and without a transposition.

#include <algorithm>
#include <array>

#include "runtime/kernels/arrays/loop_nest.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/reduce/accumulator.h"

namespace gearbox::kernels {
namespace {

// Keeps its totals in the node's working memory.
class AccumulatingKernel : public Kernel {
 public:
  explicit AccumulatingKernel(Accumulator::Method method) : method_(method) {}

  absl::Status CheckTypes(const Op& op) override {
    const TensorView input = op.input(0);
    GEARBOX_RETURN_IF_ERROR(RequireOutputType(op, input.type()));
    const bool quantized = HasScale(input) || HasScale(op.output());
    if (quantized) {
      GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the input", input));
      GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the output", op.output()));
    }
    accumulator_ = Accumulator(method_, input, op.output(), quantized);
    return CheckOtherInputs(op);
  }

  absl::Status Invoke(Op& op) override {
    accumulator_.Reset(op.scratch<void>(), op.output().elements(), terms_);
    GEARBOX_RETURN_IF_ERROR(Accumulate(op, op.scratch<void>()));
    accumulator_.Finish(op.scratch<void>(), terms_, op.output());
    return absl::OkStatus();
  }

 protected:
  virtual absl::Status CheckOtherInputs(const Op& op) { return CheckIndexInputs(op, {1, 2}); }
  virtual absl::Status Accumulate(const Op& op, void* totals) = 0;

  absl::Status SetOutput(Op& op, const Shape& shape) const {
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(shape));
    return op.RequestScratch(shape.elements() * accumulator_.width());
  }

  Accumulator accumulator_;
  int64_t terms_ = 0;

 private:
  Accumulator::Method method_;
};

class AxisReductionKernel : public AccumulatingKernel {
 public:
  using AccumulatingKernel::AccumulatingKernel;

  absl::Status Prepare(Op& op) override {
    if (!op.CanRead({1})) return op.DeferShapes();
    const Shape input = op.input(0).shape();
    std::array<bool, kMaxRank> reduced{};
    // A scalar reduces to itself, whatever the axes say.
    const IndexReader axes(op.input(1));
    for (int64_t i = 0; input.rank() > 0 && i < op.input(1).elements(); ++i) {
      GEARBOX_ASSIGN_OR_RETURN(const int axis, ResolveAxis(axes[i], input.rank()));
      reduced[axis] = true;
    }
    const bool keep_dims = op.options<TfLiteReducerParams>().keep_dims;
    Shape totals;
    Shape output;
    terms_ = 1;
    for (int axis = 0; axis < input.rank(); ++axis) {
      totals.Append(reduced[axis] ? 1 : input[axis]);
      if (keep_dims || !reduced[axis]) output.Append(totals[axis]);
      if (reduced[axis]) terms_ *= input[axis];
    }
    nest_ = LoopNest::Broadcasting(input, {input, totals});
    return SetOutput(op, output);
  }

 private:
  absl::Status Accumulate(const Op& op, void* totals) override {
    const void* input = op.input(0).data<void>();
    const Accumulator::Plane plane = {nest_.inner(1), nest_.inner(0)};
    nest_.ForEach(2, [&](const LoopNest::Offsets& at) {
      accumulator_.AddPlane(input, at[0], plane, totals, at[1]);
    });
    return absl::OkStatus();
  }

  LoopNest nest_;
};

// The inputs are the data, a segment for each of its slices, and the number of segments. Without
// the last, the segments must be sorted, and the highest tells their number.
class SegmentKernel : public AccumulatingKernel {
 public:
  using AccumulatingKernel::AccumulatingKernel;

  absl::Status Prepare(Op& op) override {
    const Shape data = op.input(0).shape();
    const Shape ids = op.input(1).shape();
    if (ids.rank() > data.rank() || !std::equal(ids.begin(), ids.end(), data.begin())) {
      return Invalid("the segment ids have shape ", ids, ", which must begin the data's, ", data);
    }
    const bool sorted = !op.input(2).present();
    if (!op.CanRead({sorted ? 1 : 2})) return op.DeferShapes();
    GEARBOX_ASSIGN_OR_RETURN(
        const int64_t segments,
        sorted ? CountSorted(op.input(1)) : ReadValue("the number of segments", op.input(2)));
    Shape output = {segments};
    AppendDims(data, ids.rank(), data.rank(), output);
    return SetOutput(op, output);
  }

 private:
  static absl::StatusOr<int64_t> CountSorted(TensorView ids) {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the list of segment ids", ids, 1));
    GEARBOX_RETURN_IF_ERROR(CheckIndices(ids, kMaxElements));
    const std::vector<int64_t> values = ids.ReadIntegers();
    if (!std::is_sorted(values.begin(), values.end())) {
      return Invalid("the segment ids are not sorted");
    }
    return values.empty() ? 0 : values.back() + 1;
  }

  absl::Status Accumulate(const Op& op, void* totals) override {
    const IndexReader ids(op.input(1));
    const int64_t segments = op.output().dim(0);
    const int64_t slice = op.output().elements() / segments;
    for (int64_t i = 0, count = op.input(1).elements(); i < count; ++i) {
      if (ids[i] >= segments) return Invalid("segment ", ids[i], " is not below ", segments);
      // A negative id drops its slice.
      if (ids[i] < 0) continue;
      accumulator_.Add(op.input(0).data<void>(), i * slice, slice, totals, ids[i] * slice, 1);
    }
    return absl::OkStatus();
  }
};

class AddNKernel : public AccumulatingKernel {
 public:
  AddNKernel() : AccumulatingKernel(Accumulator::MethodOf<Reduction::kSum>()) {}

  absl::Status Prepare(Op& op) override {
    const Shape shape = op.input(0).shape();
    for (int index = 1; index < op.input_count(); ++index) {
      GEARBOX_RETURN_IF_ERROR(CheckShape("an input", op.input(index), shape));
    }
    return SetOutput(op, shape);
  }

 private:
  absl::Status CheckOtherInputs(const Op& op) override {
    for (int index = 1; index < op.input_count(); ++index) {
      GEARBOX_RETURN_IF_ERROR(RequireType("an input", op.input(index), op.input(0).type()));
    }
    return absl::OkStatus();
  }

  absl::Status Accumulate(const Op& op, void* totals) override {
    for (int index = 0; index < op.input_count(); ++index) {
      accumulator_.Add(op.input(index).data<void>(), 0, op.output().elements(), totals, 0, 1);
    }
    return absl::OkStatus();
  }
};

template <Reduction kReduction>
struct AlongAxes : AxisReductionKernel {
  AlongAxes() : AxisReductionKernel(Accumulator::MethodOf<kReduction>()) {}
};

template <Reduction kReduction>
struct BySegment : SegmentKernel {
  BySegment() : SegmentKernel(Accumulator::MethodOf<kReduction>()) {}
};

constexpr TypeSet kUnquantizedTypes = kFloatTypes | kIndexTypes;
constexpr Signature kReducer = Signature().Inputs(2).With(Signature::kOptions);
constexpr Signature kOfNumbers = kReducer.Types(kUnquantizedTypes | kQuantizedTypes);
constexpr Signature kOfBools = kReducer.Types({kTfLiteBool});
constexpr Signature kUnsorted = Signature().Inputs(3).Types(kUnquantizedTypes);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(SUM, kOfNumbers, AlongAxes<Reduction::kSum>)
GEARBOX_KERNEL(MEAN, kOfNumbers, AlongAxes<Reduction::kMean>)
GEARBOX_KERNEL(REDUCE_PROD, kOfNumbers, AlongAxes<Reduction::kProduct>)
GEARBOX_KERNEL(REDUCE_MAX, kOfNumbers, AlongAxes<Reduction::kMax>)
GEARBOX_KERNEL(REDUCE_MIN, kOfNumbers, AlongAxes<Reduction::kMin>)
GEARBOX_KERNEL(REDUCE_ANY, kOfBools, AlongAxes<Reduction::kAny>)
GEARBOX_KERNEL(REDUCE_ALL, kOfBools, AlongAxes<Reduction::kAll>)
GEARBOX_KERNEL(SEGMENT_SUM, kUnsorted.Inputs(2), BySegment<Reduction::kSum>)
GEARBOX_KERNEL(UNSORTED_SEGMENT_SUM, kUnsorted, BySegment<Reduction::kSum>)
GEARBOX_KERNEL(UNSORTED_SEGMENT_PROD, kUnsorted, BySegment<Reduction::kProduct>)
GEARBOX_KERNEL(UNSORTED_SEGMENT_MAX, kUnsorted, BySegment<Reduction::kMax>)
GEARBOX_KERNEL(UNSORTED_SEGMENT_MIN, kUnsorted, BySegment<Reduction::kMin>)
GEARBOX_KERNEL(ADD_N, Signature().Inputs(1, kAnyCount).Types(kUnquantizedTypes), AddNKernel)
