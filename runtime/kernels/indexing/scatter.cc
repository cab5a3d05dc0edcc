// Ops that write to the places that a tensor of indices names.
//
// Each first fills the whole output with the default value, and then goes through the indices in
// order. Where an index repeats, SCATTER_ND adds the updates and SPARSE_TO_DENSE keeps the last. An
// index out of range is an error, except in ONE_HOT.

#include <algorithm>

#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/arrays/strided_copy.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {
namespace {

void Fill(TensorView output, const void* value) {
  StridedCopy::Fill(output.elements()).Run(value, output.data<void>(), ElementWidth(output.type()));
}

// Adds slice `from` of `updates` to slice `to` of `output`.
using AddSlice = void (*)(TensorView updates, int64_t from, TensorView output, int64_t to,
                          int64_t length);

// Integers come as unsigned types, so that they wrap.
template <typename T>
void AddNumbers(TensorView updates, int64_t from, TensorView output, int64_t to, int64_t length) {
  const T* source = updates.data<T>() + from * length;
  T* target = output.data<T>() + to * length;
  for (int64_t i = 0; i < length; ++i) target[i] += source[i];
}

// Adds what the updates stand for, to an output that starts at its zero point.
void AddBytes(TensorView updates, int64_t from, TensorView output, int64_t to, int64_t length) {
  const uint8_t* source = updates.data<uint8_t>() + from * length;
  uint8_t* target = output.data<uint8_t>() + to * length;
  const int32_t zero_point = output.zero_point();
  for (int64_t i = 0; i < length; ++i) target[i] += source[i] - zero_point;
}

void AddBools(TensorView updates, int64_t from, TensorView output, int64_t to, int64_t length) {
  const uint8_t* source = updates.data<uint8_t>() + from * length;
  uint8_t* target = output.data<uint8_t>() + to * length;
  for (int64_t i = 0; i < length; ++i) target[i] |= source[i] != 0 ? 1 : 0;
}

AddSlice AddSliceFor(TfLiteType type) {
  switch (type) {
    case kTfLiteFloat32:
      return AddNumbers<float>;
    case kTfLiteInt32:
      return AddNumbers<uint32_t>;
    case kTfLiteInt64:
      return AddNumbers<uint64_t>;
    case kTfLiteBool:
      return AddBools;
    default:
      return AddBytes;
  }
}

// The inputs are the indices, the updates and the output's shape.
class ScatterNdKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {0, 2}));
    return RequireOutputType(op, op.input(1).type());
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the tensor of indices", op.input(0), 1, kMaxRank));
    if (!op.CanRead({2})) return op.DeferShapes();
    GEARBOX_ASSIGN_OR_RETURN(const Shape shape, ReadShape("the shape", op.input(2)));
    const Shape indices = op.input(0).shape();
    if (indices.last() > shape.rank()) {
      return Invalid("indices of ", indices.last(), " coordinates do not fit shape ", shape);
    }
    depth_ = static_cast<int>(indices.last());
    Shape updates = RemoveDim(indices, indices.rank() - 1);
    count_ = updates.elements();
    AppendDims(shape, depth_, shape.rank(), updates);
    GEARBOX_RETURN_IF_ERROR(updates.Check());
    GEARBOX_RETURN_IF_ERROR(CheckShape("the tensor of updates", op.input(1), updates));
    return op.SetOutputShape(shape);
  }

  absl::Status Invoke(Op& op) override {
    const TensorView output = op.output();
    const Shape shape = output.shape();
    const IndexReader indices(op.input(0));
    const AddSlice add = AddSliceFor(output.type());
    const int64_t length = shape.Product(depth_, shape.rank());
    Fill(output, ZeroElement(output).data());
    for (int64_t i = 0; i < count_; ++i) {
      GEARBOX_ASSIGN_OR_RETURN(const int64_t slice,
                               FlattenIndex(indices, i * depth_, depth_, shape));
      add(op.input(1), i, output, slice, length);
    }
    return absl::OkStatus();
  }

 private:
  int64_t count_ = 0;
  int depth_ = 0;
};

// The inputs are the indices, the output's shape, the values and the value for everywhere else.
class SparseToDenseKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {0, 1}));
    GEARBOX_RETURN_IF_ERROR(RequireType("the default value", op.input(3), op.input(2).type()));
    return RequireOutputType(op, op.input(2).type());
  }

  absl::Status Prepare(Op& op) override {
    const TensorView indices = op.input(0);
    GEARBOX_RETURN_IF_ERROR(CheckRank("the tensor of indices", indices, 0, 2));
    count_ = indices.rank() == 0 ? 1 : indices.dim(0);
    GEARBOX_RETURN_IF_ERROR(
        CheckElements("the shape", op.input(1), indices.rank() == 2 ? indices.dim(1) : 1));
    if (op.input(2).rank() != 0) {
      GEARBOX_RETURN_IF_ERROR(CheckShape("the list of values", op.input(2), {count_}));
    }
    GEARBOX_RETURN_IF_ERROR(CheckElements("the default value", op.input(3), 1));
    if (!op.CanRead({1})) return op.DeferShapes();
    GEARBOX_ASSIGN_OR_RETURN(const Shape shape, ReadShape("the shape", op.input(1)));
    return op.SetOutputShape(shape);
  }

  absl::Status Invoke(Op& op) override {
    const Shape shape = op.output().shape();
    const IndexReader indices(op.input(0));
    const int64_t width = ElementWidth(op.output().type());
    const int64_t value_step = op.input(2).rank() == 0 ? 0 : width;
    Fill(op.output(), op.input(3).data<void>());
    for (int64_t i = 0; i < count_; ++i) {
      GEARBOX_ASSIGN_OR_RETURN(const int64_t place,
                               FlattenIndex(indices, i * shape.rank(), shape.rank(), shape));
      std::copy_n(op.input(2).data<char>() + i * value_step, width,
                  op.output().data<char>() + place * width);
    }
    return absl::OkStatus();
  }

 private:
  int64_t count_ = 0;
};

// The inputs are the indices, the depth, the value at each index and the value elsewhere.
class OneHotKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {0, 1}));
    GEARBOX_RETURN_IF_ERROR(RequireType("the off value", op.input(3), op.input(2).type()));
    return RequireOutputType(op, op.input(2).type());
  }

  absl::Status Prepare(Op& op) override {
    const Shape indices = op.input(0).shape();
    GEARBOX_RETURN_IF_ERROR(CheckElements("the on value", op.input(2), 1));
    GEARBOX_RETURN_IF_ERROR(CheckElements("the off value", op.input(3), 1));
    GEARBOX_ASSIGN_OR_RETURN(
        axis_, ResolveAxis(op.options<TfLiteOneHotParams>().axis, indices.rank() + 1));
    if (!op.CanRead({1})) return op.DeferShapes();
    GEARBOX_ASSIGN_OR_RETURN(const int64_t depth, ReadValue("the depth", op.input(1)));
    return op.SetOutputShape(InsertDim(indices, axis_, depth));
  }

  absl::Status Invoke(Op& op) override {
    const Shape shape = op.output().shape();
    const IndexReader indices(op.input(0));
    const int64_t width = ElementWidth(op.output().type());
    const int64_t inner = shape.Product(axis_ + 1, shape.rank());
    Fill(op.output(), op.input(3).data<void>());
    for (int64_t i = 0, count = op.input(0).elements(); i < count; ++i) {
      // An index that is out of range turns nothing on.
      if (indices[i] < 0 || indices[i] >= shape[axis_]) continue;
      const int64_t place = (i / inner * shape[axis_] + indices[i]) * inner + i % inner;
      std::copy_n(op.input(2).data<char>(), width, op.output().data<char>() + place * width);
    }
    return absl::OkStatus();
  }

 private:
  int axis_ = 0;
};

constexpr TypeSet kScatteredTypes =
    kIndexTypes | TypeSet{kTfLiteFloat32, kTfLiteInt8, kTfLiteUInt8, kTfLiteBool};
constexpr Signature kPlacesValues = Signature().Inputs(4).Types(kPlainTypes, 2);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(SCATTER_ND, Signature().Inputs(3).Types(kScatteredTypes, 1), ScatterNdKernel)
GEARBOX_KERNEL(SPARSE_TO_DENSE, kPlacesValues, SparseToDenseKernel)
GEARBOX_KERNEL(ONE_HOT, kPlacesValues.With(Signature::kOptions), OneHotKernel)
