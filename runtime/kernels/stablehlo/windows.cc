// STABLEHLO_PAD, and the two ops that reduce sliding windows of any rank.
//
// Padding fills the result and copies the input into a strided view of it. A reduction pads its
// input in the same way, with the initial value, so that every window is whole. It then fills the
// output with that value too, and runs one nest of loops over outputs and taps. The taps go outside
// a few hundred outputs, which stay in the cache and make the innermost loop a long one.

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/arrays/strided_copy.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/movement/copy_kernel.h"
#include "runtime/kernels/stablehlo/combiner.h"

namespace gearbox::kernels {
namespace {

// The upper bound keeps arithmetic on the value from overflowing.
absl::Status CheckAmount(const char* name, int axis, int64_t value, int64_t least) {
  if (value >= least && value <= kMaxElements) return absl::OkStatus();
  return Invalid(name, " is ", value, " for axis ", axis, ", but must be ", least, " to ",
                 kMaxElements);
}

// Along one axis. A negative amount at an edge cuts elements off.
struct Padding {
  int64_t low = 0;
  int64_t high = 0;
  int64_t step = 1;  // From one element of the input to the next.
};
using Paddings = std::array<Padding, kMaxRank>;

struct Padded {
  Shape shape;
  StridedCopy from_input;
};

absl::StatusOr<Padded> Pad(const Shape& input, const Paddings& paddings) {
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const auto [low, high, step] = paddings[axis];
    GEARBOX_RETURN_IF_ERROR(CheckAmount("the low padding", axis, low, -kMaxElements));
    GEARBOX_RETURN_IF_ERROR(CheckAmount("the high padding", axis, high, -kMaxElements));
    shape.Append(low + (input[axis] == 0 ? 0 : (input[axis] - 1) * step + 1) + high);
  }
  GEARBOX_RETURN_IF_ERROR(At("the padded input", shape.Check()));
  Shape kept = input;
  StridedLayout from = StridedLayout::Dense(input);
  StridedLayout to = StridedLayout::Dense(shape);
  for (int axis = 0; axis < input.rank(); ++axis) {
    const Padding& padding = paddings[axis];
    // How many elements land before `position`.
    const auto before = [&](int64_t position) {
      return std::clamp<int64_t>((position - padding.low + padding.step - 1) / padding.step, 0,
                                 input[axis]);
    };
    const int64_t first = before(0);
    kept[axis] = before(shape[axis]) - first;
    if (kept[axis] == 0) continue;
    from.Select(axis, first);
    to.Select(axis, padding.low + first * padding.step, padding.step);
  }
  return Padded{shape, StridedCopy(kept, from, to)};
}

class StablehloPad final : public CopyKernel {
  absl::Status Plan(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckElements("the padding value", op.input(1), 1));
    const auto& options = op.options<TfLiteStablehloPadParams>();
    Paddings paddings;
    for (int axis = 0; axis < op.input(0).rank(); ++axis) {
      const int64_t interior = options.interior_padding[axis];
      GEARBOX_RETURN_IF_ERROR(CheckAmount("interior_padding", axis, interior, 0));
      paddings[axis] = {options.edge_padding_low[axis], options.edge_padding_high[axis],
                        interior + 1};
    }
    GEARBOX_ASSIGN_OR_RETURN(const Padded padded, Pad(op.input(0).shape(), paddings));
    AddCopy(StridedCopy::Fill(padded.shape.elements()), 1);
    AddCopy(padded.from_input);
    return SetShape(op, padded.shape);
  }
};

// Each has a value for each axis.
struct Window {
  const int64_t* sizes;
  const int64_t* strides;
  const int64_t* dilations;
};

// The last of the sizes that is above 1, or 1.
int64_t Innermost(const int64_t* sizes, int rank) {
  while (rank > 0 && sizes[rank - 1] <= 1) --rank;
  return rank == 0 ? 1 : sizes[rank - 1];
}

LoopNest PlanLoops(const Shape& input, const Window& window, const Shape& output) {
  constexpr int64_t kOutputsInside = 256;
  const int rank = input.rank();
  // The taps go before this axis of the output, or innermost if they make the longer loop.
  int split = rank;
  if (Innermost(window.sizes, rank) <= Innermost(output.begin(), rank)) {
    while (split > 0 && output.Product(split, rank) < kOutputsInside) --split;
  }
  const StridedLayout from = StridedLayout::Dense(input);
  const StridedLayout to = StridedLayout::Dense(output);
  LoopNest loops;
  const auto add_outputs = [&](int first, int end) {
    for (int axis = first; axis < end; ++axis) {
      loops.AddInner(output[axis], {from.strides[axis] * window.strides[axis], to.strides[axis]});
    }
  };
  add_outputs(0, split);
  for (int axis = 0; axis < rank; ++axis) {
    loops.AddInner(window.sizes[axis], {from.strides[axis] * window.dilations[axis], 0});
  }
  add_outputs(split, rank);
  return loops;
}

class WindowReduction : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(RequireType("the initial value", op.input(1), op.input(0).type()));
    return RequireOutputType(op, op.input(0).type());
  }

  absl::Status Invoke(Op& op) override {
    const int width = combiner_.width();
    const char* initial = op.input(1).data<char>();
    const char* input = op.input(0).data<char>();
    if (needs_padding_) {
      StridedCopy::Fill(padded_.shape.elements()).Run(initial, op.scratch<char>(), width);
      padded_.from_input.Run(input, op.scratch<char>(), width);
      input = op.scratch<char>();
    }
    StridedCopy::Fill(op.output().elements()).Run(initial, op.output().data<char>(), width);
    return combiner_.Run(loops_, input, op.output().data<char>());
  }

 protected:
  absl::Status Plan(Op& op, const Window& window, const Paddings& paddings) {
    GEARBOX_RETURN_IF_ERROR(CheckElements("the initial value", op.input(1), 1));
    GEARBOX_ASSIGN_OR_RETURN(padded_, Pad(op.input(0).shape(), paddings));
    Shape output;
    for (int axis = 0; axis < padded_.shape.rank(); ++axis) {
      GEARBOX_RETURN_IF_ERROR(CheckAmount("the window's size", axis, window.sizes[axis], 1));
      GEARBOX_RETURN_IF_ERROR(CheckAmount("the window's stride", axis, window.strides[axis], 1));
      GEARBOX_RETURN_IF_ERROR(
          CheckAmount("the window's dilation", axis, window.dilations[axis], 1));
      const int64_t room =
          padded_.shape[axis] - ((window.sizes[axis] - 1) * window.dilations[axis] + 1);
      output.Append(room < 0 ? 0 : room / window.strides[axis] + 1);
    }
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(output));
    if (output.elements() == 0) return absl::OkStatus();
    loops_ = PlanLoops(padded_.shape, window, output);
    needs_padding_ = std::any_of(paddings.begin(), paddings.end(), [](const Padding& padding) {
      return padding.low != 0 || padding.high != 0 || padding.step != 1;
    });
    if (!needs_padding_) return absl::OkStatus();
    return op.RequestScratch(padded_.shape.elements() * combiner_.width());
  }

  Combiner combiner_;

 private:
  Padded padded_;
  bool needs_padding_ = false;
  LoopNest loops_;
};

class StablehloReduceWindow final : public WindowReduction {
  absl::Status Prepare(Op& op) override {
    const auto& options = op.options<TfLiteStablehloReduceWindowParams>();
    Paddings paddings;
    for (int axis = 0; axis < op.input(0).rank(); ++axis) {
      const int64_t step = options.base_dilations[axis];
      GEARBOX_RETURN_IF_ERROR(CheckAmount("base_dilations", axis, step, 1));
      const int64_t* edges = options.padding + int64_t{2} * axis;
      paddings[axis] = {edges[0], edges[1], step};
    }
    GEARBOX_ASSIGN_OR_RETURN(
        combiner_, Combiner::OfRegion(op, options.body_subgraph_index, op.output().type()));
    return Plan(op, {options.window_dimensions, options.window_strides, options.window_dilations},
                paddings);
  }
};

// Its window comes as inputs, its function is an option, and it has no padding.
class ReduceWindow final : public WindowReduction {
  absl::Status CheckTypes(const Op& op) override {
    using Function = Combiner::Function;
    // In the order of TfLiteReduceWindowFunction, from its second value on.
    constexpr std::array kFunctions = {Function::kAdd,     Function::kMultiply, Function::kMinimum,
                                       Function::kMaximum, Function::kAll,      Function::kAny};
    const size_t index = op.options<TfLiteReduceWindowParams>().reduce_function - size_t{1};
    if (index >= kFunctions.size()) return Invalid("its option reduce_function is not set");
    combiner_ = Combiner(kFunctions[index], op.input(0).type());
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {2, 3, 4}));
    return WindowReduction::CheckTypes(op);
  }

  absl::Status Prepare(Op& op) override {
    if (!op.CanRead({2, 3, 4})) return op.DeferShapes();
    const int rank = op.input(0).rank();
    GEARBOX_ASSIGN_OR_RETURN(const auto sizes, ReadValues("the window's shape", op.input(2), rank));
    GEARBOX_ASSIGN_OR_RETURN(const auto strides,
                             ReadValues("the list of strides", op.input(3), rank));
    GEARBOX_ASSIGN_OR_RETURN(const auto dilations,
                             ReadValues("the list of dilations", op.input(4), rank));
    return Plan(op, {sizes.data(), strides.data(), dilations.data()}, {});
  }
};

constexpr Signature kWithValue = Signature().Inputs(2).With(Signature::kOptions);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(STABLEHLO_PAD, kWithValue.Types(kMovableTypes), StablehloPad)
GEARBOX_KERNEL(STABLEHLO_REDUCE_WINDOW, kWithValue.Types(kPlainTypes), StablehloReduceWindow)
GEARBOX_KERNEL(REDUCE_WINDOW, kWithValue.Inputs(5).Types(Combiner::kTypes), ReduceWindow)
