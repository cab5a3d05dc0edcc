// The opaque API's delegates, operators and nodes.

#include <utility>

#include "runtime/c/opaque/adapter.h"
#include "runtime/c/opaque/api.h"
#include "runtime/c/views/int_array.h"

using gearbox::AsSpan;
using gearbox::opaque::Behind;

namespace {

int ItemAt(const TfLiteIntArray* array, int position) {
  return static_cast<size_t>(position) < AsSpan(array).size() ? array->data[position] : -1;
}

TfLiteStatus Lend(const TfLiteIntArray* array, const int** items, int* count) {
  *items = AsSpan(array).data();
  *count = static_cast<int>(AsSpan(array).size());
  return kTfLiteOk;
}

template <typename Function>
TfLiteStatus Set(Function& member, Function function) {
  member = function;
  return kTfLiteOk;
}

}  // namespace

TfLiteOpaqueDelegate* TfLiteOpaqueDelegateCreate(const TfLiteOpaqueDelegateBuilder* builder) {
  if (builder == nullptr) return nullptr;
  auto* delegate = new TfLiteDelegate{};
  delegate->opaque_delegate_builder = new TfLiteOpaqueDelegateBuilder(*builder);
  gearbox::opaque::Adapt(delegate);
  return delegate;
}

void TfLiteOpaqueDelegateDelete(TfLiteOpaqueDelegate* delegate) {
  if (delegate != nullptr) delete delegate->opaque_delegate_builder;
  delete delegate;
}

void* TfLiteOpaqueDelegateGetData(const TfLiteOpaqueDelegate* delegate) {
  return delegate == nullptr ? nullptr : gearbox::opaque::DataOf(*delegate);
}

TfLiteOperator* TfLiteOperatorCreate(TfLiteBuiltinOperator code, const char* custom_name,
                                     int version, void* user_data) {
  auto* op = new TfLiteOperator{custom_name, version};
  op->builtin_code = code;
  op->user_data = user_data;
  return op;
}

void TfLiteOperatorDelete(TfLiteOperator* op) { delete op; }

TfLiteBuiltinOperator TfLiteOperatorGetBuiltInCode(const TfLiteOperator* op) {
  return static_cast<TfLiteBuiltinOperator>(op->builtin_code);
}

const char* TfLiteOperatorGetCustomName(const TfLiteOperator* op) {
  return op == nullptr ? nullptr : op->custom_name;
}

int TfLiteOperatorGetVersion(const TfLiteOperator* op) { return op == nullptr ? -1 : op->version; }

void* TfLiteOperatorGetUserData(const TfLiteOperator* op) {
  return op == nullptr ? nullptr : op->user_data;
}

void TfLiteOperatorSetInit(TfLiteOperator* op, decltype(op->init) init) { op->init = init; }
void TfLiteOperatorSetFree(TfLiteOperator* op, decltype(op->free) free) { op->free = free; }

void TfLiteOperatorSetPrepare(TfLiteOperator* op, decltype(op->prepare) prepare) {
  op->prepare = prepare;
}

void TfLiteOperatorSetInvoke(TfLiteOperator* op, decltype(op->invoke) invoke) {
  op->invoke = invoke;
}

TfLiteStatus TfLiteOperatorSetInitWithData(TfLiteOperator* op, decltype(op->init_with_data) init) {
  return Set(op->init_with_data, init);
}

TfLiteStatus TfLiteOperatorSetFreeWithData(TfLiteOperator* op, decltype(op->free_with_data) free) {
  return Set(op->free_with_data, free);
}

TfLiteStatus TfLiteOperatorSetPrepareWithData(TfLiteOperator* op,
                                              decltype(op->prepare_with_data) prepare) {
  return Set(op->prepare_with_data, prepare);
}

TfLiteStatus TfLiteOperatorSetInvokeWithData(TfLiteOperator* op,
                                             decltype(op->invoke_with_data) invoke) {
  return Set(op->invoke_with_data, invoke);
}

void TfLiteOperatorSetAsyncKernel(TfLiteOperator* op, decltype(op->async_kernel) get) {
  op->async_kernel = get;
}

TfLiteStatus TfLiteOperatorSetAsyncKernelWithData(TfLiteOperator* op,
                                                  decltype(op->async_kernel_with_data) get) {
  return Set(op->async_kernel_with_data, get);
}

void TfLiteOperatorSetInplaceOperator(TfLiteOperator* op, uint64_t flags) {
  op->inplace_operator = flags;
}

int TfLiteOpaqueNodeNumberOfInputs(const TfLiteOpaqueNode* node) {
  return Behind(node)->inputs->size;
}

int TfLiteOpaqueNodeNumberOfOutputs(const TfLiteOpaqueNode* node) {
  return Behind(node)->outputs->size;
}

const TfLiteOpaqueTensor* TfLiteOpaqueNodeGetInput(const TfLiteOpaqueContext* context,
                                                   const TfLiteOpaqueNode* node, int position) {
  return TfLiteOpaqueContextGetOpaqueTensor(context, ItemAt(Behind(node)->inputs, position));
}

TfLiteOpaqueTensor* TfLiteOpaqueNodeGetOutput(TfLiteOpaqueContext* context,
                                              const TfLiteOpaqueNode* node, int position) {
  return TfLiteOpaqueContextGetOpaqueTensor(context, ItemAt(Behind(node)->outputs, position));
}

int TfLiteOpaqueNodeGetInputTensorIndex(const TfLiteOpaqueNode* node, int position) {
  return ItemAt(Behind(node)->inputs, position);
}

int TfLiteOpaqueNodeGetOutputTensorIndex(const TfLiteOpaqueNode* node, int position) {
  return ItemAt(Behind(node)->outputs, position);
}

TfLiteStatus TfLiteOpaqueNodeInputs(const TfLiteOpaqueNode* node, const int** indices, int* count) {
  return Lend(Behind(node)->inputs, indices, count);
}

TfLiteStatus TfLiteOpaqueNodeOutputs(const TfLiteOpaqueNode* node, const int** indices,
                                     int* count) {
  return Lend(Behind(node)->outputs, indices, count);
}

TfLiteStatus TfLiteOpaqueNodeTemporaries(const TfLiteOpaqueNode* node, const int** indices,
                                         int* count) {
  return Lend(Behind(node)->temporaries, indices, count);
}

TfLiteStatus TfLiteOpaqueNodeSetTemporaries(TfLiteOpaqueNode* node, const int* indices, int count) {
  if (count < 0) return kTfLiteError;
  // Copied first, since `indices` may point into the old array.
  gearbox::IntArrayPtr copy = gearbox::MakeIntArray(absl::MakeConstSpan(indices, count));
  TfLiteIntArrayFree(std::exchange(Behind(node)->temporaries, copy.release()));
  return kTfLiteOk;
}

void* TfLiteOpaqueNodeGetUserData(const TfLiteOpaqueNode* node) { return Behind(node)->user_data; }

void* TfLiteOpaqueNodeGetBuiltinData(const TfLiteOpaqueNode* node) {
  return Behind(node)->builtin_data;
}

TfLiteStatus TfLiteOpaqueNodeGetCustomInitialData(const TfLiteOpaqueNode* node, const void** data,
                                                  int* bytes) {
  *data = Behind(node)->custom_initial_data;
  *bytes = Behind(node)->custom_initial_data_size;
  return kTfLiteOk;
}
