#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/c/tensor.h"
#include "runtime/c/views/int_array.h"

namespace gearbox {

// An input or output that outlives any one interpreter. Its data moves only when it must grow.
class IoTensor {
 public:
  // What kernels need of memory that they work in. They read past the end.
  static constexpr size_t kLeastAlignment = 16;
  static constexpr size_t kPadding = 64;

  // Memory that is going to be used whole is made resident at once, which is quicker. Otherwise a
  // page costs nothing until it is written.
  enum class Use : uint8_t { kWhole, kInPart };
  // Gives zeros, or null to leave it to the heap.
  using Allocator = std::shared_ptr<void> (*)(size_t bytes);

  // Takes the description of `like`, and has no data until it is reshaped.
  explicit IoTensor(const TfLiteTensor& like, Use use = Use::kWhole);
  IoTensor(const IoTensor&) = delete;
  IoTensor& operator=(const IoTensor&) = delete;
  ~IoTensor() { TfLiteTensorFree(&tensor_); }

  TfLiteTensor& get() { return tensor_; }
  const TfLiteTensor& get() const { return tensor_; }

  // New memory is zeros, or empty strings. A failure changes nothing.
  absl::Status Reshape(absl::Span<const int> dims);
  // The shape and the data of a tensor of the same type.
  absl::Status CopyFrom(const TfLiteTensor& source);
  // Takes the shape of a tensor of the same type, and shows its very memory. Not for strings.
  // It ends any binding, and allows no other.
  void Share(const IoTensor& other);
  // Sets all values to zero, or to their zero point.
  void Clear();

  // For the memory that it needs from now on; null for the heap. If it `replaces_memory`, the
  // present values are lost.
  void SetAllocator(Allocator allocator, bool replaces_memory = false);
  Allocator allocator() const { return allocator_; }

  // Shows the app's buffer in place of its own memory, whenever it fits there. Null ends that.
  // Nothing is copied either way. A failure changes nothing.
  absl::Status Bind(void* buffer, size_t capacity);
  // Whether its data is the app's buffer.
  bool is_bound() const { return buffer_ != nullptr && tensor_.data.data == buffer_; }
  bool has_outgrown_buffer() const { return buffer_ != nullptr && !is_bound(); }
  size_t buffer_capacity() const { return buffer_capacity_; }
  // Whether kernels can work in its data.
  bool suits_kernels() const {
    return !is_bound() || (reinterpret_cast<uintptr_t>(buffer_) % kLeastAlignment == 0 &&
                           buffer_capacity_ - tensor_.bytes >= kPadding);
  }
  bool is_shared() const { return is_shared_; }
  // Keeps its data allocated. Null for strings and for the app's buffer.
  std::shared_ptr<const void> owner() const { return is_bound() ? nullptr : memory_; }

 private:
  absl::Status Reserve(size_t bytes);
  void SetDims(absl::Span<const int> dims);

  TfLiteTensor tensor_ = {};
  std::string name_;
  const Use use_;
  Allocator allocator_ = nullptr;
  std::shared_ptr<void> memory_;
  void* own_data_ = nullptr;  // Within `memory_`.
  size_t capacity_ = 0;
  void* buffer_ = nullptr;
  size_t buffer_capacity_ = 0;
  bool is_shared_ = false;
};

}  // namespace gearbox
