#include "runtime/c/common.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <utility>

namespace {

// Vector kernels read a little past the end of a tensor.
constexpr size_t kHeapPadding = 16;

template <typename Array>
size_t ArrayBytes(int size) {
  return sizeof(Array) + sizeof(Array::data[0]) * static_cast<size_t>(size);
}

template <typename Array>
Array* CreateArray(int size) {
  if (size < 0) return nullptr;
  auto* array = static_cast<Array*>(std::malloc(ArrayBytes<Array>(size)));
  if (array != nullptr) array->size = size;
  return array;
}

template <typename Array>
Array* CopyArray(const Array* source) {
  if (source == nullptr) return nullptr;
  auto* copy = CreateArray<Array>(source->size);
  if (copy != nullptr) std::copy_n(source->data, source->size, copy->data);
  return copy;
}

bool OwnsData(const TfLiteTensor& tensor) {
  return tensor.allocation_type == kTfLiteDynamic || tensor.allocation_type == kTfLitePersistentRo;
}

}  // namespace

const char* TfLiteTypeGetName(TfLiteType type) {
  static constexpr const char* kNames[] = {
      "NOTYPE",     "FLOAT32",  "INT32",     "UINT8",   "INT64",         "STRING",
      "BOOL",       "INT16",    "COMPLEX64", "INT8",    "FLOAT16",       "FLOAT64",
      "COMPLEX128", "UINT64",   "RESOURCE",  "VARIANT", "UINT32",        "UINT16",
      "INT4",       "BFLOAT16", "INT2",      "UINT4",   "FLOAT8_E4M3FN", "FLOAT8_E5M2"};
  const auto index = static_cast<size_t>(type);
  return index < std::size(kNames) ? kNames[index] : "Unknown type";
}

TfLiteIntArray* TfLiteIntArrayCreate(int size) { return CreateArray<TfLiteIntArray>(size); }
TfLiteIntArray* TfLiteIntArrayCopy(const TfLiteIntArray* source) { return CopyArray(source); }
void TfLiteIntArrayFree(TfLiteIntArray* array) { std::free(array); }
size_t TfLiteIntArrayGetSizeInBytes(int size) { return ArrayBytes<TfLiteIntArray>(size); }

int TfLiteIntArrayEqual(const TfLiteIntArray* a, const TfLiteIntArray* b) {
  if (a == nullptr || b == nullptr) return a == b;
  return TfLiteIntArrayEqualsArray(a, b->size, b->data);
}

int TfLiteIntArrayEqualsArray(const TfLiteIntArray* array, int size, const int values[]) {
  if (array == nullptr) return size == 0;
  return array->size == size && std::equal(values, values + size, array->data);
}

TfLiteFloatArray* TfLiteFloatArrayCreate(int size) { return CreateArray<TfLiteFloatArray>(size); }
TfLiteFloatArray* TfLiteFloatArrayCopy(const TfLiteFloatArray* source) { return CopyArray(source); }
void TfLiteFloatArrayFree(TfLiteFloatArray* array) { std::free(array); }
int TfLiteFloatArrayGetSizeInBytes(int size) {
  return static_cast<int>(ArrayBytes<TfLiteFloatArray>(size));
}

void TfLiteTensorDataFree(TfLiteTensor* tensor) {
  if (OwnsData(*tensor)) std::free(tensor->data.data);
  tensor->data.data = nullptr;
}

void TfLiteQuantizationFree(TfLiteQuantization* quantization) {
  if (quantization->params != nullptr && quantization->type == kTfLiteAffineQuantization) {
    const auto* affine = static_cast<TfLiteAffineQuantization*>(quantization->params);
    TfLiteFloatArrayFree(affine->scale);
    TfLiteIntArrayFree(affine->zero_point);
  }
  if (quantization->params != nullptr && quantization->type == kTfLiteMultiAxisQuantization) {
    TfLiteIntArrayFree(
        static_cast<TfLiteMultiAxisQuantization*>(quantization->params)->quantized_dimensions);
  }
  if (quantization->params != nullptr && quantization->type == kTfLiteBlockwiseQuantizationV2) {
    TfLiteIntArrayFree(
        static_cast<TfLiteBlockwiseQuantizationV2*>(quantization->params)->block_shape);
  }
  std::free(quantization->params);
  *quantization = {kTfLiteNoQuantization, nullptr};
}

void TfLiteSparsityFree(TfLiteSparsity* sparsity) {
  if (sparsity == nullptr) return;
  TfLiteIntArrayFree(sparsity->traversal_order);
  TfLiteIntArrayFree(sparsity->block_map);
  for (int level = 0; level < sparsity->dim_metadata_size; ++level) {
    const TfLiteDimensionMetadata& metadata = sparsity->dim_metadata[level];
    if (metadata.format != kTfLiteDimSparseCSR) continue;
    TfLiteIntArrayFree(metadata.array_segments);
    TfLiteIntArrayFree(metadata.array_indices);
  }
  std::free(sparsity->dim_metadata);
  std::free(sparsity);
}

void TfLiteTensorFree(TfLiteTensor* tensor) {
  TfLiteTensorDataFree(tensor);
  TfLiteIntArrayFree(tensor->dims);
  tensor->dims = nullptr;
  TfLiteIntArrayFree(const_cast<TfLiteIntArray*>(tensor->dims_signature));
  tensor->dims_signature = nullptr;
  TfLiteQuantizationFree(&tensor->quantization);
  TfLiteSparsityFree(tensor->sparsity);
  tensor->sparsity = nullptr;
}

void TfLiteTensorReset(TfLiteType type, const char* name, TfLiteIntArray* dims,
                       TfLiteQuantizationParams quantization, char* buffer, size_t size,
                       TfLiteAllocationType allocation_type, const void* allocation,
                       bool is_variable, TfLiteTensor* tensor) {
  TfLiteTensorFree(tensor);
  tensor->type = type;
  tensor->name = name;
  tensor->dims = dims;
  tensor->params = quantization;
  tensor->data.raw = buffer;
  tensor->bytes = size;
  tensor->allocation_type = allocation_type;
  tensor->allocation = allocation;
  tensor->is_variable = is_variable;
}

TfLiteStatus TfLiteTensorCopy(const TfLiteTensor* source, TfLiteTensor* destination) {
  if (source == nullptr || destination == nullptr || source == destination) return kTfLiteOk;
  const bool lacks_data = source->data.raw == nullptr || destination->data.raw == nullptr;
  if (source->bytes != destination->bytes || (source->bytes > 0 && lacks_data) ||
      source->allocation_type == kTfLiteVariantObject) {
    return kTfLiteError;
  }
  std::copy_n(source->data.raw, source->bytes, destination->data.raw);
  TfLiteIntArrayFree(std::exchange(destination->dims, TfLiteIntArrayCopy(source->dims)));
  destination->type = source->type;
  destination->delegate = source->delegate;
  destination->buffer_handle = source->buffer_handle;
  destination->data_is_stale = source->data_is_stale;
  return kTfLiteOk;
}

const TfLiteIntArray* TfLiteTensorGetDimsSignature(const TfLiteTensor* tensor) {
  const TfLiteIntArray* signature = tensor->dims_signature;
  return signature != nullptr && signature->size > 0 ? signature : tensor->dims;
}

TfLiteStatus TfLiteTensorResizeMaybeCopy(size_t bytes, TfLiteTensor* tensor, bool preserve_data) {
  if (!OwnsData(*tensor)) return kTfLiteOk;
  if (bytes > SIZE_MAX - kHeapPadding) return kTfLiteError;
  if (tensor->data.data == nullptr || bytes > tensor->bytes) {
    if (!preserve_data) TfLiteTensorDataFree(tensor);
    void* grown = std::realloc(tensor->data.data, bytes + kHeapPadding);
    if (grown == nullptr) return kTfLiteError;
    tensor->data.data = grown;
  }
  tensor->bytes = bytes;
  return kTfLiteOk;
}

TfLiteStatus TfLiteTensorRealloc(size_t bytes, TfLiteTensor* tensor) {
  return TfLiteTensorResizeMaybeCopy(bytes, tensor, /*preserve_data=*/true);
}

void* TfLiteKernelInitFailed() {
  return reinterpret_cast<void*>(intptr_t{-1});  // NOLINT(performance-no-int-to-ptr)
}

TfLiteDelegate TfLiteDelegateCreate() { return {}; }
