// What LiteRT's C headers declare beyond the ABI in runtime/c.

#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "runtime/c/builtin_ops.h"
#include "runtime/c/common.h"
#include "runtime/c/opaque/types.h"

#if defined(_WIN32) && defined(TFL_COMPILE_LIBRARY)
#define TFL_CAPI_EXPORT __declspec(dllexport)
#elif defined(_WIN32)
#define TFL_CAPI_EXPORT
#else
#define TFL_CAPI_EXPORT __attribute__((visibility("default")))
#endif

typedef enum TfLiteCustomAllocationFlags {
  kTfLiteCustomAllocationFlagsNone = 0,
  kTfLiteCustomAllocationFlagsSkipAlignCheck = 1,
} TfLiteCustomAllocationFlags;

// For `inplace_operator`, which Gearbox ignores: an output always has its own memory.
typedef enum TfLiteInPlaceOp {
  kTfLiteInplaceOpNone = 0,
  kTfLiteInplaceOpDataUnmodified = 1,
  kTfLiteInplaceInputCanBeSharedWithCorrespondingOutput = 2,
  kTfLiteInplaceOpInput0Shared = 4,
  kTfLiteInplaceOpInput1Shared = 8,
  kTfLiteInplaceOpInput2Shared = 16,
} TfLiteInPlaceOp;

// TfLiteRegistration as earlier releases of LiteRT had it.
#define GEARBOX_REGISTRATION_V1_MEMBERS                                                  \
  void* (*init)(TfLiteContext * context, const char* buffer, size_t length);             \
  void (*free)(TfLiteContext * context, void* user_data);                                \
  TfLiteStatus (*prepare)(TfLiteContext * context, TfLiteNode * node);                   \
  TfLiteStatus (*invoke)(TfLiteContext * context, TfLiteNode * node);                    \
  const char* (*profiling_string)(const TfLiteContext* context, const TfLiteNode* node); \
  int32_t builtin_code;                                                                  \
  const char* custom_name;                                                               \
  int version

// NOLINTBEGIN(readability-identifier-naming): LiteRT's spelling.
typedef struct TfLiteRegistration_V1 {
  GEARBOX_REGISTRATION_V1_MEMBERS;
} TfLiteRegistration_V1;

typedef struct TfLiteRegistration_V2 {
  GEARBOX_REGISTRATION_V1_MEMBERS;
  TfLiteOperator* registration_external;
} TfLiteRegistration_V2;

typedef struct TfLiteRegistration_V3 {
  GEARBOX_REGISTRATION_V1_MEMBERS;
  TfLiteOperator* registration_external;
  struct TfLiteAsyncKernel* (*async_kernel)(TfLiteContext* context, TfLiteNode* node);
} TfLiteRegistration_V3;
// NOLINTEND(readability-identifier-naming)

#undef GEARBOX_REGISTRATION_V1_MEMBERS

// The context may be null.
#define TF_LITE_MAYBE_KERNEL_LOG(context, ...)               \
  do {                                                       \
    if (context) TF_LITE_KERNEL_LOG((context), __VA_ARGS__); \
  } while (0)

#define TF_LITE_ENSURE_MSG(context, condition, ...) \
  do {                                              \
    if (condition) break;                           \
    TF_LITE_KERNEL_LOG(context, __VA_ARGS__);       \
    return kTfLiteError;                            \
  } while (0)

#define TF_LITE_ENSURE_NEAR(context, a, b, epsilon) \
  TF_LITE_ENSURE(context, (a) <= (b) + (epsilon) && (b) <= (a) + (epsilon))

// The same for kernels on the opaque API.

#define TF_LITE_OPAQUE_KERNEL_LOG(context, ...) TfLiteOpaqueContextReportError(context, __VA_ARGS__)

#define TF_LITE_OPAQUE_MAYBE_KERNEL_LOG(context, ...)             \
  do {                                                            \
    if (context) TF_LITE_OPAQUE_KERNEL_LOG(context, __VA_ARGS__); \
  } while (0)

#define TF_LITE_OPAQUE_ENSURE_MSG(context, condition, message)                    \
  do {                                                                            \
    if (condition) break;                                                         \
    TF_LITE_OPAQUE_KERNEL_LOG(context, "%s:%d: %s", __FILE__, __LINE__, message); \
    return kTfLiteError;                                                          \
  } while (0)

#define TF_LITE_OPAQUE_ENSURE(context, condition) \
  TF_LITE_OPAQUE_ENSURE_MSG(context, condition, "expected " #condition)
#define TF_LITE_OPAQUE_ENSURE_EQ(context, a, b) TF_LITE_OPAQUE_ENSURE(context, (a) == (b))
#define TF_LITE_OPAQUE_ENSURE_TYPES_EQ(context, a, b) TF_LITE_OPAQUE_ENSURE_EQ(context, a, b)
#define TF_LITE_OPAQUE_ENSURE_NEAR(context, a, b, epsilon) \
  TF_LITE_OPAQUE_ENSURE(context, (a) <= (b) + (epsilon) && (b) <= (a) + (epsilon))
