// Ops that walk along one axis in order: ARG_MAX, ARG_MIN and CUMSUM.
//
// Each sees its input as [outer, length, inner]. If `inner` is long, neighbouring columns advance
// together, so that reads are contiguous. If it is 1, ARG_MAX and ARG_MIN keep a best value and its
// index in each vector lane, and compare the lanes at the end of the row. The vector loops find a
// minimum as the maximum of the negated values.

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/reduce/lanes.h"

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

// Lanes hold floats, which are exact for all but the wide integers. In each of these three the
// first of equal values wins. So does the first NaN, but the vector loops leave that to the scalar
// one, by returning false. A vector that would overhang its row goes back over some values instead.
template <typename T>
GEARBOX_INLINE bool FindBestAlongRows(const T* row, AroundAxis dims, float sign,
                                      TensorView output) {
  const Lanes<int32_t> offsets = {0, 1, 2, 3, 4, 5, 6, 7};
  Lanes<int32_t> has_nan = {};
  for (int64_t outer = 0; outer < dims.outer; ++outer, row += dims.length) {
    Lanes<float> best = static_cast<float>(row[0]) * sign - Lanes<float>{};
    Lanes<int32_t> places = {};
    for (int64_t next = 0; next < dims.length; next += kLanes) {
      const int64_t first = std::min(next, dims.length - kLanes);
      const Lanes<float> values = Convert<float>(Load(row + first)) * sign;
      places = values > best ? offsets + static_cast<int32_t>(first) : places;
      if constexpr (std::is_floating_point_v<T>) has_nan |= IsNan(values);
      best = Extreme<true>(best, values);
    }
    places = best < SpreadExtreme<true>(best) ? INT32_MAX - Lanes<int32_t>{} : places;
    WriteIndex(output, outer, SpreadExtreme<false>(places)[0]);
  }
  return SpreadExtreme<false>(has_nan)[0] == 0;
}

template <typename T>
GEARBOX_INLINE bool FindBestDownColumns(const T* input, AroundAxis dims, float sign,
                                        TensorView output) {
  Lanes<int32_t> has_nan = {};
  for (int64_t outer = 0; outer < dims.outer; ++outer, input += dims.length * dims.inner) {
    for (int64_t next = 0; next < dims.inner; next += kLanes) {
      const int64_t first = std::min(next, dims.inner - kLanes);
      Lanes<float> best = Convert<float>(Load(input + first)) * sign;
      Lanes<int32_t> places = {};
      for (int32_t index = 1; index < dims.length; ++index) {
        const Lanes<float> values = Convert<float>(Load(input + index * dims.inner + first)) * sign;
        places = values > best ? index - Lanes<int32_t>{} : places;
        if constexpr (std::is_floating_point_v<T>) has_nan |= IsNan(values);
        best = Extreme<true>(best, values);
      }
      for (int lane = 0; lane < kLanes; ++lane) {
        WriteIndex(output, outer * dims.inner + first + lane, places[lane]);
      }
    }
  }
  return SpreadExtreme<false>(has_nan)[0] == 0;
}

template <typename T, bool kLargest>
void FindBest(TensorView input, AroundAxis dims, TensorView output) {
  const T* values = input.data<T>();
  if constexpr (sizeof(T) < 4 || std::is_floating_point_v<T>) {
    constexpr float kSign = kLargest ? 1 : -1;
    if (dims.inner >= kLanes && Vectorized<FindBestDownColumns<T>>(values, dims, kSign, output))
      return;
    if (dims.inner == 1 && dims.length >= kLanes &&
        Vectorized<FindBestAlongRows<T>>(values, dims, kSign, output)) {
      return;
    }
  }
  for (int64_t outer = 0; outer < dims.outer; ++outer) {
    for (int64_t inner = 0; inner < dims.inner; ++inner) {
      const T* line = values + outer * dims.length * dims.inner + inner;
      T best = line[0];
      int64_t best_index = 0;
      for (int64_t index = 1; index < dims.length && !std::isnan(static_cast<double>(best));
           ++index) {
        const T value = line[index * dims.inner];
        if (kLargest ? value <= best : value >= best) continue;
        best = value;
        best_index = index;
      }
      WriteIndex(output, outer * dims.inner + inner, best_index);
    }
  }
}

template <bool kLargest>
auto* FindBestFor(TfLiteType type) {
  switch (type) {
    case kTfLiteFloat32:
      return FindBest<float, kLargest>;
    case kTfLiteInt8:
      return FindBest<int8_t, kLargest>;
    case kTfLiteInt16:
      return FindBest<int16_t, kLargest>;
    case kTfLiteInt32:
      return FindBest<int32_t, kLargest>;
    case kTfLiteInt64:
      return FindBest<int64_t, kLargest>;
    default:
      return FindBest<uint8_t, kLargest>;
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

template <bool kLargest>
struct ArgBest : ArgBestKernel {
  absl::Status Invoke(Op& op) override {
    FindBestFor<kLargest>(op.input(0).type())(op.input(0), dims_, op.output());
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
    // Along a row the sum stays in a register.
    if (dims.inner == 1) {
      const bool exclusive = options.exclusive;
      T sum = 0;
      for (int64_t index = 0; index < dims.length; ++index, row += step) {
        const T before = std::exchange(sum, sum + input[row]);
        output[row] = exclusive ? before : sum;
      }
      continue;
    }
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

#undef ARG_MAX  // The C libraries of musl and Apple have a limit of this name.
GEARBOX_KERNEL(ARG_MAX, kArgBest, ArgBest<true>)
GEARBOX_KERNEL(ARG_MIN, kArgBest, ArgBest<false>)
GEARBOX_KERNEL(
    CUMSUM,
    Signature().Inputs(2).Types(kIndexTypes | TypeSet{kTfLiteFloat32}).With(Signature::kOptions),
    CumsumKernel)
