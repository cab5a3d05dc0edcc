#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "runtime/c/views/numbers.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox {

// A tensor's value, owned.
struct TensorCopy {
  static TensorCopy Of(TfLiteTensor& tensor);

  // The same, in the memory that this copy already has.
  void ReadFrom(TfLiteTensor& tensor);
  // Fails unless the tensor has this type and shape.
  absl::Status WriteTo(TfLiteTensor& tensor) const;

  Numbers numbers() const { return {type, bytes.data(), bytes.size()}; }

  TfLiteType type = kTfLiteNoType;
  std::vector<int> shape;
  float scale = 0;  // 0 unless it is quantised.
  int32_t zero_point = 0;
  std::string bytes;
};

using TensorCopies = std::vector<TensorCopy>;

}  // namespace gearbox
