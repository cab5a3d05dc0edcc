// Ops that order elements: TOPK_V2 and UNIQUE.
//
// Values become int64 keys, so one routine serves every type. TOPK_V2 keeps the best k in a heap,
// which takes O(n log k) time and room for only k entries. UNIQUE sorts everything, so that equal
// values are adjacent, and then numbers them in the order of their first occurrence.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {
namespace {

// An element's rank in a total order, which sorting needs and NaN would break.
struct Entry {
  int64_t key;
  int64_t index;
};

// Both zeros have one key, and NaN is above all numbers.
int64_t KeyOf(float value) {
  if (std::isnan(value)) return std::numeric_limits<int64_t>::max();
  const float magnitude = std::abs(value);
  int32_t bits;
  std::memcpy(&bits, &magnitude, sizeof(bits));
  return value < 0 ? -bits : bits;
}

// Puts the `sorted` highest of input[first...] in `entries`, ties in their order.
void SortDescending(TensorView input, int64_t first, int64_t count, int64_t sorted,
                    Entry* entries) {
  if (sorted == 0) return;
  const auto precedes = [](const Entry& a, const Entry& b) {
    return a.key != b.key ? a.key > b.key : a.index < b.index;
  };
  const bool is_real = kFloatTypes.contains(input.type());
  const Converter reader = Converter::Cast(input.type(), is_real ? kTfLiteFloat32 : kTfLiteInt64);
  Chunk buffer;
  // They form a heap with the lowest on top, which most values fail to beat.
  ForEachChunk(count, [&](int64_t done, int64_t length) {
    const void* values = reader.Read(input.data<void>(), first + done, length, buffer);
    for (int64_t i = 0; i < length; ++i) {
      const Entry entry = {is_real ? KeyOf(static_cast<const float*>(values)[i])
                                   : static_cast<const int64_t*>(values)[i],
                           done + i};
      if (entry.index >= sorted) {
        if (entry.key <= entries[0].key) continue;
        std::pop_heap(entries, entries + sorted, precedes);
      }
      const int64_t size = std::min(entry.index + 1, sorted);
      entries[size - 1] = entry;
      std::push_heap(entries, entries + size, precedes);
    }
  });
  std::sort_heap(entries, entries + sorted, precedes);
}

void CopyElement(TensorView from, int64_t from_index, TensorView to, int64_t to_index) {
  const int width = ElementWidth(from.type());
  std::memcpy(to.data<char>() + to_index * width, from.data<char>() + from_index * width, width);
}

class TopKKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {1}));
    GEARBOX_RETURN_IF_ERROR(RequireOutputType(op, op.input(0).type()));
    return CheckType("the index output", op.output(1), kIndexTypes | TypeSet{kTfLiteInt16});
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", op.input(0), 1, kMaxRank));
    if (!op.CanRead({1})) return op.DeferShapes();
    GEARBOX_ASSIGN_OR_RETURN(const int64_t k, ReadValue("k", op.input(1)));
    Shape shape = op.input(0).shape();
    const int64_t length = shape.last();
    if (k < 0 || k > length) return Invalid("k is ", k, ", but must be 0 to ", length);
    if (op.output(1).type() == kTfLiteInt16 && length - 1 > std::numeric_limits<int16_t>::max()) {
      return Invalid("int16 cannot hold the indices of ", length, " elements");
    }
    shape[shape.rank() - 1] = k;
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(0, shape));
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(1, shape));
    return op.RequestScratch(k * int64_t{sizeof(Entry)});
  }

  absl::Status Invoke(Op& op) override {
    const TensorView input = op.input(0);
    const int64_t length = input.shape().last();
    const int64_t k = op.output().shape().last();
    auto* entries = op.scratch<Entry>();
    for (int64_t row = 0, rows = input.elements() / length; row < rows; ++row) {
      SortDescending(input, row * length, length, k, entries);
      for (int64_t i = 0; i < k; ++i) {
        CopyElement(input, row * length + entries[i].index, op.output(0), row * k + i);
        WriteIndex(op.output(1), row * k + i, entries[i].index);
      }
    }
    return absl::OkStatus();
  }
};

class UniqueKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(RequireOutputType(op, op.input(0).type()));
    return CheckType("the index output", op.output(1), kIndexTypes);
  }

  // Most of the work is here, since it takes the sort to learn the shape.
  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", op.input(0), 1));
    if (!op.running()) return op.DeferShapes();
    const int64_t count = op.input(0).elements();
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(1, {count}));
    GEARBOX_RETURN_IF_ERROR(op.RequestScratch(count * int64_t{sizeof(Entry)}));
    auto* entries = op.scratch<Entry>();
    SortDescending(op.input(0), 0, count, count, entries);
    // Each index is set to where its value first occurs.
    int64_t distinct = 0;
    for (int64_t i = 0, first = 0; i < count; ++i) {
      if (i == 0 || entries[i].key != entries[i - 1].key) {
        first = entries[i].index;
        ++distinct;
      }
      WriteIndex(op.output(1), entries[i].index, first);
    }
    return op.SetOutputShape(0, {distinct});
  }

  absl::Status Invoke(Op& op) override {
    const IndexReader indices(op.output(1));
    int64_t distinct = 0;
    for (int64_t i = 0, count = op.input(0).elements(); i < count; ++i) {
      const bool is_first = indices[i] == i;
      if (is_first) CopyElement(op.input(0), i, op.output(0), distinct);
      WriteIndex(op.output(1), i, is_first ? distinct++ : indices[indices[i]]);
    }
    return absl::OkStatus();
  }
};

constexpr Signature kSorts = Signature().Outputs(2).Types(kFloatTypes | kIntegerTypes);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(TOPK_V2, kSorts.Inputs(2), TopKKernel)
GEARBOX_KERNEL(UNIQUE, kSorts, UniqueKernel)
