// The TFLite C ABI for kernels and delegates: nodes, registrations, delegates and their context.

#pragma once

#include "runtime/c/tensor.h"
#include "runtime/c/types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TfLiteContext TfLiteContext;
typedef struct TfLiteDelegate TfLiteDelegate;
typedef struct TfLiteOperator TfLiteOperator;

// The index of an omitted optional input.
#define kTfLiteOptionalTensor (-1)

// The runtime frees the four arrays and `builtin_data`.
typedef struct TfLiteNode {
  TfLiteIntArray* inputs;
  TfLiteIntArray* outputs;
  TfLiteIntArray* intermediates;
  TfLiteIntArray* temporaries;  // Tensors that are live only while this node runs.
  void* user_data;              // What the registration's `init` returned.
  void* builtin_data;           // A struct of builtin_op_data.h, or TfLiteDelegateParams.
  const void* custom_initial_data;
  int custom_initial_data_size;
  TfLiteDelegate* delegate;  // Set on a node that stands for a delegated partition.
  bool might_have_side_effect;
} TfLiteNode;

// A kernel. Any function may be null, but a node without `invoke` cannot run.
typedef struct TfLiteRegistration {
  // Called once for each node, with its custom options, or else its `builtin_data` and length 0.
  // Returns the node's `user_data`, or TfLiteKernelInitFailed().
  void* (*init)(TfLiteContext* context, const char* buffer, size_t length);
  void (*free)(TfLiteContext* context, void* user_data);
  // Called whenever input shapes may have changed. Resizes the outputs, or makes them dynamic.
  TfLiteStatus (*prepare)(TfLiteContext* context, TfLiteNode* node);
  TfLiteStatus (*invoke)(TfLiteContext* context, TfLiteNode* node);
  const char* (*profiling_string)(const TfLiteContext* context, const TfLiteNode* node);
  int32_t builtin_code;
  const char* custom_name;
  int version;
  // Older binaries pass a struct that ends here, so the rest of a delegate's is not trusted.
  TfLiteOperator* registration_external;
  struct TfLiteAsyncKernel* (*async_kernel)(TfLiteContext* context, TfLiteNode* node);
  uint64_t inplace_operator;
} TfLiteRegistration;

void* TfLiteKernelInitFailed(void);

typedef enum TfLiteDelegateFlags {
  kTfLiteDelegateFlagsNone = 0,
  // The delegate follows resizes itself, and may share a graph with dynamic tensors.
  kTfLiteDelegateFlagsAllowDynamicTensors = 1,
  // The original nodes are prepared before the delegate's kernels, so that all shapes are current.
  kTfLiteDelegateFlagsRequirePropagatedShapes = 2,
  kTfLiteDelegateFlagsPerOperatorProfiling = 4,
  kTfLiteDelegateFlagsHintFullyDelegatedToSingleDelegate = 8,
} TfLiteDelegateFlags;

// Gearbox's own flag, which LiteRT ignores: prepare the original nodes before the delegate chooses
// among them, so that it sees checked nodes, current shapes and which tensors are dynamic.
#define kGearboxDelegateFlagsChooseFromPreparedGraph (INT64_C(1) << 48)

struct TfLiteDelegate {
  void* data_;
  // Chooses nodes and replaces them. Called for each subgraph, and again whenever it is reapplied.
  TfLiteStatus (*Prepare)(TfLiteContext* context, TfLiteDelegate* delegate);
  TfLiteStatus (*CopyFromBufferHandle)(TfLiteContext* context, TfLiteDelegate* delegate,
                                       TfLiteBufferHandle buffer_handle, TfLiteTensor* tensor);
  TfLiteStatus (*CopyToBufferHandle)(TfLiteContext* context, TfLiteDelegate* delegate,
                                     TfLiteBufferHandle buffer_handle, TfLiteTensor* tensor);
  void (*FreeBufferHandle)(TfLiteContext* context, TfLiteDelegate* delegate,
                           TfLiteBufferHandle* handle);
  int64_t flags;
  // Absent from older binaries: read it only when `Prepare` is null.
  struct TfLiteOpaqueDelegateBuilder* opaque_delegate_builder;
};

// A delegate with every member zero.
TfLiteDelegate TfLiteDelegateCreate(void);

// One partition of a graph: what a delegate kernel's `init` receives.
typedef struct TfLiteDelegateParams {
  TfLiteDelegate* delegate;
  TfLiteIntArray* nodes_to_replace;  // In execution order.
  TfLiteIntArray* input_tensors;     // Read inside and not written inside, constants included.
  TfLiteIntArray* output_tensors;    // Written inside and needed outside.
} TfLiteDelegateParams;

typedef enum TfLiteExternalContextType {
  kTfLiteEigenContext = 0,
  kTfLiteGemmLowpContext = 1,
  kTfLiteEdgeTpuContext = 2,
  kTfLiteCpuBackendContext = 3,
  kTfLiteLiteRtBufferContext = 4,
  kTfLiteMaxExternalContexts = 5,
} TfLiteExternalContextType;

// The head of an object that an app or a kernel shares with all kernels of an interpreter.
typedef struct TfLiteExternalContext {
  TfLiteExternalContextType type;
  TfLiteStatus (*Refresh)(TfLiteContext* context);  // Called when the thread count changes.
} TfLiteExternalContext;

// What kernels and delegates see of one subgraph. Members marked "delegation" work only during a
// delegate's Prepare, which includes its kernels' `init`. Members marked "null" belong to other
// runtimes.
struct TfLiteContext {
  size_t tensors_size;
  // Delegation. The array lasts until the next call.
  TfLiteStatus (*GetExecutionPlan)(TfLiteContext* context, TfLiteIntArray** execution_plan);
  TfLiteTensor* tensors;
  // Null. Some delegates cast any other value to a class of LiteRT's.
  void* impl_;
  // Takes over `new_size`, even on failure.
  TfLiteStatus (*ResizeTensor)(TfLiteContext* context, TfLiteTensor* tensor,
                               TfLiteIntArray* new_size);
  void (*ReportError)(TfLiteContext* context, const char* format, ...);
  // May move `tensors`, but not for the first 16 that one call into a kernel adds.
  TfLiteStatus (*AddTensors)(TfLiteContext* context, int count, int* first_new_index);
  // Works at any time here, but only during delegation in LiteRT.
  TfLiteStatus (*GetNodeAndRegistration)(TfLiteContext* context, int node_index, TfLiteNode** node,
                                         TfLiteRegistration** registration);
  // Delegation. Makes one node of each partition of `nodes_to_replace`, which stays the caller's.
  TfLiteStatus (*ReplaceNodeSubsetsWithDelegateKernels)(TfLiteContext* context,
                                                        TfLiteRegistration registration,
                                                        const TfLiteIntArray* nodes_to_replace,
                                                        TfLiteDelegate* delegate);
  int recommended_num_threads;  // -1 if the app stated none.
  TfLiteExternalContext* (*GetExternalContext)(TfLiteContext* context,
                                               TfLiteExternalContextType type);
  void (*SetExternalContext)(TfLiteContext* context, TfLiteExternalContextType type,
                             TfLiteExternalContext* external_context);
  bool allow_fp32_relax_to_fp16;
  // Null, down to ResizeTensorExplicit.
  void* profiler;
  void* (*AllocatePersistentBuffer)(TfLiteContext* context, size_t bytes);
  TfLiteStatus (*AllocateBufferForEval)(TfLiteContext* context, size_t bytes, void** buffer);
  TfLiteStatus (*RequestScratchBufferInArena)(TfLiteContext* context, size_t bytes, int* index);
  void* (*GetScratchBuffer)(TfLiteContext* context, int index);
  TfLiteStatus (*ResizeTensorExplicit)(TfLiteContext* context, TfLiteTensor* tensor, int rank,
                                       const int* shape);
  // Delegation. The partitions that replacing the nodes would give; they last until Prepare
  // returns.
  TfLiteStatus (*PreviewDelegatePartitioning)(TfLiteContext* context,
                                              const TfLiteIntArray* nodes_to_replace,
                                              TfLiteDelegateParams** partitions, int* count);
  // Both null.
  TfLiteTensor* (*GetTensor)(const TfLiteContext* context, int index);
  struct TfLiteEvalTensor* (*GetEvalTensor)(const TfLiteContext* context, int index);
  // Fails, without a message, if the model has no such entry.
  TfLiteStatus (*GetModelMetadata)(const TfLiteContext* context, const char* name,
                                   const char** data, size_t* bytes);
  // Delegation. Opens another subgraph's context for delegation until it is released.
  TfLiteStatus (*AcquireSubgraphContext)(TfLiteContext* context, int subgraph_index,
                                         TfLiteContext** acquired);
  TfLiteStatus (*ReleaseSubgraphContext)(TfLiteContext* context, int subgraph_index);
#if defined(_WIN32)
  TfLiteIntArray* (*TfLiteIntArrayCreate)(int size);
  void (*TfLiteIntArrayFree)(TfLiteIntArray* array);
#endif
};

#ifdef __cplusplus
}  // extern "C"
#endif

// Conveniences for custom kernels.

#define TF_LITE_KERNEL_LOG(context, ...) (context)->ReportError((context), __VA_ARGS__)

#define TF_LITE_ENSURE(context, condition)                                             \
  do {                                                                                 \
    if (condition) break;                                                              \
    TF_LITE_KERNEL_LOG(context, "%s:%d: expected %s", __FILE__, __LINE__, #condition); \
    return kTfLiteError;                                                               \
  } while (0)
#define TF_LITE_ENSURE_EQ(context, a, b) TF_LITE_ENSURE(context, (a) == (b))
#define TF_LITE_ENSURE_TYPES_EQ(context, a, b) TF_LITE_ENSURE_EQ(context, a, b)

#define TF_LITE_ENSURE_STATUS(expression)                 \
  do {                                                    \
    const TfLiteStatus tflite_status = (expression);      \
    if (tflite_status != kTfLiteOk) return tflite_status; \
  } while (0)
#define TF_LITE_ENSURE_OK(context, expression) TF_LITE_ENSURE_STATUS(expression)
