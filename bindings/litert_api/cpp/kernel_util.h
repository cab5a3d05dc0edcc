// LiteRT's helpers for custom ops. They need only the C ABI.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <vector>

#include "bindings/litert_api/common.h"
#include "bindings/litert_api/cpp/arrays.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::litert_api {

inline TfLiteTensor* TensorAt(const TfLiteContext* context, const TfLiteIntArray* indices,
                              int position) {
  if (indices == nullptr || position < 0 || position >= indices->size) return nullptr;
  const auto index = static_cast<size_t>(indices->data[position]);
  return index < context->tensors_size ? &context->tensors[index] : nullptr;
}

template <typename Tensor>
TfLiteStatus RequireTensor(const TfLiteContext* context, const TfLiteIntArray* indices,
                           const char* role, int position, Tensor** tensor) {
  *tensor = TensorAt(context, indices, position);
  TF_LITE_ENSURE_MSG(const_cast<TfLiteContext*>(context), *tensor != nullptr,
                     "the node has no %s %d", role, position);
  return kTfLiteOk;
}

}  // namespace gearbox::litert_api

namespace tflite {
inline namespace gearbox_abi {

// A node's tensors. One that is omitted or out of range is null, or for the "Safe" forms an error
// that they report.

inline const TfLiteTensor* GetInput(const TfLiteContext* context, const TfLiteNode* node,
                                    int position) {
  return gearbox::litert_api::TensorAt(context, node->inputs, position);
}
inline const TfLiteTensor* GetOptionalInputTensor(const TfLiteContext* context,
                                                  const TfLiteNode* node, int position) {
  return GetInput(context, node, position);
}
// Null too if it is no variable.
inline TfLiteTensor* GetVariableInput(TfLiteContext* context, const TfLiteNode* node,
                                      int position) {
  TfLiteTensor* tensor = gearbox::litert_api::TensorAt(context, node->inputs, position);
  return tensor != nullptr && tensor->is_variable ? tensor : nullptr;
}
inline TfLiteTensor* GetOutput(TfLiteContext* context, const TfLiteNode* node, int position) {
  return gearbox::litert_api::TensorAt(context, node->outputs, position);
}
inline TfLiteTensor* GetTemporary(TfLiteContext* context, const TfLiteNode* node, int position) {
  return gearbox::litert_api::TensorAt(context, node->temporaries, position);
}
inline const TfLiteTensor* GetIntermediates(TfLiteContext* context, const TfLiteNode* node,
                                            int position) {
  return gearbox::litert_api::TensorAt(context, node->intermediates, position);
}

inline TfLiteStatus GetInputSafe(const TfLiteContext* context, const TfLiteNode* node, int position,
                                 const TfLiteTensor** tensor) {
  return gearbox::litert_api::RequireTensor(context, node->inputs, "input", position, tensor);
}
inline TfLiteStatus GetOutputSafe(const TfLiteContext* context, const TfLiteNode* node,
                                  int position, TfLiteTensor** tensor) {
  return gearbox::litert_api::RequireTensor(context, node->outputs, "output", position, tensor);
}
inline TfLiteStatus GetTemporarySafe(const TfLiteContext* context, const TfLiteNode* node,
                                     int position, TfLiteTensor** tensor) {
  return gearbox::litert_api::RequireTensor(context, node->temporaries, "temporary", position,
                                            tensor);
}
inline TfLiteStatus GetIntermediatesSafe(const TfLiteContext* context, const TfLiteNode* node,
                                         int position, TfLiteTensor** tensor) {
  return gearbox::litert_api::RequireTensor(context, node->intermediates, "intermediate", position,
                                            tensor);
}

inline int NumInputs(const TfLiteNode* node) { return node->inputs->size; }
inline int NumOutputs(const TfLiteNode* node) { return node->outputs->size; }
inline int NumIntermediates(const TfLiteNode* node) { return node->intermediates->size; }

// Shapes.

inline int NumDimensions(const TfLiteTensor* tensor) { return tensor->dims->size; }
inline int SizeOfDimension(const TfLiteTensor* tensor, int axis) {
  return tensor->dims->data[axis];
}

inline int64_t NumElements(const int* dims, int rank) {
  return rank == 0 ? 1 : dims[0] * NumElements(dims + 1, rank - 1);
}
inline int64_t NumElements(const TfLiteIntArray* dims) {
  return NumElements(dims->data, dims->size);
}
inline int64_t NumElements(const TfLiteTensor* tensor) { return NumElements(tensor->dims); }

inline bool HaveSameShapes(const TfLiteTensor* a, const TfLiteTensor* b) {
  return TfLiteIntArrayEqual(a->dims, b->dims) != 0;
}

// Whether the model marks one of its dimensions as free.
inline bool HasUnspecifiedDimension(const TfLiteTensor* tensor) {
  const TfLiteIntArrayView dims(TfLiteTensorGetDimsSignature(tensor));
  return std::count(dims.begin(), dims.end(), -1) > 0;
}

// For example "[1,3]".
inline std::string GetShapeDebugString(const TfLiteIntArray* dims) {
  std::string text;
  for (const int size : TfLiteIntArrayView(dims)) {
    text.append(text.empty() ? "" : ",").append(std::to_string(size));
  }
  return "[" + text + "]";
}

// These three give an array that the caller frees, or passes to ResizeTensor.

inline TfLiteStatus CalculateShapeForBroadcast(TfLiteContext* context, const TfLiteTensor* a,
                                               const TfLiteTensor* b, const TfLiteTensor* c,
                                               TfLiteIntArray** result) {
  std::vector<int> dims(std::max({NumDimensions(a), NumDimensions(b), NumDimensions(c)}), 1);
  for (const TfLiteTensor* tensor : {a, b, c}) {
    auto joint = dims.end() - NumDimensions(tensor);
    for (const int size : TfLiteIntArrayView(tensor->dims)) {
      if (*joint == 1) *joint = size;
      TF_LITE_ENSURE_MSG(context, size == 1 || size == *joint, "shape %s does not broadcast to %s",
                         GetShapeDebugString(tensor->dims).c_str(),
                         GetShapeDebugString(BuildTfLiteArray(dims).get()).c_str());
      ++joint;
    }
  }
  *result = ConvertVectorToTfLiteIntArray(dims);
  return kTfLiteOk;
}
inline TfLiteStatus CalculateShapeForBroadcast(TfLiteContext* context, const TfLiteTensor* a,
                                               const TfLiteTensor* b, TfLiteIntArray** result) {
  return CalculateShapeForBroadcast(context, a, b, b, result);
}

// The shape that a vector of int32 holds.
inline TfLiteStatus GetOutputShapeFromInput(TfLiteContext* context, const TfLiteTensor* vector,
                                            TfLiteIntArray** result) {
  TF_LITE_ENSURE_MSG(context, vector->type == kTfLiteInt32 && NumDimensions(vector) == 1,
                     "a shape must be a vector of int32");
  *result = ConvertArrayToTfLiteIntArray(SizeOfDimension(vector, 0), vector->data.i32);
  return kTfLiteOk;
}

// Memory.

inline bool IsConstantTensor(const TfLiteTensor* tensor) {
  return tensor->allocation_type == kTfLiteMmapRo;
}
inline bool IsConstantOrPersistentTensor(const TfLiteTensor* tensor) {
  return tensor->allocation_type == kTfLitePersistentRo || IsConstantTensor(tensor);
}
inline bool IsDynamicTensor(const TfLiteTensor* tensor) {
  return tensor->allocation_type == kTfLiteDynamic;
}

// For an output whose shape only a run can tell.
inline void SetTensorToDynamic(TfLiteTensor* tensor) {
  if (!IsDynamicTensor(tensor)) TfLiteTensorDataFree(tensor);
  tensor->allocation_type = kTfLiteDynamic;
}
// For an output that `prepare` computes.
inline void SetTensorToPersistentRo(TfLiteTensor* tensor) {
  if (tensor->allocation_type != kTfLitePersistentRo) TfLiteTensorDataFree(tensor);
  tensor->allocation_type = kTfLitePersistentRo;
}

// Types. A size is 0 where it does not follow from the type, and in bytes also under one byte.

inline int TfLiteTypeGetSizeBits(TfLiteType type) {
  const auto is = [type](std::initializer_list<TfLiteType> types) {
    return std::count(types.begin(), types.end(), type) > 0;
  };
  if (is({kTfLiteInt2})) return 2;
  if (is({kTfLiteInt4, kTfLiteUInt4})) return 4;
  if (is({kTfLiteInt8, kTfLiteUInt8, kTfLiteBool, kTfLiteFloat8E4M3FN, kTfLiteFloat8E5M2}))
    return 8;
  if (is({kTfLiteInt16, kTfLiteUInt16, kTfLiteFloat16, kTfLiteBFloat16})) return 16;
  if (is({kTfLiteInt32, kTfLiteUInt32, kTfLiteFloat32})) return 32;
  if (is({kTfLiteInt64, kTfLiteUInt64, kTfLiteFloat64, kTfLiteComplex64})) return 64;
  return is({kTfLiteComplex128}) ? 128 : 0;
}
inline int TfLiteTypeGetSize(TfLiteType type) { return TfLiteTypeGetSizeBits(type) / 8; }

inline TfLiteStatus GetSizeOfType(TfLiteContext* context, TfLiteType type, size_t* bytes) {
  *bytes = (TfLiteTypeGetSizeBits(type) + 7) / 8;
  if (*bytes > 0) return kTfLiteOk;
  TF_LITE_MAYBE_KERNEL_LOG(context, "the type %s has no fixed size", TfLiteTypeGetName(type));
  return kTfLiteError;
}

// Float inputs with weights of one byte.
inline bool IsHybridOp(const TfLiteTensor* input, const TfLiteTensor* weights) {
  if (input->type != kTfLiteFloat32) return false;
  return weights->type == kTfLiteInt8 || weights->type == kTfLiteUInt8;
}

// Fused activations, as the range that they clamp to.

template <typename T>
void CalculateActivationRange(TfLiteFusedActivation activation, T* lowest, T* highest) {
  const bool is_unit = activation == kTfLiteActReluN1To1;
  const bool starts_at_zero = activation == kTfLiteActRelu || activation == kTfLiteActRelu6;
  *lowest = is_unit ? T(-1) : starts_at_zero ? T(0) : std::numeric_limits<T>::lowest();
  *highest = is_unit ? T(1) : activation == kTfLiteActRelu6 ? T(6) : std::numeric_limits<T>::max();
}

// In the stored values of an output of int8, uint8 or int16.
inline TfLiteStatus CalculateActivationRangeQuantized(TfLiteContext* context,
                                                      TfLiteFusedActivation activation,
                                                      TfLiteTensor* output, int32_t* lowest,
                                                      int32_t* highest) {
  const TfLiteType type = output->type;
  TF_LITE_ENSURE(context, type == kTfLiteInt8 || type == kTfLiteUInt8 || type == kTfLiteInt16);
  TF_LITE_ENSURE(context, output->params.scale > 0);
  const auto levels = static_cast<float>(1 << TfLiteTypeGetSizeBits(type));
  const float least = type == kTfLiteUInt8 ? 0 : -levels / 2;
  const auto stored = [&](float real) {
    const auto zero = static_cast<float>(output->params.zero_point);
    const float value = std::round(real / output->params.scale) + zero;
    return static_cast<int32_t>(std::clamp(value, least, least + levels - 1));
  };
  float low = 0, high = 0;
  CalculateActivationRange(activation, &low, &high);
  *lowest = stored(low);
  *highest = stored(high);
  return kTfLiteOk;
}

}  // namespace gearbox_abi
}  // namespace tflite
