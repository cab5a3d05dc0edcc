// Ops that produce indices: WHERE, BUCKETIZE and RANGE.
//
// The output sizes of WHERE and RANGE depend on values. So Prepare counts the elements, and is
// deferred to the run unless those values are known early; Invoke then writes them. A float range
// computes each value from its index, so that rounding errors do not add up. BUCKETIZE is a binary
// search in the sorted boundaries.

#include <algorithm>
#include <cmath>

#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {
namespace {

// Calls visit(index) for each element that is not zero.
template <typename Visit>
void ForEachNonZero(TensorView tensor, const Visit& visit) {
  const Converter reader = Converter::Cast(tensor.type(), kTfLiteFloat32);
  Chunk buffer;
  ForEachChunk(tensor.elements(), [&](int64_t first, int64_t count) {
    const auto* values =
        static_cast<const float*>(reader.Read(tensor.data<void>(), first, count, buffer));
    for (int64_t i = 0; i < count; ++i) {
      if (values[i] != 0) visit(first + i);
    }
  });
}

class WhereKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    return CheckType("the output", op.output(), kIndexTypes);
  }

  absl::Status Prepare(Op& op) override {
    if (!op.CanRead({0})) return op.DeferShapes();
    int64_t count = 0;
    ForEachNonZero(op.input(0), [&](int64_t /*index*/) { ++count; });
    return op.SetOutputShape({count, op.input(0).rank()});
  }

  absl::Status Invoke(Op& op) override {
    const Shape shape = op.input(0).shape();
    const TensorView output = op.output();
    int64_t row = 0;
    ForEachNonZero(op.input(0), [&](int64_t index) {
      for (int axis = shape.rank() - 1; axis >= 0; index /= shape[axis--]) {
        WriteIndex(output, row * shape.rank() + axis, index % shape[axis]);
      }
      ++row;
    });
    return absl::OkStatus();
  }
};

template <typename T>
void FindBuckets(const Op& op) {
  const auto& options = op.options<TfLiteBucketizeParams>();
  const float* first = options.boundaries;
  const float* last = first + options.num_boundaries;
  const T* values = op.input(0).data<T>();
  std::transform(
      values, values + op.output().elements(), op.output().data<int32_t>(),
      [&](T value) { return std::upper_bound(first, last, static_cast<double>(value)) - first; });
}

class BucketizeKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    const auto& options = op.options<TfLiteBucketizeParams>();
    if (options.num_boundaries < 0 ||
        !std::is_sorted(options.boundaries, options.boundaries + options.num_boundaries)) {
      return Invalid("the boundaries are not sorted");
    }
    return RequireOutputType(op, kTfLiteInt32);
  }

  absl::Status Prepare(Op& op) override { return op.SetOutputShape(op.input(0).shape()); }

  absl::Status Invoke(Op& op) override {
    const TfLiteType type = op.input(0).type();
    auto* find = FindBuckets<float>;
    if (type == kTfLiteFloat64) find = FindBuckets<double>;
    if (type == kTfLiteInt32) find = FindBuckets<int32_t>;
    if (type == kTfLiteInt64) find = FindBuckets<int64_t>;
    find(op);
    return absl::OkStatus();
  }
};

// The inputs are the start, the limit and the step.
class RangeKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(RequireType("the limit", op.input(1), op.input(0).type()));
    GEARBOX_RETURN_IF_ERROR(RequireType("the step", op.input(2), op.input(0).type()));
    return RequireOutputType(op, op.input(0).type());
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckElements("the start", op.input(0), 1));
    GEARBOX_RETURN_IF_ERROR(CheckElements("the limit", op.input(1), 1));
    GEARBOX_RETURN_IF_ERROR(CheckElements("the step", op.input(2), 1));
    if (!op.CanRead({0, 1, 2})) return op.DeferShapes();
    const double count = op.output().type() == kTfLiteFloat32
                             ? Count(Real(op, 0), Real(op, 1), Real(op, 2))
                             : Count(Integer(op, 0), Integer(op, 1), Integer(op, 2));
    if (!(count >= 0)) return Invalid("the step does not lead from the start to the limit");
    if (count > kMaxElements) {
      return OverLimit("the range is over the limit of ", kMaxElements, " elements");
    }
    return op.SetOutputShape({static_cast<int64_t>(count)});
  }

  absl::Status Invoke(Op& op) override {
    const TensorView output = op.output();
    const int64_t count = output.elements();
    if (output.type() == kTfLiteFloat32) {
      const double start = Real(op, 0);
      const double step = Real(op, 2);
      for (int64_t i = 0; i < count; ++i) {
        output.data<float>()[i] = static_cast<float>(start + static_cast<double>(i) * step);
      }
      return absl::OkStatus();
    }
    const int64_t step = Integer(op, 2);
    for (int64_t i = 0, value = Integer(op, 0); i < count; ++i, value = WrappingAdd(value, step)) {
      WriteIndex(output, i, value);
    }
    return absl::OkStatus();
  }

 private:
  static float Real(const Op& op, int input) { return *op.input(input).data<float>(); }
  static int64_t Integer(const Op& op, int input) { return IndexReader(op.input(input))[0]; }

  // These give a negative count or NaN for a range that never ends.
  static double Count(float start, float limit, float step) {
    const float steps = (limit - start) / step;
    return step == 0 || steps < 0 ? -1 : std::ceil(steps);
  }

  static double Count(int64_t start, int64_t limit, int64_t step) {
    if (step == 0 || (step > 0 ? limit < start : limit > start)) return -1;
    const auto distance =
        static_cast<uint64_t>(WrappingSubtract(std::max(start, limit), std::min(start, limit)));
    const auto stride = static_cast<uint64_t>(step > 0 ? step : WrappingSubtract(0, step));
    const uint64_t count = distance == 0 ? 0 : (distance - 1) / stride + 1;
    return static_cast<double>(count);
  }
};

constexpr TypeSet kCountingTypes = kIndexTypes | TypeSet{kTfLiteFloat32};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(WHERE, Signature().Types(kFloatTypes | kIntegerTypes | TypeSet{kTfLiteBool}),
               WhereKernel)
GEARBOX_KERNEL(
    BUCKETIZE,
    Signature().Types(kCountingTypes | TypeSet{kTfLiteFloat64}).With(Signature::kOptions),
    BucketizeKernel)
GEARBOX_KERNEL(RANGE, Signature().Inputs(3).Types(kCountingTypes), RangeKernel)
