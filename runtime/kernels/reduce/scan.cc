// Ops that walk along one axis in order: ARG_MAX, ARG_MIN and CUMSUM.

#include <functional>

#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {
namespace {

// A tensor seen as three dimensions, with the chosen axis in the middle.
struct AroundAxis {
  AroundAxis() = default;
  AroundAxis(const Shape& shape, int axis)
      : outer(shape.Product(0, axis)),
        length(shape[axis]),
        inner(shape.Product(axis + 1, shape.rank())) {}

  int64_t outer = 0;
  int64_t length = 0;
  int64_t inner = 0;
};

// The first of equal values wins.
template <typename T, typename Beats>
void FindBest(TensorView input, AroundAxis dims, TensorView output) {
  for (int64_t outer = 0; outer < dims.outer; ++outer) {
    for (int64_t inner = 0; inner < dims.inner; ++inner) {
      const T* line = input.data<T>() + outer * dims.length * dims.inner + inner;
      T best = line[0];
      int64_t best_index = 0;
      for (int64_t index = 1; index < dims.length; ++index) {
        if (!Beats()(line[index * dims.inner], best)) continue;
        best = line[index * dims.inner];
        best_index = index;
      }
      WriteIndex(output, outer * dims.inner + inner, best_index);
    }
  }
}

template <typename Beats>
auto* FindBestFor(TfLiteType type) {
  switch (type) {
    case kTfLiteFloat32:
      return FindBest<float, Beats>;
    case kTfLiteInt8:
      return FindBest<int8_t, Beats>;
    case kTfLiteInt16:
      return FindBest<int16_t, Beats>;
    case kTfLiteInt32:
      return FindBest<int32_t, Beats>;
    case kTfLiteInt64:
      return FindBest<int64_t, Beats>;
    default:
      return FindBest<uint8_t, Beats>;
  }
}

class ArgBestKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {1}));
    return CheckType("the output", op.output(), kIndexTypes);
  }

  absl::Status Prepare(Op& op) override {
    if (!op.CanRead({1})) return op.DeferShapes();
    const Shape input = op.input(0).shape();
    GEARBOX_ASSIGN_OR_RETURN(const int axis, ReadAxis(op.input(1), input.rank()));
    dims_ = AroundAxis(input, axis);
    if (dims_.length == 0 && dims_.outer * dims_.inner > 0) {
      return Invalid("axis ", axis, " of shape ", input, " has no element to choose");
    }
    return op.SetOutputShape(RemoveDim(input, axis));
  }

 protected:
  AroundAxis dims_;
};

template <typename Beats>
struct ArgBest : ArgBestKernel {
  absl::Status Invoke(Op& op) override {
    FindBestFor<Beats>(op.input(0).type())(op.input(0), dims_, op.output());
    return absl::OkStatus();
  }
};

// Integers come as unsigned types, so that they wrap.
template <typename T>
void AddUp(const Op& op, AroundAxis dims) {
  const auto& options = op.options<TfLiteCumsumParams>();
  const int64_t step = options.reverse ? -dims.inner : dims.inner;
  const int64_t lag = options.exclusive ? step : 0;
  const T* input = op.input(0).data<T>();
  T* output = op.output().data<T>();
  for (int64_t outer = 0; outer < dims.outer; ++outer) {
    int64_t row = (outer * dims.length + (options.reverse ? dims.length - 1 : 0)) * dims.inner;
    for (int64_t i = row; i < row + dims.inner; ++i) output[i] = options.exclusive ? 0 : input[i];
    for (int64_t index = 1; index < dims.length; ++index) {
      row += step;
      for (int64_t i = row; i < row + dims.inner; ++i)
        output[i] = output[i - step] + input[i - lag];
    }
  }
}

class CumsumKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {1}));
    return RequireOutputType(op, op.input(0).type());
  }

  absl::Status Prepare(Op& op) override {
    if (op.CanRead({1}))
      GEARBOX_RETURN_IF_ERROR(ReadAxis(op.input(1), op.input(0).rank()).status());
    return op.SetOutputShape(op.input(0).shape());
  }

  absl::Status Invoke(Op& op) override {
    const TensorView input = op.input(0);
    GEARBOX_ASSIGN_OR_RETURN(const int axis, ReadAxis(op.input(1), input.rank()));
    auto* add_up = AddUp<float>;
    if (input.type() == kTfLiteInt32) add_up = AddUp<uint32_t>;
    if (input.type() == kTfLiteInt64) add_up = AddUp<uint64_t>;
    add_up(op, AroundAxis(input.shape(), axis));
    return absl::OkStatus();
  }
};

constexpr Signature kArgBest = Signature().Inputs(2).Types(kQuantizedTypes | kIndexTypes |
                                                           TypeSet{kTfLiteFloat32, kTfLiteBool});

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(ARG_MAX, kArgBest, ArgBest<std::greater<>>)
GEARBOX_KERNEL(ARG_MIN, kArgBest, ArgBest<std::less<>>)
GEARBOX_KERNEL(
    CUMSUM,
    Signature().Inputs(2).Types(kIndexTypes | TypeSet{kTfLiteFloat32}).With(Signature::kOptions),
    CumsumKernel)
