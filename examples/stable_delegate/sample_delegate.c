// A stable delegate to start from. It takes float32 ADD, SUB and MUL on operands of one shape, and
// computes them with plain loops where a real one would call its driver.

#include <stdlib.h>

#include "runtime/c/builtin_op_data.h"
#include "runtime/c/opaque/api.h"
#include "runtime/c/opaque/stable_delegate.h"

// One node, with tensors by index, since pointers to them may change.
typedef struct {
  TfLiteBuiltinOperator code;
  int left, right, result;
  float* inner_result;  // The host gives no memory to a tensor that only this partition uses.
} Step;

// One partition of the graph.
typedef struct {
  int count;
  Step steps[];
} Kernel;

static bool HasActivation(TfLiteBuiltinOperator code, const void* options) {
  switch (code) {
    case kTfLiteBuiltinAdd:
      return ((const TfLiteAddParams*)options)->activation != kTfLiteActNone;
    case kTfLiteBuiltinSub:
      return ((const TfLiteSubParams*)options)->activation != kTfLiteActNone;
    default:
      return ((const TfLiteMulParams*)options)->activation != kTfLiteActNone;
  }
}

static bool AreAlikeFloats(const TfLiteOpaqueTensor* a, const TfLiteOpaqueTensor* b) {
  if (TfLiteOpaqueTensorType(a) != kTfLiteFloat32 || TfLiteOpaqueTensorType(b) != kTfLiteFloat32 ||
      TfLiteOpaqueTensorNumDims(a) != TfLiteOpaqueTensorNumDims(b)) {
    return false;
  }
  for (int axis = 0; axis < TfLiteOpaqueTensorNumDims(a); ++axis) {
    if (TfLiteOpaqueTensorDim(a, axis) != TfLiteOpaqueTensorDim(b, axis)) return false;
  }
  return true;
}

static bool CanTake(TfLiteOpaqueContext* context, int node_index) {
  TfLiteOpaqueNode* node = NULL;
  TfLiteOperator* op = NULL;
  if (TfLiteOpaqueContextGetNodeAndRegistration(context, node_index, &node, &op) != kTfLiteOk) {
    return false;
  }
  const TfLiteBuiltinOperator code = TfLiteOperatorGetBuiltInCode(op);
  const void* options = TfLiteOpaqueNodeGetBuiltinData(node);
  return (code == kTfLiteBuiltinAdd || code == kTfLiteBuiltinSub || code == kTfLiteBuiltinMul) &&
         options != NULL && !HasActivation(code, options) &&
         AreAlikeFloats(TfLiteOpaqueNodeGetInput(context, node, 0),
                        TfLiteOpaqueNodeGetInput(context, node, 1));
}

// Nodes can be read only now, so keep what is needed of them.
static void* InitKernel(TfLiteOpaqueContext* context, const char* buffer, size_t length) {
  (void)length;
  const TfLiteIntArray* nodes = ((const TfLiteOpaqueDelegateParams*)buffer)->nodes_to_replace;
  Kernel* kernel = calloc(1, sizeof(Kernel) + nodes->size * sizeof(Step));
  if (kernel == NULL) return TfLiteKernelInitFailed();
  for (; kernel->count < nodes->size; ++kernel->count) {
    TfLiteOpaqueNode* node = NULL;
    TfLiteOperator* op = NULL;
    TfLiteOpaqueContextGetNodeAndRegistration(context, nodes->data[kernel->count], &node, &op);
    kernel->steps[kernel->count] =
        (Step){TfLiteOperatorGetBuiltInCode(op), TfLiteOpaqueNodeGetInputTensorIndex(node, 0),
               TfLiteOpaqueNodeGetInputTensorIndex(node, 1),
               TfLiteOpaqueNodeGetOutputTensorIndex(node, 0), NULL};
  }
  return kernel;
}

static void FreeKernel(TfLiteOpaqueContext* context, void* data) {
  (void)context;
  Kernel* kernel = data;
  for (int index = 0; index < kernel->count; ++index) free(kernel->steps[index].inner_result);
  free(kernel);
}

static bool IsOutputOf(const TfLiteOpaqueNode* node, int tensor_index) {
  for (int position = 0; position < TfLiteOpaqueNodeNumberOfOutputs(node); ++position) {
    if (TfLiteOpaqueNodeGetOutputTensorIndex(node, position) == tensor_index) return true;
  }
  return false;
}

static size_t BytesOf(TfLiteOpaqueContext* context, int tensor_index) {
  return TfLiteOpaqueTensorByteSize(TfLiteOpaqueContextGetOpaqueTensor(context, tensor_index));
}

// The delegate sets no flags, so the host has worked out every shape, and applies the delegate
// afresh after a resize.
static TfLiteStatus PrepareKernel(TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
  Kernel* kernel = TfLiteOpaqueNodeGetUserData(node);
  for (Step* step = kernel->steps; step < kernel->steps + kernel->count; ++step) {
    if (step->inner_result != NULL || IsOutputOf(node, step->result)) continue;
    step->inner_result = malloc(BytesOf(context, step->result) + 1);
    if (step->inner_result == NULL) {
      TfLiteOpaqueContextReportError(context, "no memory for tensor %d", step->result);
      return kTfLiteError;
    }
  }
  return kTfLiteOk;
}

static float* DataOf(TfLiteOpaqueContext* context, const Kernel* kernel, int tensor_index) {
  for (const Step* step = kernel->steps; step < kernel->steps + kernel->count; ++step) {
    if (step->result == tensor_index && step->inner_result != NULL) return step->inner_result;
  }
  return TfLiteOpaqueTensorData(TfLiteOpaqueContextGetOpaqueTensor(context, tensor_index));
}

static float Compute(TfLiteBuiltinOperator code, float left, float right) {
  if (code == kTfLiteBuiltinAdd) return left + right;
  return code == kTfLiteBuiltinSub ? left - right : left * right;
}

static TfLiteStatus InvokeKernel(TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
  const Kernel* kernel = TfLiteOpaqueNodeGetUserData(node);
  for (const Step* step = kernel->steps; step < kernel->steps + kernel->count; ++step) {
    const float* left = DataOf(context, kernel, step->left);
    const float* right = DataOf(context, kernel, step->right);
    float* result = DataOf(context, kernel, step->result);
    const size_t count = BytesOf(context, step->result) / sizeof(float);
    for (size_t at = 0; at < count; ++at) result[at] = Compute(step->code, left[at], right[at]);
  }
  return kTfLiteOk;
}

// Called for each subgraph: chooses nodes, and hands the host a kernel for them.
static TfLiteStatus ChooseNodes(TfLiteOpaqueContext* context, TfLiteOpaqueDelegate* delegate,
                                void* data) {
  (void)data;
  TfLiteIntArray* plan = NULL;
  TF_LITE_ENSURE_STATUS(TfLiteOpaqueContextGetExecutionPlan(context, &plan));
  TfLiteIntArray* chosen = TfLiteIntArrayCreate(plan->size);
  if (chosen == NULL) return kTfLiteError;
  chosen->size = 0;
  for (int position = 0; position < plan->size; ++position) {
    if (CanTake(context, plan->data[position])) chosen->data[chosen->size++] = plan->data[position];
  }
  TfLiteOperator* kernel = TfLiteOperatorCreate(kTfLiteBuiltinDelegate, "Sample", 1, NULL);
  TfLiteOperatorSetInit(kernel, InitKernel);
  TfLiteOperatorSetFree(kernel, FreeKernel);
  TfLiteOperatorSetPrepare(kernel, PrepareKernel);
  TfLiteOperatorSetInvoke(kernel, InvokeKernel);
  const TfLiteStatus status =
      TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(context, kernel, chosen, delegate);
  TfLiteIntArrayFree(chosen);
  return status;
}

// From C++, `settings` can be read as a tflite::TFLiteSettings of schema/configuration_generated.h.
static TfLiteOpaqueDelegate* Create(const void* settings) {
  (void)settings;
  const TfLiteOpaqueDelegateBuilder builder = {.Prepare = ChooseNodes};
  return TfLiteOpaqueDelegateCreate(&builder);
}

static int LastError(TfLiteOpaqueDelegate* delegate) {
  (void)delegate;
  return 0;
}

static const TfLiteOpaqueDelegatePlugin kPlugin = {Create, TfLiteOpaqueDelegateDelete, LastError};

// NOLINTNEXTLINE(readability-identifier-naming): loaders look for this name.
const TfLiteStableDelegate TFL_TheStableDelegate = {TFL_STABLE_DELEGATE_ABI_VERSION, "sample",
                                                    "1.0.0", &kPlugin};
