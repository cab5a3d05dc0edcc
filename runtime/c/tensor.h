// Tensors in the TFLite C ABI.

#pragma once

#include "runtime/c/types.h"

#ifdef __cplusplus
extern "C" {
#endif

// real = scale * (stored - zero_point). The scale is 0 unless one pair covers the whole tensor.
typedef struct TfLiteQuantizationParams {
  float scale;
  int32_t zero_point;
} TfLiteQuantizationParams;

typedef enum TfLiteQuantizationType {
  kTfLiteNoQuantization = 0,
  kTfLiteAffineQuantization = 1,
  kTfLiteBlockwiseQuantization = 2,
  kTfLiteMultiAxisQuantization = 3,
  kTfLiteBlockwiseQuantizationV2 = 4,
} TfLiteQuantizationType;

typedef struct TfLiteQuantization {
  TfLiteQuantizationType type;
  void* params;  // The struct that `type` names, from malloc.
} TfLiteQuantization;

// One scale, or one for each index of `quantized_dimension`. One zero point may serve all scales.
typedef struct TfLiteAffineQuantization {
  TfLiteFloatArray* scale;
  TfLiteIntArray* zero_point;
  int32_t quantized_dimension;
} TfLiteAffineQuantization;

// `scale` and `zero_point` are tensor indices; -1 for `zero_point` means all zero.
typedef struct TfLiteBlockwiseQuantization {
  int32_t scale;
  int32_t zero_point;
  int32_t blocksize;
  int32_t quantized_dimension;
} TfLiteBlockwiseQuantization;

// Blocks with a size along every axis. The last block along an axis may be short. The tensors of
// scales and zero points have the same rank, and along each axis one value or one for each block.
typedef struct TfLiteBlockwiseQuantizationV2 {
  int32_t scale;
  int32_t zero_point;
  int32_t blocksize;
  int32_t quantized_dimension;
  TfLiteIntArray* block_shape;
} TfLiteBlockwiseQuantizationV2;

typedef struct TfLiteMultiAxisQuantization {
  int32_t scales;
  int32_t zero_points;
  int32_t blocksize;
  TfLiteIntArray* quantized_dimensions;
} TfLiteMultiAxisQuantization;

typedef enum TfLiteDimensionType { kTfLiteDimDense = 0, kTfLiteDimSparseCSR } TfLiteDimensionType;

typedef struct TfLiteDimensionMetadata {
  TfLiteDimensionType format;
  int dense_size;
  TfLiteIntArray* array_segments;
  TfLiteIntArray* array_indices;
} TfLiteDimensionMetadata;

// schema/model.fbs describes the encoding.
typedef struct TfLiteSparsity {
  TfLiteIntArray* traversal_order;
  TfLiteIntArray* block_map;
  TfLiteDimensionMetadata* dim_metadata;
  int dim_metadata_size;
} TfLiteSparsity;

typedef union TfLitePtrUnion {
  int32_t* i32;
  uint32_t* u32;
  int64_t* i64;
  uint64_t* u64;
  float* f;
  TfLiteFloat16* f16;
  TfLiteBFloat16* bf16;
  double* f64;
  char* raw;
  const char* raw_const;
  uint8_t* uint8;
  bool* b;
  int16_t* i16;
  uint16_t* ui16;
  TfLiteComplex64* c64;
  TfLiteComplex128* c128;
  int8_t* int8;
  void* data;
} TfLitePtrUnion;

typedef enum TfLiteAllocationType {
  kTfLiteMemNone = 0,
  kTfLiteMmapRo,             // A constant of the model.
  kTfLiteArenaRw,            // Shares memory with tensors that are not live at the same time.
  kTfLiteArenaRwPersistent,  // Keeps its contents between runs.
  kTfLiteDynamic,            // From malloc; its shape is known only during a run.
  kTfLitePersistentRo,       // From malloc; computed while preparing, so it may change on a resize.
  kTfLiteCustom,             // The app's own memory.
  kTfLiteVariantObject,
  kTfLiteNonCpu,
} TfLiteAllocationType;

typedef struct TfLiteCustomAllocation {
  void* data;
  size_t bytes;
} TfLiteCustomAllocation;

// A delegate's name for its own copy of a tensor.
typedef int TfLiteBufferHandle;
enum { kTfLiteNullBufferHandle = -1 };

typedef struct TfLiteTensor {
  TfLiteType type;
  TfLitePtrUnion data;
  TfLiteIntArray* dims;
  TfLiteQuantizationParams params;
  TfLiteAllocationType allocation_type;
  size_t bytes;
  const void* allocation;  // Unused: a C++ object in LiteRT, and always null here.
  const char* name;
  struct TfLiteDelegate* delegate;  // The writer of this tensor, or the owner of `buffer_handle`.
  TfLiteBufferHandle buffer_handle;
  bool data_is_stale;  // `buffer_handle` has newer values than `data`.
  bool is_variable;
  TfLiteQuantization quantization;
  TfLiteSparsity* sparsity;
  const TfLiteIntArray* dims_signature;  // As `dims` with -1 for free dimensions; may be null.
} TfLiteTensor;

// Frees the data if it is from malloc, and forgets it either way.
void TfLiteTensorDataFree(TfLiteTensor* tensor);
void TfLiteQuantizationFree(TfLiteQuantization* quantization);
void TfLiteSparsityFree(TfLiteSparsity* sparsity);
// Frees all that the tensor owns, but not the struct.
void TfLiteTensorFree(TfLiteTensor* tensor);

// Frees what the tensor owns and describes it anew. It takes over `dims`.
void TfLiteTensorReset(TfLiteType type, const char* name, TfLiteIntArray* dims,
                       TfLiteQuantizationParams quantization, char* buffer, size_t size,
                       TfLiteAllocationType allocation_type, const void* allocation,
                       bool is_variable, TfLiteTensor* tensor);

// Copies data, type, shape and buffer handle between tensors of the same size in bytes. Does
// nothing if either is null.
TfLiteStatus TfLiteTensorCopy(const TfLiteTensor* source, TfLiteTensor* destination);

// `dims_signature`, or `dims` if that is null or empty.
const TfLiteIntArray* TfLiteTensorGetDimsSignature(const TfLiteTensor* tensor);

// Resizes data that is from malloc, and does nothing to other tensors. Realloc keeps the contents.
TfLiteStatus TfLiteTensorResizeMaybeCopy(size_t bytes, TfLiteTensor* tensor, bool preserve_data);
TfLiteStatus TfLiteTensorRealloc(size_t bytes, TfLiteTensor* tensor);

#ifdef __cplusplus
}  // extern "C"
#endif
