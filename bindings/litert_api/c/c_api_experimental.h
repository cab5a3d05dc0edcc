// The experimental part of LiteRT's C API, but for telemetry. The rules of c_api.h apply.

#pragma once

#include "bindings/litert_api/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

// Kernels. These copy the registration and the name. Versions go from 1 to 1,000.

TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions* options,
                                                          TfLiteBuiltinOperator op,
                                                          const TfLiteRegistration* registration,
                                                          int32_t min_version, int32_t max_version);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions* options,
                                                         const char* name,
                                                         const TfLiteRegistration* registration,
                                                         int32_t min_version, int32_t max_version);

// Functions that TfLiteInterpreterCreate asks for the kernel of each op in the model. Either may be
// null, or give null. What they give beats all other kernels. Each call here replaces the last.

TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetOpResolver(
    TfLiteInterpreterOptions* options,
    const TfLiteRegistration* (*find_builtin)(void* user_data, TfLiteBuiltinOperator, int version),
    const TfLiteRegistration* (*find_custom)(void* user_data, const char* name, int version),
    void* user_data);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetOpResolverV1(
    TfLiteInterpreterOptions* options,
    const TfLiteRegistration_V1* (*find_builtin)(void*, TfLiteBuiltinOperator, int),
    const TfLiteRegistration_V1* (*find_custom)(void*, const char*, int), void* user_data);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetOpResolverV2(
    TfLiteInterpreterOptions* options,
    const TfLiteRegistration_V2* (*find_builtin)(void*, TfLiteBuiltinOperator, int),
    const TfLiteRegistration_V2* (*find_custom)(void*, const char*, int), void* user_data);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetOpResolverV3(
    TfLiteInterpreterOptions* options,
    const TfLiteRegistration_V3* (*find_builtin)(void*, TfLiteBuiltinOperator, int),
    const TfLiteRegistration_V3* (*find_custom)(void*, const char*, int), void* user_data);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetOpResolverExternal(
    TfLiteInterpreterOptions* options, const TfLiteOperator* (*find_builtin)(void*, int, int),
    const TfLiteOperator* (*find_custom)(void*, const char*, int), void* user_data);
// Asks for an operator first, and then for a registration.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetOpResolverExternalWithFallback(
    TfLiteInterpreterOptions* options,
    const TfLiteOperator* (*find_builtin_operator)(void*, int, int),
    const TfLiteOperator* (*find_custom_operator)(void*, const char*, int),
    const TfLiteRegistration* (*find_builtin)(void*, TfLiteBuiltinOperator, int),
    const TfLiteRegistration* (*find_custom)(void*, const char*, int), void* user_data);

// As TfLiteInterpreterCreate without the default delegate, so that the app's kernels are the ones
// that run. An op for which it has none gets Gearbox's.
TFL_CAPI_EXPORT TfLiteInterpreter* TfLiteInterpreterCreateWithSelectedOps(
    const TfLiteModel* model, const TfLiteInterpreterOptions* options);

// Delegates.

// As adding an NNAPI delegate with the default options, before all others.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions* options,
                                                         bool enable);
// Has no effect: an interpreter always falls back, unless its settings forbid that.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetEnableDelegateFallback(
    TfLiteInterpreterOptions* options, bool enable);
// Adds a candidate after the earlier ones, and sets the model up anew. Tensors' data and the
// model's state are lost, and signatures need AllocateTensors again.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(
    const TfLiteInterpreter* interpreter, TfLiteDelegate* delegate);

// Tensors.

// -1 if there is none.
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter,
                                                             int32_t position);
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter,
                                                              int32_t position);
// Keeps an input or an output in the app's memory, which each run copies from or to. So it needs no
// alignment or padding, whatever the flags. Needs AllocateTensors afterwards, which checks the
// size.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(
    TfLiteInterpreter* interpreter, int tensor_index, const TfLiteCustomAllocation* allocation,
    int64_t flags);

// Resets all of the model's state: resource variables too.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT int32_t
TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter* interpreter);
// It has no data, unless it is an input or an output too.
TFL_CAPI_EXPORT TfLiteTensor* TfLiteInterpreterGetVariableTensor(
    const TfLiteInterpreter* interpreter, int32_t position);

// Inputs and outputs must outlast a delegate that fails, so none is ever in a delegate's buffer.
// Setting a handle fails, the handle of every tensor is kTfLiteNullBufferHandle, and every output
// is readable after a run.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterSetBufferHandle(TfLiteInterpreter* interpreter,
                                                              TfLiteTensor* tensor,
                                                              TfLiteBufferHandle handle,
                                                              TfLiteOpaqueDelegate* delegate);
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterGetBufferHandle(TfLiteInterpreter* interpreter,
                                                              int tensor_index,
                                                              TfLiteBufferHandle* handle,
                                                              TfLiteOpaqueDelegate** delegate);
TFL_CAPI_EXPORT void TfLiteSetAllowBufferHandleOutput(const TfLiteInterpreter* interpreter,
                                                      bool allow);
TFL_CAPI_EXPORT TfLiteStatus
TfLiteInterpreterEnsureTensorDataIsReadable(TfLiteInterpreter* interpreter, int tensor_index);

// As TfLiteInterpreterCancel.
TFL_CAPI_EXPORT TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* signature);

#ifdef __cplusplus
}  // extern "C"
#endif
