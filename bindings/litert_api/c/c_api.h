// LiteRT's C API, as libtensorflowlite_c.so has it. An interpreter is a gearbox::Runner, and
// docs/litert-apis.md says what follows from that.
//
// Use an interpreter, its signature runners and its tensors from one thread at a time. A call that
// fails tells the error reporter why. Every function accepts a null handle, and a position that is
// out of range: it then gives null, kTfLiteError, or a count of 0.

#pragma once

#include "bindings/litert_api/common.h"
#include "runtime/c/opaque/api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TfLiteModel TfLiteModel;
typedef struct TfLiteInterpreterOptions TfLiteInterpreterOptions;
typedef struct TfLiteInterpreter TfLiteInterpreter;
typedef struct TfLiteSignatureRunner TfLiteSignatureRunner;

// Gets one whole message for each call, to be formatted as by vprintf. Without one, messages go to
// standard error, and on Android to logcat.
typedef void (*GearboxReportFunction)(void* user_data, const char* format, va_list arguments);

// The release of LiteRT whose interface this is, and the version of the model format.
TFL_CAPI_EXPORT const char* TfLiteVersion(void);
TFL_CAPI_EXPORT const char* TfLiteExtensionApisVersion(void);
TFL_CAPI_EXPORT int TfLiteSchemaVersion(void);

// Models. Each is verified. One may be deleted while interpreters use it.

// Borrows the data, which must outlive the model and its interpreters.
TFL_CAPI_EXPORT TfLiteModel* TfLiteModelCreate(const void* data, size_t size);
TFL_CAPI_EXPORT TfLiteModel* TfLiteModelCreateWithErrorReporter(const void* data, size_t size,
                                                                GearboxReportFunction report,
                                                                void* user_data);
TFL_CAPI_EXPORT TfLiteModel* TfLiteModelCreateFromFile(const char* path);
TFL_CAPI_EXPORT TfLiteModel* TfLiteModelCreateFromFileWithErrorReporter(
    const char* path, GearboxReportFunction report, void* user_data);
TFL_CAPI_EXPORT void TfLiteModelDelete(TfLiteModel* model);

// Options. An interpreter copies them.

TFL_CAPI_EXPORT TfLiteInterpreterOptions* TfLiteInterpreterOptionsCreate(void);
TFL_CAPI_EXPORT TfLiteInterpreterOptions* TfLiteInterpreterOptionsCopy(
    const TfLiteInterpreterOptions* options);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions* options);
// Below 1 leaves it to the delegates and the settings, whose default is one thread.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions* options,
                                                           int32_t threads);
// Adds a candidate, after the earlier ones. The delegate must outlive the interpreter.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions* options,
                                                         TfLiteOpaqueDelegate* delegate);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions* options,
                                                              GearboxReportFunction report,
                                                              void* user_data);
// Adds the kernel of a custom op, or replaces a builtin's. It must outlive the interpreter.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddOperator(TfLiteInterpreterOptions* options,
                                                         TfLiteOperator* op);
TFL_CAPI_EXPORT TfLiteStatus
TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions* options, bool enable);

// Interpreters. A tensor keeps its address for the interpreter's life. Its data may move in
// AllocateTensors, and an output's also in Invoke.

// `options` may be null.
TFL_CAPI_EXPORT TfLiteInterpreter* TfLiteInterpreterCreate(const TfLiteModel* model,
                                                           const TfLiteInterpreterOptions* options);
TFL_CAPI_EXPORT void TfLiteInterpreterDelete(TfLiteInterpreter* interpreter);

TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT const int* TfLiteInterpreterInputTensorIndices(
    const TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT const int* TfLiteInterpreterOutputTensorIndices(
    const TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter,
                                                              int32_t position);
TFL_CAPI_EXPORT const TfLiteTensor* TfLiteInterpreterGetOutputTensor(
    const TfLiteInterpreter* interpreter, int32_t position);
// Only inputs, outputs and constants have data. Other tensors are as the model describes them.
TFL_CAPI_EXPORT TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter,
                                                         int tensor_index);

// Needs AllocateTensors afterwards, unless the shape is the current one.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter,
                                                                int32_t position, const int* dims,
                                                                int32_t rank);
// Chooses, validates and sets up the back end, and gives inputs and outputs their memory.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter);
// If the back end fails, the same call gives the next one's answer, and succeeds.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter);
// From any thread: makes the run in progress, if any, return kTfLiteCancelled. Fails unless the
// options enabled cancellation.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* interpreter);

// Signatures. Their functions behave as their namesakes above. Names are in alphabetical order.

TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* interpreter,
                                                             int32_t position);
// A null key means the first signature, or the primary subgraph of a model that has none. Delete
// the result. Runners for one subgraph share their tensors with each other and the interpreter.
TFL_CAPI_EXPORT TfLiteSignatureRunner* TfLiteInterpreterGetSignatureRunner(
    const TfLiteInterpreter* interpreter, const char* key);
TFL_CAPI_EXPORT void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner* signature);

TFL_CAPI_EXPORT size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner* signature);
TFL_CAPI_EXPORT size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner* signature);
TFL_CAPI_EXPORT const char* TfLiteSignatureRunnerGetInputName(
    const TfLiteSignatureRunner* signature, int32_t position);
TFL_CAPI_EXPORT const char* TfLiteSignatureRunnerGetOutputName(
    const TfLiteSignatureRunner* signature, int32_t position);
TFL_CAPI_EXPORT TfLiteTensor* TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner* signature,
                                                                  const char* name);
TFL_CAPI_EXPORT const TfLiteTensor* TfLiteSignatureRunnerGetOutputTensor(
    const TfLiteSignatureRunner* signature, const char* name);
TFL_CAPI_EXPORT TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(
    TfLiteSignatureRunner* signature, const char* name, const int* dims, int32_t rank);
TFL_CAPI_EXPORT TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner* signature);
TFL_CAPI_EXPORT TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner* signature);

// Tensors. They know no interpreter, so these report nothing.

TFL_CAPI_EXPORT TfLiteType TfLiteTensorType(const TfLiteTensor* tensor);
TFL_CAPI_EXPORT const char* TfLiteTensorName(const TfLiteTensor* tensor);
// Both give -1 if there is no such thing.
TFL_CAPI_EXPORT int32_t TfLiteTensorNumDims(const TfLiteTensor* tensor);
TFL_CAPI_EXPORT int32_t TfLiteTensorDim(const TfLiteTensor* tensor, int32_t axis);
TFL_CAPI_EXPORT size_t TfLiteTensorByteSize(const TfLiteTensor* tensor);
// Null until AllocateTensors.
TFL_CAPI_EXPORT void* TfLiteTensorData(const TfLiteTensor* tensor);
TFL_CAPI_EXPORT TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor* tensor);
// `size` must be the tensor's, except that a string tensor takes the size of what is copied to it.
// Both fail for a tensor without data, and the first also for a constant.
TFL_CAPI_EXPORT TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor* tensor, const void* source,
                                                        size_t size);
TFL_CAPI_EXPORT TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor* tensor, void* destination,
                                                      size_t size);

// Gearbox's additions.

// Gives interpreters a policy or other settings, in JSON or as a flatbuffer. They replace the
// delegates and GEARBOX_SETTINGS. After a failure the options make no interpreter, so that an app
// which ignores the status does not run without its policy.
TFL_CAPI_EXPORT TfLiteStatus
GearboxInterpreterOptionsSetSettingsFile(TfLiteInterpreterOptions* options, const char* path);
TFL_CAPI_EXPORT TfLiteStatus GearboxInterpreterOptionsSetSettings(TfLiteInterpreterOptions* options,
                                                                  const void* data, size_t size);
// Sets an option of GearboxOptionsSet in bindings/c/gearbox.h, such as "state_dir" or "app.NAME",
// but not "signature" or a variant. A failure has the same effect as above.
TFL_CAPI_EXPORT TfLiteStatus GearboxInterpreterOptionsSet(TfLiteInterpreterOptions* options,
                                                          const char* key, const char* value);
// The decision record in JSON, which lasts until the next call of this function. Null until a back
// end has been set up.
TFL_CAPI_EXPORT const char* GearboxInterpreterRecord(TfLiteInterpreter* interpreter);

#ifdef __cplusplus
}  // extern "C"
#endif
