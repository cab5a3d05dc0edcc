// The C API's functions on tensors.

#include <cstring>

#include "bindings/litert_api/c/c_api.h"

namespace {

TfLiteStatus Copy(const void* source, void* destination, size_t size) {
  if (size == 0) return kTfLiteOk;
  if (source == nullptr || destination == nullptr) return kTfLiteError;
  std::memmove(destination, source, size);
  return kTfLiteOk;
}

}  // namespace

TfLiteType TfLiteTensorType(const TfLiteTensor* tensor) {
  return tensor == nullptr ? kTfLiteNoType : tensor->type;
}

const char* TfLiteTensorName(const TfLiteTensor* tensor) {
  return tensor == nullptr ? nullptr : tensor->name;
}

int32_t TfLiteTensorNumDims(const TfLiteTensor* tensor) {
  return tensor == nullptr || tensor->dims == nullptr ? -1 : tensor->dims->size;
}

int32_t TfLiteTensorDim(const TfLiteTensor* tensor, int32_t axis) {
  return axis < 0 || axis >= TfLiteTensorNumDims(tensor) ? -1 : tensor->dims->data[axis];
}

size_t TfLiteTensorByteSize(const TfLiteTensor* tensor) {
  return tensor == nullptr ? 0 : tensor->bytes;
}

void* TfLiteTensorData(const TfLiteTensor* tensor) {
  return tensor == nullptr ? nullptr : tensor->data.data;
}

TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor* tensor) {
  return tensor == nullptr ? TfLiteQuantizationParams{} : tensor->params;
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor* tensor, const void* source, size_t size) {
  if (tensor == nullptr || tensor->allocation_type == kTfLiteMmapRo) return kTfLiteError;
  if (tensor->type == kTfLiteString && source != nullptr && size <= INT32_MAX) {
    TF_LITE_ENSURE_STATUS(TfLiteTensorRealloc(size, tensor));
  }
  return size == tensor->bytes ? Copy(source, tensor->data.data, size) : kTfLiteError;
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor* tensor, void* destination, size_t size) {
  if (tensor == nullptr || size != tensor->bytes) return kTfLiteError;
  return Copy(tensor->data.data, destination, size);
}
