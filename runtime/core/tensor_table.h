#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/c/common.h"
#include "runtime/c/views/int_array.h"
#include "runtime/core/memory_block.h"

namespace gearbox::core {

inline constexpr int kMaxTensors = 1 << 22;

// Where a tensor that is not a constant starts out.
inline TfLiteAllocationType WritableAllocationType(const TfLiteTensor& tensor) {
  if (tensor.is_variable) return kTfLiteArenaRwPersistent;
  const bool sized_by_shape = tensor.type != kTfLiteString && tensor.type != kTfLiteVariant;
  return sized_by_shape ? kTfLiteArenaRw : kTfLiteDynamic;
}

// A subgraph's tensors: the array that its context shows, and the memory that each owns alone.
class TensorTable {
 public:
  TensorTable(TfLiteContext& context, MemoryBudget& budget) : context_(context), budget_(budget) {}
  TensorTable(const TensorTable&) = delete;
  TensorTable& operator=(const TensorTable&) = delete;
  ~TensorTable();

  int size() const { return static_cast<int>(tensors_.size()); }
  TfLiteTensor& operator[](int index) { return tensors_[index]; }
  const TfLiteTensor& operator[](int index) const { return tensors_[index]; }
  bool contains(int index) const { return index >= 0 && index < size(); }
  absl::Status CheckIndex(int index) const;
  // -1 for a pointer to anything else.
  int IndexOf(const TfLiteTensor* tensor) const;
  // For messages: "tensor 7 'logits'".
  std::string Describe(int index) const;

  absl::Status Add(int count);
  // Keeps the promise that the first few tensors that a kernel adds do not move the array.
  void ReserveSpares();

  // Replaces a tensor with `description`, taking over all that it points to except the name, which
  // is copied, and a constant's data, which is borrowed. A description that is not sound is
  // refused.
  absl::Status Define(int index, TfLiteTensor description);

  // Heap tensors are reallocated at once. Others lose their data if their size changes.
  absl::Status Resize(int index, IntArrayPtr dims);

  // Gives a tensor memory outside the arena, unless it has some of the right size already.
  absl::Status EnsureOwnMemory(int index);
  // Frees heap or own memory, and forgets arena memory. Constants and custom memory are left.
  void ReleaseMemory(int index);
  void SetAllocationType(int index, TfLiteAllocationType type);
  absl::Status SetCustomAllocation(int index, const TfLiteCustomAllocation& allocation);

  // Sets a variable to its zero point.
  void ResetVariable(int index);

  absl::Status CopyFromBufferHandleIfStale(int index);
  absl::Status CopyToBufferHandle(int index);
  void FreeBufferHandle(int index);

 private:
  struct Owned {
    std::unique_ptr<const std::string> name;
    std::unique_ptr<MemoryBlock> block;
    uint64_t heap_charge = 0;
    size_t custom_bytes = 0;
  };

  absl::Status ResizeHeap(int index, uint64_t bytes);
  absl::Status AlignConstant(int index);
  absl::Status MoveToOwnBlock(int index);
  void Publish();

  TfLiteContext& context_;
  MemoryBudget& budget_;
  std::vector<TfLiteTensor> tensors_;
  std::vector<Owned> owned_;
};

}  // namespace gearbox::core
