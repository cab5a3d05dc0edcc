// TensorFlow's TensorList ops, which Keras's recurrent layers and tf.TensorArray are made of.
//
// Each item knows its own type, and an op that reads items takes the type from its output. So no op
// needs options, and one kernel serves both the Flex spelling and LiteRT's custom op. The shapes
// that a model gives for items may be partial. They matter only for reading an item that is unset.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/lists/tensor_list.h"
#include "runtime/kernels/stablehlo/combiner.h"

namespace gearbox::kernels {
namespace {

using Item = ListItems::Item;
using PartialShape = std::optional<Shape>;

// A scalar stands for an unknown rank.
absl::StatusOr<PartialShape> ReadPartialShape(TensorView tensor) {
  GEARBOX_RETURN_IF_ERROR(CheckRank("the shape of the items", tensor, 0, 1));
  if (tensor.rank() == 0) return std::nullopt;
  if (tensor.dim(0) > kMaxRank) {
    return OverLimit("the items are over the limit of ", kMaxRank, " dimensions");
  }
  return Shape(absl::Span<const int64_t>(tensor.ReadIntegers()));
}

// What two descriptions of the same items say together. LiteRT's converter writes no dimensions
// for an unknown rank too, so that gives way to the other.
absl::StatusOr<PartialShape> Merge(const PartialShape& a, const PartialShape& b) {
  if (!a || (b && a->rank() == 0)) return b;
  if (!b || b->rank() == 0) return a;
  if (!std::equal(a->begin(), a->end(), b->begin(), b->end(),
                  [](int64_t x, int64_t y) { return x == y || x == -1 || y == -1; })) {
    return Invalid("the items cannot have both shape ", *a, " and shape ", *b);
  }
  Shape merged = *a;
  for (int axis = 0; axis < merged.rank(); ++axis) {
    if (merged[axis] == -1) merged[axis] = (*b)[axis];
  }
  return merged;
}

// Null if the item is unset.
absl::StatusOr<const Item*> FindOfType(const ListItems& items, ItemId id, TfLiteType type) {
  GEARBOX_ASSIGN_OR_RETURN(const Item* item, items.Find(id));
  if (item == nullptr || item->type == type) return item;
  return Invalid("the list holds ", TypeName(item->type), ", not ", TypeName(type));
}

// The shape that an unset item of `list` has: what is said of it, or else that of the others.
absl::StatusOr<Shape> ShapeOfUnset(const ListItems& items, const TensorList& list,
                                   const PartialShape& said) {
  GEARBOX_ASSIGN_OR_RETURN(PartialShape shape, Merge(list.item_shape, said));
  const auto is_complete = [&shape] {
    return shape && std::count(shape->begin(), shape->end(), -1) == 0;
  };
  for (const ItemId id : list.ids) {
    if (is_complete() && shape->rank() > 0) break;
    GEARBOX_ASSIGN_OR_RETURN(const Item* item, items.Find(id));
    if (item == nullptr) continue;
    GEARBOX_ASSIGN_OR_RETURN(shape, Merge(shape, item->shape));
  }
  if (!is_complete()) return Invalid("an item is not set, and nothing gives its whole shape");
  GEARBOX_RETURN_IF_ERROR(At("the items", shape->Check()));
  return *shape;
}

// Writes the items `ids` of `list` to an output: stacked along a new axis, or else just the one.
absl::Status WriteItems(Op& op, int output, const TensorList& list, const std::vector<ItemId>& ids,
                        TensorView said_shape, bool stacks) {
  const ListItems& items = ListItems::Of(op);
  const TfLiteType type = op.output(output).type();
  std::vector<const Item*> chosen;
  PartialShape shape;
  for (const ItemId id : ids) {
    GEARBOX_ASSIGN_OR_RETURN(const Item* item, FindOfType(items, id, type));
    chosen.push_back(item);
    if (item == nullptr) continue;
    if (shape && *shape != item->shape) {
      return Invalid("items of shapes ", *shape, " and ", item->shape, " cannot be stacked");
    }
    shape = item->shape;
  }
  if (!shape) {
    GEARBOX_ASSIGN_OR_RETURN(const PartialShape said, ReadPartialShape(said_shape));
    GEARBOX_ASSIGN_OR_RETURN(shape, ShapeOfUnset(items, list, said));
  }
  GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(
      output, stacks ? InsertDim(*shape, 0, static_cast<int64_t>(ids.size())) : *shape));
  const size_t bytes = BytesFor(type, shape->elements());
  char* next = op.output(output).data<char>();
  for (const Item* item : chosen) {
    next = item == nullptr ? std::fill_n(next, bytes, 0)
                           : std::copy_n(item->bytes.data(), bytes, next);
  }
  return absl::OkStatus();
}

// Sets an item. A list grows to reach the index.
absl::Status SetItem(ListItems& items, TensorList& list, int64_t index, TfLiteType type,
                     const Shape& shape, const char* data) {
  if (index < 0) return Invalid("index ", index, " is negative");
  GEARBOX_RETURN_IF_ERROR(Merge(list.item_shape, shape).status());
  GEARBOX_RETURN_IF_ERROR(list.Resize(std::max(list.size(), std::min(index, kMaxElements) + 1)));
  GEARBOX_ASSIGN_OR_RETURN(list.ids[index], items.Add(type, shape, data));
  return absl::OkStatus();
}

absl::Status SetItem(const Op& op, TensorList& list, int64_t index, TensorView item) {
  return SetItem(ListItems::Of(op), list, index, item.type(), item.shape(), item.data<char>());
}

// Sets an item from each row of `rows`: at `indices`, or if that is omitted from 0 on.
absl::Status SetRows(const Op& op, TensorList& list, TensorView rows, TensorView indices) {
  GEARBOX_RETURN_IF_ERROR(CheckRank("the input", rows, 1, kMaxRank));
  if (indices.present()) {
    GEARBOX_RETURN_IF_ERROR(CheckShape("the list of indices", indices, {rows.dim(0)}));
  } else {
    GEARBOX_RETURN_IF_ERROR(list.Resize(rows.dim(0)));
  }
  ListItems& items = ListItems::Of(op);
  const Shape shape = RemoveDim(rows.shape(), 0);
  const size_t bytes = BytesFor(rows.type(), shape.elements());
  for (int row = 0; row < rows.dim(0); ++row) {
    const int64_t index = indices.present() ? IndexReader(indices)[row] : row;
    GEARBOX_RETURN_IF_ERROR(
        SetItem(items, list, index, rows.type(), shape, rows.data<char>() + row * bytes));
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorList> NewList(TensorView item_shape) {
  TensorList list;
  GEARBOX_ASSIGN_OR_RETURN(list.item_shape, ReadPartialShape(item_shape));
  return list;
}

// The ids that `indices` name.
absl::StatusOr<std::vector<ItemId>> Select(const TensorList& list, TensorView indices) {
  GEARBOX_RETURN_IF_ERROR(CheckIndices(indices, list.size()));
  std::vector<ItemId> ids;
  for (const int64_t index : indices.ReadIntegers()) ids.push_back(list.ids[index]);
  return ids;
}

// One function for each op.

absl::Status Empty(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(const TensorList list, NewList(op.input(0)));
  return list.Write(op);
}

absl::Status WriteResized(Op& op, TensorList list) {
  GEARBOX_ASSIGN_OR_RETURN(const int64_t length, ReadValue("the length", op.input(1)));
  GEARBOX_RETURN_IF_ERROR(list.Resize(length));
  return list.Write(op);
}

absl::Status Reserve(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(TensorList list, NewList(op.input(0)));
  return WriteResized(op, std::move(list));
}

absl::Status Resize(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(TensorList list, TensorList::Read(op.input(0)));
  return WriteResized(op, std::move(list));
}

absl::Status FromTensor(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(TensorList list, NewList(op.input(1)));
  GEARBOX_RETURN_IF_ERROR(SetRows(op, list, op.input(0), {}));
  return list.Write(op);
}

absl::Status Scatter(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(TensorList list, NewList(op.input(2)));
  GEARBOX_ASSIGN_OR_RETURN(const int64_t length, ReadValue("the length", op.input(3)));
  GEARBOX_RETURN_IF_ERROR(list.Resize(length == -1 ? 0 : length));
  GEARBOX_RETURN_IF_ERROR(SetRows(op, list, op.input(0), op.input(1)));
  return list.Write(op);
}

absl::Status ScatterInto(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(TensorList list, TensorList::Read(op.input(0)));
  GEARBOX_RETURN_IF_ERROR(SetRows(op, list, op.input(1), op.input(2)));
  return list.Write(op);
}

absl::Status Set(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(TensorList list, TensorList::Read(op.input(0)));
  GEARBOX_ASSIGN_OR_RETURN(const int64_t index, ReadValue("the index", op.input(1)));
  GEARBOX_RETURN_IF_ERROR(SetItem(op, list, index, op.input(2)));
  return list.Write(op);
}

absl::Status PushBack(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(TensorList list, TensorList::Read(op.input(0)));
  GEARBOX_RETURN_IF_ERROR(SetItem(op, list, list.size(), op.input(1)));
  return list.Write(op);
}

absl::Status PopBack(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(TensorList list, TensorList::Read(op.input(0)));
  if (list.ids.empty()) return Invalid("the list is empty");
  GEARBOX_RETURN_IF_ERROR(
      WriteItems(op, 1, list, {list.ids.back()}, op.input(1), /*stacks=*/false));
  list.ids.pop_back();
  return list.Write(op);
}

template <bool kStacks>
absl::Status Get(Op& op) {
  if (!kStacks) GEARBOX_RETURN_IF_ERROR(CheckElements("the index", op.input(1), 1));
  GEARBOX_ASSIGN_OR_RETURN(const TensorList list, TensorList::Read(op.input(0)));
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<ItemId> ids, Select(list, op.input(1)));
  return WriteItems(op, 0, list, ids, op.input(2), kStacks);
}

absl::Status Stack(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(const TensorList list, TensorList::Read(op.input(0)));
  return WriteItems(op, 0, list, list.ids, op.input(1), /*stacks=*/true);
}

absl::Status Length(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(const TensorList list, TensorList::Read(op.input(0)));
  GEARBOX_RETURN_IF_ERROR(op.SetOutputShape({}));
  WriteIndex(op.output(), 0, list.size());
  return absl::OkStatus();
}

absl::Status ElementShape(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(const TensorList list, TensorList::Read(op.input(0)));
  const Shape dims = list.item_shape.value_or(Shape{-1});
  GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(list.item_shape ? Shape{dims.rank()} : Shape()));
  for (int axis = 0; axis < dims.rank(); ++axis) WriteIndex(op.output(), axis, dims[axis]);
  return absl::OkStatus();
}

absl::Status ZerosLike(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(TensorList list, TensorList::Read(op.input(0)));
  ListItems& items = ListItems::Of(op);
  for (ItemId& id : list.ids) {
    GEARBOX_ASSIGN_OR_RETURN(const Item* item, items.Find(id));
    if (item == nullptr) continue;
    GEARBOX_ASSIGN_OR_RETURN(id, items.Add(item->type, item->shape, nullptr));
  }
  return list.Write(op);
}

absl::StatusOr<ItemId> AddItems(ListItems& items, ItemId first, ItemId second) {
  GEARBOX_ASSIGN_OR_RETURN(const Item* a, items.Find(first));
  if (a == nullptr) return second;
  GEARBOX_ASSIGN_OR_RETURN(const Item* b, FindOfType(items, second, a->type));
  if (b == nullptr) return first;
  if (a->shape != b->shape || !Combiner::kTypes.contains(a->type)) {
    return Invalid("items of type ", TypeName(a->type), " and shapes ", a->shape, " and ", b->shape,
                   " cannot be added");
  }
  std::vector<char> sum = a->bytes;
  LoopNest all;
  all.AddInner(a->shape.elements(), {1, 1});
  GEARBOX_RETURN_IF_ERROR(
      Combiner(Combiner::Function::kAdd, a->type).Run(all, b->bytes.data(), sum.data()));
  return items.Add(a->type, a->shape, sum.data());
}

absl::Status AddN(Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(TensorList sum, TensorList::Read(op.input(0)));
  ListItems& items = ListItems::Of(op);
  for (int input = 1; input < op.input_count(); ++input) {
    GEARBOX_ASSIGN_OR_RETURN(const TensorList list, TensorList::Read(op.input(input)));
    if (list.size() != sum.size()) {
      return Invalid("lists of ", sum.size(), " and ", list.size(), " items cannot be added");
    }
    GEARBOX_ASSIGN_OR_RETURN(sum.item_shape, Merge(sum.item_shape, list.item_shape));
    for (int64_t i = 0; i < sum.size(); ++i) {
      GEARBOX_ASSIGN_OR_RETURN(sum.ids[i], AddItems(items, sum.ids[i], list.ids[i]));
    }
  }
  return sum.Write(op);
}

enum Operand : uint8_t { kList, kIntegers, kValues };

TypeSet TypesOf(Operand operand) {
  return operand == kList     ? TypeSet{kTfLiteVariant}
         : operand == kValues ? kPlainTypes
                              : kIndexTypes;
}

class ListKernel : public Kernel {
 public:
  // The last kind of input stands for any further ones.
  ListKernel(absl::Status (*run)(Op&), std::vector<Operand> inputs, std::vector<Operand> outputs)
      : run_(run), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}

  absl::Status CheckTypes(const Op& op) override {
    for (int index = 0; index < op.input_count(); ++index) {
      const Operand operand = inputs_[std::min<size_t>(index, inputs_.size() - 1)];
      GEARBOX_RETURN_IF_ERROR(
          CheckType(absl::StrCat("input ", index), op.input(index), TypesOf(operand)));
    }
    for (int index = 0; index < op.output_count(); ++index) {
      GEARBOX_RETURN_IF_ERROR(
          CheckType(absl::StrCat("output ", index), op.output(index), TypesOf(outputs_[index])));
    }
    return absl::OkStatus();
  }

  absl::Status Prepare(Op& op) override {
    return op.running() ? absl::OkStatus() : op.DeferShapes();
  }
  absl::Status Invoke(Op& op) override { return run_(op); }

 private:
  absl::Status (*run_)(Op&);
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
};

template <absl::Status (*kRun)(Op&), Operand kOutput, Operand... kInputs>
struct ListOp : ListKernel {
  ListOp() : ListKernel(kRun, {kInputs...}, {kOutput, kValues}) {}
};

// The items are state, and an op must run even if its last result was empty.
constexpr Signature kMakesList = Signature().With(Signature::kSideEffects);
constexpr Signature kOfList = kMakesList.Types({kTfLiteVariant});

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_CUSTOM_KERNEL(LIST_EMPTY, kMakesList.Inputs(2), ListOp<Empty, kList, kIntegers>)
GEARBOX_CUSTOM_KERNEL(LIST_RESERVE, kMakesList.Inputs(2), ListOp<Reserve, kList, kIntegers>)
GEARBOX_CUSTOM_KERNEL(LIST_FROM_TENSOR, kMakesList.Inputs(2).Types(kPlainTypes),
                      ListOp<FromTensor, kList, kValues, kIntegers>)
GEARBOX_CUSTOM_KERNEL(LIST_SCATTER, kMakesList.Inputs(4).Types(kPlainTypes),
                      ListOp<Scatter, kList, kValues, kIntegers>)
GEARBOX_CUSTOM_KERNEL(LIST_SCATTER_INTO, kOfList.Inputs(3),
                      ListOp<ScatterInto, kList, kList, kValues, kIntegers>)
GEARBOX_CUSTOM_KERNEL(LIST_RESIZE, kOfList.Inputs(2), ListOp<Resize, kList, kList, kIntegers>)
GEARBOX_CUSTOM_KERNEL(LIST_SET_ITEM, kOfList.Inputs(3),
                      ListOp<Set, kList, kList, kIntegers, kValues>)
GEARBOX_CUSTOM_KERNEL(LIST_PUSH_BACK, kOfList.Inputs(2), ListOp<PushBack, kList, kList, kValues>)
GEARBOX_CUSTOM_KERNEL(LIST_POP_BACK, kOfList.Inputs(2).Outputs(2),
                      ListOp<PopBack, kList, kList, kIntegers>)
GEARBOX_CUSTOM_KERNEL(LIST_GET_ITEM, kOfList.Inputs(3),
                      ListOp<Get<false>, kValues, kList, kIntegers>)
GEARBOX_CUSTOM_KERNEL(LIST_GATHER, kOfList.Inputs(3), ListOp<Get<true>, kValues, kList, kIntegers>)
GEARBOX_CUSTOM_KERNEL(LIST_STACK, kOfList.Inputs(2), ListOp<Stack, kValues, kList, kIntegers>)
GEARBOX_CUSTOM_KERNEL(LIST_LENGTH, kOfList, ListOp<Length, kIntegers, kList>)
GEARBOX_CUSTOM_KERNEL(LIST_ELEMENT_SHAPE, kOfList, ListOp<ElementShape, kIntegers, kList>)
GEARBOX_CUSTOM_KERNEL(VARIANT_ZEROS_LIKE, kOfList, ListOp<ZerosLike, kList, kList>)
GEARBOX_CUSTOM_KERNEL(VARIANT_ADD_N, kOfList.Inputs(1, kAnyCount), ListOp<AddN, kList, kList>)
