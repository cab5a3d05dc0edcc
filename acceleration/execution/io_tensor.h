#pragma once

#include <cstddef>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/c/tensor.h"
#include "runtime/c/views/int_array.h"

namespace gearbox {

// An input or output that outlives any one interpreter. Its data moves only when it must grow.
class IoTensor {
 public:
  // Takes the description of `like`, and has no data until it is reshaped.
  explicit IoTensor(const TfLiteTensor& like);
  IoTensor(const IoTensor&) = delete;
  IoTensor& operator=(const IoTensor&) = delete;
  ~IoTensor() { TfLiteTensorFree(&tensor_); }

  TfLiteTensor& get() { return tensor_; }
  const TfLiteTensor& get() const { return tensor_; }

  // New memory is zeros, or empty strings. A failure changes nothing.
  absl::Status Reshape(absl::Span<const int> dims);
  // The shape and the data of a tensor of the same type.
  absl::Status CopyFrom(const TfLiteTensor& source);

 private:
  absl::Status Reserve(size_t bytes);
  void SetDims(absl::Span<const int> dims);

  TfLiteTensor tensor_ = {};
  std::string name_;
  MallocPtr<void> memory_;
  size_t capacity_ = 0;
};

}  // namespace gearbox
