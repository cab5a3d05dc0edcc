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
  // Memory that is going to be used whole is made resident at once, which is quicker. Otherwise a
  // page costs nothing until it is written.
  enum class Use : uint8_t { kWhole, kInPart };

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
  void Share(const IoTensor& other);
  // Sets all values to zero, or to their zero point.
  void Clear();

 private:
  struct Memory;

  absl::Status Reserve(size_t bytes);
  void SetDims(absl::Span<const int> dims);

  TfLiteTensor tensor_ = {};
  std::string name_;
  const Use use_;
  std::shared_ptr<Memory> memory_;
  size_t capacity_ = 0;
};

}  // namespace gearbox
