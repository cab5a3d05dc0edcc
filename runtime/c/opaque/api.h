// TFLite's opaque API for delegates. A program has it, and exports it, if it links
// @gearbox//:stable_plugin.
//
// A position or an index that is out of range gives null, -1 or kTfLiteError.

#pragma once

#include <stdarg.h>

#include "runtime/c/builtin_ops.h"
#include "runtime/c/opaque/types.h"

#ifdef __cplusplus
extern "C" {
#endif

// Delegates. Create copies the builder.

TfLiteOpaqueDelegate* TfLiteOpaqueDelegateCreate(const TfLiteOpaqueDelegateBuilder* builder);
void TfLiteOpaqueDelegateDelete(TfLiteOpaqueDelegate* delegate);
void* TfLiteOpaqueDelegateGetData(const TfLiteOpaqueDelegate* delegate);

// Operators: what a node computes, or a delegate's kernel. The functions are as in
// TfLiteRegistration. One that was set "WithData" wins, and is also given `user_data`.

// `custom_name` is borrowed.
TfLiteOperator* TfLiteOperatorCreate(TfLiteBuiltinOperator code, const char* custom_name,
                                     int version, void* user_data);
void TfLiteOperatorDelete(TfLiteOperator* op);
TfLiteBuiltinOperator TfLiteOperatorGetBuiltInCode(const TfLiteOperator* op);
const char* TfLiteOperatorGetCustomName(const TfLiteOperator* op);
int TfLiteOperatorGetVersion(const TfLiteOperator* op);
void* TfLiteOperatorGetUserData(const TfLiteOperator* op);
void TfLiteOperatorSetInit(TfLiteOperator* op,
                           void* (*init)(TfLiteOpaqueContext*, const char*, size_t));
void TfLiteOperatorSetFree(TfLiteOperator* op, void (*free)(TfLiteOpaqueContext*, void*));
void TfLiteOperatorSetPrepare(TfLiteOperator* op,
                              TfLiteStatus (*prepare)(TfLiteOpaqueContext*, TfLiteOpaqueNode*));
void TfLiteOperatorSetInvoke(TfLiteOperator* op,
                             TfLiteStatus (*invoke)(TfLiteOpaqueContext*, TfLiteOpaqueNode*));
TfLiteStatus TfLiteOperatorSetInitWithData(TfLiteOperator* op,
                                           void* (*init)(void*, TfLiteOpaqueContext*, const char*,
                                                         size_t));
TfLiteStatus TfLiteOperatorSetFreeWithData(TfLiteOperator* op,
                                           void (*free)(void*, TfLiteOpaqueContext*, void*));
TfLiteStatus TfLiteOperatorSetPrepareWithData(TfLiteOperator* op,
                                              TfLiteStatus (*prepare)(void*, TfLiteOpaqueContext*,
                                                                      TfLiteOpaqueNode*));
TfLiteStatus TfLiteOperatorSetInvokeWithData(TfLiteOperator* op,
                                             TfLiteStatus (*invoke)(void*, TfLiteOpaqueContext*,
                                                                    TfLiteOpaqueNode*));
// Accepted and never used: Gearbox has no asynchronous runs, and gives outputs their own memory.
void TfLiteOperatorSetAsyncKernel(TfLiteOperator* op,
                                  struct TfLiteAsyncKernel* (*get)(TfLiteOpaqueContext*,
                                                                   TfLiteOpaqueNode*));
TfLiteStatus TfLiteOperatorSetAsyncKernelWithData(
    TfLiteOperator* op,
    struct TfLiteAsyncKernel* (*get)(void*, TfLiteOpaqueContext*, TfLiteOpaqueNode*));
void TfLiteOperatorSetInplaceOperator(TfLiteOperator* op, uint64_t flags);

// Tensors.

typedef enum TfLiteAllocationStrategy {
  kTfLiteAllocationStrategyUnknown = 0,
  kTfLiteAllocationStrategyNone,
  kTfLiteAllocationStrategyMMap,
  kTfLiteAllocationStrategyArena,
  kTfLiteAllocationStrategyMalloc,
  kTfLiteAllocationStrategyNew,
} TfLiteAllocationStrategy;

// For how long something stays as it is.
typedef enum TfLiteRunStability {
  kTfLiteRunStabilityUnknown = 0,
  kTfLiteRunStabilityUnstable,
  kTfLiteRunStabilitySingleRun,
  kTfLiteRunStabilityAcrossRuns,
} TfLiteRunStability;

// From which of a kernel's calls something is known.
typedef enum TfLiteRunStep {
  kTfLiteRunStepUnknown = 0,
  kTfLiteRunStepInit,
  kTfLiteRunStepPrepare,
  kTfLiteRunStepEval,
} TfLiteRunStep;

TfLiteType TfLiteOpaqueTensorType(const TfLiteOpaqueTensor* tensor);
const char* TfLiteOpaqueTensorName(const TfLiteOpaqueTensor* tensor);
int32_t TfLiteOpaqueTensorNumDims(const TfLiteOpaqueTensor* tensor);
int32_t TfLiteOpaqueTensorDim(const TfLiteOpaqueTensor* tensor, int32_t axis);
// -1 if the model gives no signature.
TfLiteStatus TfLiteOpaqueTensorGetNumDimsSignature(const TfLiteOpaqueTensor* tensor, int32_t* rank);
// -1 for a free dimension. Without a signature, the current size.
TfLiteStatus TfLiteOpaqueTensorGetDimSignature(const TfLiteOpaqueTensor* tensor, int32_t axis,
                                               int32_t* size);
int TfLiteOpaqueTensorIsVariable(const TfLiteOpaqueTensor* tensor);
size_t TfLiteOpaqueTensorByteSize(const TfLiteOpaqueTensor* tensor);
void* TfLiteOpaqueTensorData(const TfLiteOpaqueTensor* tensor);
TfLiteQuantization TfLiteOpaqueTensorGetQuantization(const TfLiteOpaqueTensor* tensor);
TfLiteQuantizationParams TfLiteOpaqueTensorGetQuantizationParams(const TfLiteOpaqueTensor* tensor);
TfLiteAllocationType TfLiteOpaqueTensorGetAllocationType(const TfLiteOpaqueTensor* tensor);
TfLiteAllocationStrategy TfLiteOpaqueTensorGetAllocationStrategy(const TfLiteOpaqueTensor* tensor);
TfLiteRunStability TfLiteOpaqueTensorGetBufferAddressStability(const TfLiteOpaqueTensor* tensor);
TfLiteRunStability TfLiteOpaqueTensorGetDataStability(const TfLiteOpaqueTensor* tensor);
TfLiteRunStep TfLiteOpaqueTensorGetDataKnownStep(const TfLiteOpaqueTensor* tensor);
TfLiteRunStep TfLiteOpaqueTensorGetShapeKnownStep(const TfLiteOpaqueTensor* tensor);
void TfLiteOpaqueTensorSetAllocationTypeToDynamic(TfLiteOpaqueTensor* tensor);
void TfLiteOpaqueTensorSetNonCpuAllocation(TfLiteOpaqueTensor* tensor);
// `bytes` must be the tensor's size.
TfLiteStatus TfLiteOpaqueTensorCopyFromBuffer(TfLiteOpaqueTensor* tensor, const void* source,
                                              size_t bytes);
TfLiteStatus TfLiteOpaqueTensorCopyToBuffer(const TfLiteOpaqueTensor* tensor, void* destination,
                                            size_t bytes);
int TfLiteOpaqueTensorGetStringCount(const TfLiteOpaqueTensor* tensor);
// The text is not terminated.
TfLiteStatus TfLiteOpaqueTensorGetString(const TfLiteOpaqueTensor* tensor, int index,
                                         const char** text, int* length);
// Both make the tensor a vector.
TfLiteStatus TfLiteOpaqueTensorWriteStrings(TfLiteOpaqueTensor* tensor, const char* const* texts,
                                            int count, const int* lengths);
TfLiteStatus TfLiteOpaqueTensorWriteString(TfLiteOpaqueTensor* tensor, const char* text,
                                           int length);

// Describes a tensor for TfLiteOpaqueContextAddTensor. Each setter returns the builder.
TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderCreate(void);
void TfLiteOpaqueTensorBuilderDelete(TfLiteOpaqueTensorBuilder* builder);
TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetType(TfLiteOpaqueTensorBuilder* builder,
                                                            TfLiteType type);
TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetData(TfLiteOpaqueTensorBuilder* builder,
                                                            void* data);
TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetAllocationType(
    TfLiteOpaqueTensorBuilder* builder, TfLiteAllocationType type);
TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetQuantizationParams(
    TfLiteOpaqueTensorBuilder* builder, TfLiteQuantizationParams params);
TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetQuantization(
    TfLiteOpaqueTensorBuilder* builder, TfLiteQuantization quantization);

// Nodes. An omitted input is null, and has the index -1.

int TfLiteOpaqueNodeNumberOfInputs(const TfLiteOpaqueNode* node);
int TfLiteOpaqueNodeNumberOfOutputs(const TfLiteOpaqueNode* node);
const TfLiteOpaqueTensor* TfLiteOpaqueNodeGetInput(const TfLiteOpaqueContext* context,
                                                   const TfLiteOpaqueNode* node, int position);
TfLiteOpaqueTensor* TfLiteOpaqueNodeGetOutput(TfLiteOpaqueContext* context,
                                              const TfLiteOpaqueNode* node, int position);
int TfLiteOpaqueNodeGetInputTensorIndex(const TfLiteOpaqueNode* node, int position);
int TfLiteOpaqueNodeGetOutputTensorIndex(const TfLiteOpaqueNode* node, int position);
TfLiteStatus TfLiteOpaqueNodeInputs(const TfLiteOpaqueNode* node, const int** indices, int* count);
TfLiteStatus TfLiteOpaqueNodeOutputs(const TfLiteOpaqueNode* node, const int** indices, int* count);
TfLiteStatus TfLiteOpaqueNodeTemporaries(const TfLiteOpaqueNode* node, const int** indices,
                                         int* count);
TfLiteStatus TfLiteOpaqueNodeSetTemporaries(TfLiteOpaqueNode* node, const int* indices, int count);
void* TfLiteOpaqueNodeGetUserData(const TfLiteOpaqueNode* node);
void* TfLiteOpaqueNodeGetBuiltinData(const TfLiteOpaqueNode* node);
TfLiteStatus TfLiteOpaqueNodeGetCustomInitialData(const TfLiteOpaqueNode* node, const void** data,
                                                  int* bytes);

// Contexts. Most are the members of TfLiteContext, under the same rules.

TfLiteStatus TfLiteOpaqueContextGetExecutionPlan(TfLiteOpaqueContext* context,
                                                 TfLiteIntArray** plan);
// The operator only describes the node, and is not the caller's to change or delete.
TfLiteStatus TfLiteOpaqueContextGetNodeAndRegistration(TfLiteOpaqueContext* context, int node_index,
                                                       TfLiteOpaqueNode** node,
                                                       TfLiteOperator** op);
// Takes over `kernel`, so make a new one for each call.
TfLiteStatus TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(
    TfLiteOpaqueContext* context, TfLiteOperator* kernel, const TfLiteIntArray* nodes,
    TfLiteOpaqueDelegate* delegate);
TfLiteOpaqueTensor* TfLiteOpaqueContextGetOpaqueTensor(const TfLiteOpaqueContext* context,
                                                       int tensor_index);
size_t TfLiteOpaqueContextGetNumTensors(const TfLiteOpaqueContext* context);
TfLiteStatus TfLiteOpaqueContextResizeTensor(TfLiteOpaqueContext* context,
                                             TfLiteOpaqueTensor* tensor, TfLiteIntArray* shape);
// An arena tensor must have no data. A dynamic one must have data from malloc, which is taken over.
TfLiteStatus TfLiteOpaqueContextAddTensor(TfLiteOpaqueContext* context,
                                          TfLiteOpaqueTensorBuilder* builder, int* tensor_index);
TfLiteStatus TfLiteOpaqueContextGetSizeOfType(TfLiteOpaqueContext* context, TfLiteType type,
                                              size_t* bytes);
TfLiteStatus TfLiteOpaqueContextGetExternalContext(TfLiteOpaqueContext* context, void** external,
                                                   TfLiteExternalContextType type);
TfLiteStatus TfLiteOpaqueContextGetMetadata(TfLiteOpaqueContext* context, const char* name,
                                            const char** data, size_t* bytes);
TfLiteStatus TfLiteOpaqueContextAcquireSubgraphContext(TfLiteOpaqueContext* context,
                                                       int subgraph_index,
                                                       TfLiteOpaqueContext** acquired);
TfLiteStatus TfLiteOpaqueContextReleaseSubgraphContext(TfLiteOpaqueContext* context,
                                                       int subgraph_index);
void TfLiteOpaqueContextReportError(TfLiteOpaqueContext* context, const char* format, ...);
void TfLiteOpaqueContextReportErrorVa(TfLiteOpaqueContext* context, const char* format,
                                      va_list arguments);

// The subgraph behind a context.

const char* TfLiteOpaqueContextGetName(const TfLiteOpaqueContext* context);
size_t TfLiteOpaqueContextGetNumNodes(const TfLiteOpaqueContext* context);
TfLiteStatus TfLiteOpaqueContextGetInputs(const TfLiteOpaqueContext* context, const int** indices,
                                          int* count);
TfLiteStatus TfLiteOpaqueContextGetOutputs(const TfLiteOpaqueContext* context, const int** indices,
                                           int* count);
TfLiteStatus TfLiteOpaqueContextGetVariables(const TfLiteOpaqueContext* context,
                                             const int** indices, int* count);
// For a delegate that runs another subgraph itself: no delegate is offered that one, until
// delegates are removed. The primary subgraph cannot be marked.
TfLiteStatus TfLiteOpaqueContextMarkSubgraphAsDelegationSkippable(TfLiteOpaqueContext* context,
                                                                  int subgraph_index);
// Always fails, as in LiteRT for a model in a buffer: Gearbox keeps no file open. Use
// TfLiteOpaqueNodeGetCustomInitialData.
TfLiteStatus TfLiteOpaqueContextGetNodeInitDataMmapInfo(const TfLiteOpaqueContext* context,
                                                        const TfLiteOpaqueNode* node,
                                                        int* descriptor, int64_t* offset,
                                                        int64_t* bytes);

#ifdef __cplusplus
}  // extern "C"
#endif
