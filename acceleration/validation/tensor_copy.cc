#include "acceleration/validation/tensor_copy.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gearbox {

TensorCopy TensorCopy::Of(TfLiteTensor& tensor) {
  TensorCopy copy;
  copy.ReadFrom(tensor);
  return copy;
}

void TensorCopy::ReadFrom(TfLiteTensor& tensor) {
  const TensorView view(&tensor);
  const absl::Span<const int> dims = AsSpan(tensor.dims);
  const bool is_float =
      TypeSet{kTfLiteFloat16, kTfLiteFloat32, kTfLiteFloat64}.contains(tensor.type);
  type = tensor.type;
  shape.assign(dims.begin(), dims.end());
  scale = is_float ? 0 : view.scale();
  zero_point = is_float ? 0 : view.zero_point();
  bytes.clear();
  if (tensor.data.raw != nullptr) bytes.append(tensor.data.raw, tensor.bytes);
}

absl::Status TensorCopy::WriteTo(TfLiteTensor& tensor) const {
  const TensorView view(&tensor);
  if (tensor.type != type || AsSpan(tensor.dims) != absl::MakeConstSpan(shape)) {
    return Invalid("tensor '", view.name(), "' has another type or shape");
  }
  if (view.is_constant()) return absl::OkStatus();
  if (view.is_dynamic() && (type == kTfLiteString || tensor.data.raw == nullptr) &&
      TfLiteTensorRealloc(bytes.size(), &tensor) != kTfLiteOk) {
    return OverLimit("out of memory for tensor '", view.name(), "'");
  }
  if (tensor.bytes != bytes.size() || (tensor.data.raw == nullptr && !bytes.empty())) {
    return Invalid("tensor '", view.name(), "' holds ", tensor.bytes, " bytes, not ", bytes.size());
  }
  std::copy(bytes.begin(), bytes.end(), tensor.data.raw);
  return absl::OkStatus();
}

}  // namespace gearbox
