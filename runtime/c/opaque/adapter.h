// Makes opaque delegates look classic, so that nothing else in Gearbox has to tell the two apart.
// It needs only the C ABI of its host.

#pragma once

#include "runtime/c/opaque/types.h"

// LiteRT keeps this layout private, but delegates that carry their own copy of the opaque API read
// and write it.
struct TfLiteOperator {
  const char* custom_name = nullptr;
  int version = 0;
  void* (*init)(TfLiteOpaqueContext*, const char*, size_t) = nullptr;
  void (*free)(TfLiteOpaqueContext*, void*) = nullptr;
  TfLiteStatus (*prepare)(TfLiteOpaqueContext*, TfLiteOpaqueNode*) = nullptr;
  TfLiteStatus (*invoke)(TfLiteOpaqueContext*, TfLiteOpaqueNode*) = nullptr;
  TfLiteAsyncKernel* (*async_kernel)(TfLiteOpaqueContext*, TfLiteOpaqueNode*) = nullptr;
  int32_t builtin_code = 0;
  int node_index = -1;  // In LiteRT, a node whose kernel stands in for the functions here.
  uint64_t inplace_operator = 0;
  void* user_data = nullptr;
  void* (*init_with_data)(void*, TfLiteOpaqueContext*, const char*, size_t) = nullptr;
  void (*free_with_data)(void*, TfLiteOpaqueContext*, void*) = nullptr;
  TfLiteStatus (*prepare_with_data)(void*, TfLiteOpaqueContext*, TfLiteOpaqueNode*) = nullptr;
  TfLiteStatus (*invoke_with_data)(void*, TfLiteOpaqueContext*, TfLiteOpaqueNode*) = nullptr;
  TfLiteAsyncKernel* (*async_kernel_with_data)(void*, TfLiteOpaqueContext*,
                                               TfLiteOpaqueNode*) = nullptr;
};

static_assert(sizeof(void*) != 8 || sizeof(TfLiteOperator) == 120);

namespace gearbox::opaque {

// If `delegate` is opaque, fills in its classic members with functions that call its builder's.
// Its address, which the vendor's code and the app know it by, stays the same. Thread-safe.
void Adapt(TfLiteDelegate* delegate);

// If an op's `registration` has an operator in place of functions, gives it functions that call the
// operator's, and returns true. Its `init` is left to the host, and must call InitNodeKernel.
bool AdaptKernel(TfLiteRegistration& registration);
void* InitNodeKernel(TfLiteContext* context, const TfLiteOperator& op, const char* buffer,
                     size_t length);

// Gives `registration` an operator that describes it, unless it has one, and returns that.
TfLiteOperator* OperatorOf(TfLiteRegistration& registration);

// Replaces nodes with a kernel that comes as an operator, and takes the operator over.
TfLiteStatus ReplaceNodes(TfLiteContext* context, TfLiteOperator* kernel,
                          const TfLiteIntArray* nodes, TfLiteDelegate* delegate);

// A classic delegate has data too.
inline void* DataOf(const TfLiteDelegate& delegate) {
  const TfLiteOpaqueDelegateBuilder* builder = delegate.opaque_delegate_builder;
  return builder == nullptr ? delegate.data_ : builder->data;
}

// Between handles and the structs behind them.
inline TfLiteOpaqueContext* Handle(TfLiteContext* context) {
  return reinterpret_cast<TfLiteOpaqueContext*>(context);
}
inline TfLiteOpaqueNode* Handle(TfLiteNode* node) {
  return reinterpret_cast<TfLiteOpaqueNode*>(node);
}
inline TfLiteOpaqueTensor* Handle(TfLiteTensor* tensor) {
  return reinterpret_cast<TfLiteOpaqueTensor*>(tensor);
}
inline TfLiteContext* Behind(const TfLiteOpaqueContext* context) {
  return reinterpret_cast<TfLiteContext*>(const_cast<TfLiteOpaqueContext*>(context));
}
inline TfLiteNode* Behind(const TfLiteOpaqueNode* node) {
  return reinterpret_cast<TfLiteNode*>(const_cast<TfLiteOpaqueNode*>(node));
}
inline TfLiteTensor* Behind(const TfLiteOpaqueTensor* tensor) {
  return reinterpret_cast<TfLiteTensor*>(const_cast<TfLiteOpaqueTensor*>(tensor));
}

}  // namespace gearbox::opaque
