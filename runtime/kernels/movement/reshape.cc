// Ops that read shapes, or change them while the elements stay in order.
//
// A change of shape is one contiguous copy, since the memory plan never lets an output share its
// input's memory. SHAPE and RANK read no data, so they are computed while preparing, and shapes
// that are calculated from them stay static.

#include <algorithm>
#include <array>

#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/movement/copy_kernel.h"

namespace gearbox::kernels {
namespace {

class ShapeChangeKernel : public CopyKernel {
 public:
  using CopyKernel::CopyKernel;

 protected:
  absl::Status CopyWithShape(Op& op, const Shape& shape) {
    AddCopy(StridedCopy::Contiguous(op.input(0).elements()));
    return SetShape(op, shape);
  }
};

// An empty input's other dimensions still tell what -1 stands for.
int64_t NonZeroProduct(const Shape& shape) {
  int64_t product = 1;
  for (const int64_t dim : shape) product *= std::max<int64_t>(dim, 1);
  return product;
}

class ReshapeKernel : public ShapeChangeKernel {
 public:
  // Old converters leave a placeholder of any type as the second input, and use the options.
  absl::Status CheckTypes(const Op& op) override {
    return RequireOutputType(op, op.input(0).type());
  }

  absl::Status Prepare(Op& op) override {
    if (HasShapeInput(op) && !op.CanRead({1})) return op.DeferShapes();
    return CopyKernel::Prepare(op);
  }

 private:
  static bool HasShapeInput(const Op& op) {
    const TensorView shape = op.input(1);
    return shape.present() && shape.rank() == 1 && kIndexTypes.contains(shape.type());
  }

  static absl::StatusOr<Shape> Requested(const Op& op) {
    if (HasShapeInput(op)) return Shape(absl::Span<const int64_t>(op.input(1).ReadIntegers()));
    const auto& options = op.options<TfLiteReshapeParams>();
    if (options.num_dimensions < 0 || options.num_dimensions > kTfLiteMaxParamDims) {
      return Invalid("the new shape has ", options.num_dimensions, " dimensions");
    }
    // Old converters write a scalar's shape as [0].
    if (options.num_dimensions == 1 && options.shape[0] == 0 && op.input(0).elements() == 1) {
      return Shape();
    }
    return Shape(absl::Span<const int32_t>(options.shape, options.num_dimensions));
  }

  absl::Status Plan(Op& op) override {
    const Shape input = op.input(0).shape();
    GEARBOX_ASSIGN_OR_RETURN(const Shape requested, Requested(op));
    Shape shape = requested;
    const auto free = static_cast<int>(std::find(shape.begin(), shape.end(), -1) - shape.begin());
    if (free < shape.rank()) shape[free] = 1;
    GEARBOX_RETURN_IF_ERROR(shape.Check());
    if (free < shape.rank()) {
      shape[free] = shape.elements() > 0 ? input.elements() / shape.elements()
                                         : NonZeroProduct(input) / NonZeroProduct(shape);
    }
    if (shape.elements() != input.elements()) {
      return Invalid("shape ", input, " cannot be reshaped to ", requested);
    }
    return CopyWithShape(op, shape);
  }
};

class SqueezeKernel : public ShapeChangeKernel {
  absl::Status Plan(Op& op) override {
    const auto& options = op.options<TfLiteSqueezeParams>();
    const int count = options.num_squeeze_dims;
    if (count < 0 || count > kTfLiteMaxParamDims) return Invalid("it lists ", count, " axes");
    const Shape input = op.input(0).shape();
    std::array<bool, kMaxRank> listed{};
    for (int i = 0; i < count; ++i) {
      GEARBOX_ASSIGN_OR_RETURN(const int axis, ResolveAxis(options.squeeze_dims[i], input.rank()));
      if (input[axis] != 1) return Invalid("axis ", axis, " of shape ", input, " is not 1");
      listed[axis] = true;
    }
    Shape shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (count == 0 ? input[axis] != 1 : !listed[axis]) shape.Append(input[axis]);
    }
    return CopyWithShape(op, shape);
  }
};

class ExpandDimsKernel : public ShapeChangeKernel {
 public:
  ExpandDimsKernel() : ShapeChangeKernel({1}) {}

 private:
  absl::Status Plan(Op& op) override {
    const Shape input = op.input(0).shape();
    GEARBOX_ASSIGN_OR_RETURN(const int axis, ReadAxis(op.input(1), input.rank() + 1));
    return CopyWithShape(op, InsertDim(input, axis, 1));
  }
};

// The base of ops whose output is a few integers that follow from shapes.
class ShapeQueryKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    return CheckType("the output", op.output(), kIndexTypes);
  }

 protected:
  static absl::Status Write(const Op& op, const Shape& values) {
    for (int i = 0; i < values.rank(); ++i) WriteIndex(op.output(), i, values[i]);
    return absl::OkStatus();
  }
};

struct ShapeKernel : ShapeQueryKernel {
  absl::Status Prepare(Op& op) override { return op.SetOutputShape({op.input(0).rank()}); }
  absl::Status Invoke(Op& op) override { return Write(op, op.input(0).shape()); }
};

struct RankKernel : ShapeQueryKernel {
  absl::Status Prepare(Op& op) override { return op.SetOutputShape({}); }
  absl::Status Invoke(Op& op) override { return Write(op, {op.input(0).rank()}); }
};

struct BroadcastArgsKernel : ShapeQueryKernel {
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(RequireType("the second shape", op.input(1), op.input(0).type()));
    return RequireOutputType(op, op.input(0).type());
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the first shape", op.input(0), 1));
    GEARBOX_RETURN_IF_ERROR(CheckRank("the second shape", op.input(1), 1));
    return op.SetOutputShape({std::max(op.input(0).dim(0), op.input(1).dim(0))});
  }

  absl::Status Invoke(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(const Shape a, ReadShape("the first shape", op.input(0)));
    GEARBOX_ASSIGN_OR_RETURN(const Shape b, ReadShape("the second shape", op.input(1)));
    GEARBOX_ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(a, b));
    return Write(op, shape);
  }
};

constexpr Signature kShapeQuery = Signature().With(
    Signature::kReadsOnlyShapes | Signature::kSparseInputs | Signature::kBlockwiseInputs);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(RESHAPE, kMovesData.Inputs(1, 2).With(Signature::kOptions), ReshapeKernel)
GEARBOX_KERNEL(SQUEEZE, kMovesData.With(Signature::kOptions), SqueezeKernel)
GEARBOX_KERNEL(EXPAND_DIMS, kMovesData.Inputs(2), ExpandDimsKernel)
GEARBOX_KERNEL(SHAPE, kShapeQuery, ShapeKernel)
GEARBOX_KERNEL(RANK, kShapeQuery, RankKernel)
GEARBOX_KERNEL(BROADCAST_ARGS, Signature().Inputs(2).Types(kIndexTypes), BroadcastArgsKernel)
