#include "runtime/c/opaque/adapter.h"

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/fork_safety.h"
#include "runtime/c/builtin_ops.h"

namespace gearbox::opaque {
namespace {

ForkSafeMutex shared_state_mutex;

// One for each kind of op that a delegate has asked about. They are never freed, since delegates
// keep pointers to them.
struct Description {
  Description* next;
  std::string custom_name;
  TfLiteOperator op;
};
Description* descriptions = nullptr;

// The kernel of one partition or of one node.
struct Kernel {
  std::shared_ptr<const TfLiteOperator> op;
  TfLiteOpaqueDelegateParams params = {};  // Only a partition's has a delegate.
  void* user_data = nullptr;
};

// The host's functions and its kernels' `init` have no argument that could carry these.
thread_local const TfLiteContext* unpatched_context = nullptr;
thread_local const std::shared_ptr<const TfLiteOperator>* operator_being_placed = nullptr;

void* InitKernel(TfLiteContext* context, std::unique_ptr<Kernel> kernel, const char* buffer,
                 size_t length) {
  const TfLiteOperator& op = *kernel->op;
  if (op.init_with_data != nullptr) {
    kernel->user_data = op.init_with_data(op.user_data, Handle(context), buffer, length);
  } else if (op.init != nullptr) {
    kernel->user_data = op.init(Handle(context), buffer, length);
  }
  return kernel->user_data == TfLiteKernelInitFailed() ? kernel->user_data : kernel.release();
}

void* InitPartitionKernel(TfLiteContext* context, const char* buffer, size_t /*length*/) {
  const auto& partition = *reinterpret_cast<const TfLiteDelegateParams*>(buffer);
  auto kernel = std::make_unique<Kernel>();
  kernel->op = *operator_being_placed;
  kernel->params = {partition.delegate, DataOf(*partition.delegate), partition.nodes_to_replace,
                    partition.input_tensors, partition.output_tensors};
  const char* params = reinterpret_cast<const char*>(&kernel->params);
  return InitKernel(context, std::move(kernel), params, 0);
}

void FreeKernel(TfLiteContext* context, void* data) {
  const std::unique_ptr<Kernel> kernel(static_cast<Kernel*>(data));
  const TfLiteOperator& op = *kernel->op;
  if (kernel->user_data == nullptr) return;
  if (op.free_with_data != nullptr) {
    op.free_with_data(op.user_data, Handle(context), kernel->user_data);
  } else if (op.free != nullptr) {
    op.free(Handle(context), kernel->user_data);
  }
}

// For the length of the call, the node holds what the vendor's code expects to find there.
TfLiteStatus CallKernel(TfLiteContext* context, TfLiteNode* node, bool invoke) {
  auto* kernel = static_cast<Kernel*>(node->user_data);
  const TfLiteOperator& op = *kernel->op;
  const auto with_data = invoke ? op.invoke_with_data : op.prepare_with_data;
  const auto plain = invoke ? op.invoke : op.prepare;
  if (with_data == nullptr && plain == nullptr) {
    if (invoke) context->ReportError(context, "its operator has no function to invoke");
    return invoke ? kTfLiteError : kTfLiteOk;
  }
  node->user_data = kernel->user_data;
  void* const builtin_data = node->builtin_data;
  if (kernel->params.delegate != nullptr) node->builtin_data = &kernel->params;
  const TfLiteStatus status = with_data != nullptr
                                  ? with_data(op.user_data, Handle(context), Handle(node))
                                  : plain(Handle(context), Handle(node));
  node->builtin_data = builtin_data;
  node->user_data = kernel;
  return status;
}

void SetKernelFunctions(TfLiteRegistration& classic) {
  classic.free = FreeKernel;
  classic.prepare = [](TfLiteContext* host, TfLiteNode* node) {
    return CallKernel(host, node, /*invoke=*/false);
  };
  classic.invoke = [](TfLiteContext* host, TfLiteNode* node) {
    return CallKernel(host, node, /*invoke=*/true);
  };
}

// A delegate's own copy of the opaque API looks for LiteRT's C++ classes behind a registration that
// has no operator.
TfLiteStatus GetNodeWithOperator(TfLiteContext* context, int index, TfLiteNode** node,
                                 TfLiteRegistration** registration) {
  TF_LITE_ENSURE_STATUS(
      unpatched_context->GetNodeAndRegistration(context, index, node, registration));
  OperatorOf(**registration);
  return kTfLiteOk;
}

TfLiteStatus ReplaceWithEitherKind(TfLiteContext* context, TfLiteRegistration kernel,
                                   const TfLiteIntArray* nodes, TfLiteDelegate* delegate) {
  if (kernel.registration_external != nullptr) {
    return ReplaceNodes(context, kernel.registration_external, nodes, delegate);
  }
  return unpatched_context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, nodes, delegate);
}

TfLiteStatus Prepare(TfLiteContext* context, TfLiteDelegate* delegate) {
  const TfLiteContext before = *context;
  const TfLiteContext* const outer = unpatched_context;
  // One opaque delegate may apply another.
  if (before.GetNodeAndRegistration != GetNodeWithOperator) {
    unpatched_context = &before;
    context->GetNodeAndRegistration = GetNodeWithOperator;
    context->ReplaceNodeSubsetsWithDelegateKernels = ReplaceWithEitherKind;
  }
  const TfLiteStatus status =
      delegate->opaque_delegate_builder->Prepare(Handle(context), delegate, DataOf(*delegate));
  context->GetNodeAndRegistration = before.GetNodeAndRegistration;
  context->ReplaceNodeSubsetsWithDelegateKernels = before.ReplaceNodeSubsetsWithDelegateKernels;
  unpatched_context = outer;
  return status;
}

template <auto kCopy>
TfLiteStatus CopyTensor(TfLiteContext* context, TfLiteDelegate* delegate, TfLiteBufferHandle handle,
                        TfLiteTensor* tensor) {
  return (delegate->opaque_delegate_builder->*kCopy)(Handle(context), delegate, DataOf(*delegate),
                                                     handle, Handle(tensor));
}

void FreeBufferHandle(TfLiteContext* context, TfLiteDelegate* delegate,
                      TfLiteBufferHandle* handle) {
  delegate->opaque_delegate_builder->FreeBufferHandle(Handle(context), delegate, DataOf(*delegate),
                                                      handle);
}

}  // namespace

void Adapt(TfLiteDelegate* delegate) {
  using Builder = TfLiteOpaqueDelegateBuilder;
  const std::lock_guard lock(shared_state_mutex);
  // An old delegate's struct ends before the builder, so that is read last.
  if (delegate == nullptr || delegate->Prepare != nullptr ||
      delegate->CopyFromBufferHandle != nullptr || delegate->FreeBufferHandle != nullptr) {
    return;
  }
  const Builder* builder = delegate->opaque_delegate_builder;
  if (builder == nullptr || builder->Prepare == nullptr) return;
  delegate->Prepare = Prepare;
  delegate->flags = builder->flags;
  if (builder->CopyFromBufferHandle != nullptr) {
    delegate->CopyFromBufferHandle = CopyTensor<&Builder::CopyFromBufferHandle>;
  }
  if (builder->CopyToBufferHandle != nullptr) {
    delegate->CopyToBufferHandle = CopyTensor<&Builder::CopyToBufferHandle>;
  }
  if (builder->FreeBufferHandle != nullptr) delegate->FreeBufferHandle = FreeBufferHandle;
}

bool AdaptKernel(TfLiteRegistration& registration) {
  // Where there are functions, the operator may be uninitialised memory.
  if (registration.init != nullptr || registration.prepare != nullptr ||
      registration.invoke != nullptr || registration.registration_external == nullptr) {
    return false;
  }
  SetKernelFunctions(registration);
  return true;
}

void* InitNodeKernel(TfLiteContext* context, const TfLiteOperator& op, const char* buffer,
                     size_t length) {
  auto kernel = std::make_unique<Kernel>();
  kernel->op = std::make_shared<const TfLiteOperator>(op);
  return InitKernel(context, std::move(kernel), buffer, length);
}

TfLiteOperator* OperatorOf(TfLiteRegistration& registration) {
  if (registration.registration_external != nullptr) return registration.registration_external;
  const char* name = registration.custom_name == nullptr ? "" : registration.custom_name;
  const std::lock_guard lock(shared_state_mutex);
  Description* found = descriptions;
  while (found != nullptr &&
         (found->op.builtin_code != registration.builtin_code ||
          found->op.version != registration.version || found->custom_name != name)) {
    found = found->next;
  }
  if (found == nullptr) {
    found = descriptions = new Description{descriptions, name, {}};
    found->op.builtin_code = registration.builtin_code;
    found->op.version = registration.version;
    if (registration.custom_name != nullptr) found->op.custom_name = found->custom_name.c_str();
  }
  return registration.registration_external = &found->op;
}

TfLiteStatus ReplaceNodes(TfLiteContext* context, TfLiteOperator* kernel,
                          const TfLiteIntArray* nodes, TfLiteDelegate* delegate) {
  if (kernel == nullptr) {
    context->ReportError(context, "nodes cannot be given to a null operator");
    return kTfLiteError;
  }
  // The partitions share it.
  const std::shared_ptr<const TfLiteOperator> owned(kernel);
  TfLiteRegistration classic = {InitPartitionKernel};
  SetKernelFunctions(classic);
  classic.builtin_code = kTfLiteBuiltinDelegate;
  classic.custom_name = kernel->custom_name;
  classic.version = kernel->version;
  const auto* const outer = std::exchange(operator_being_placed, &owned);
  const TfLiteStatus status =
      context->ReplaceNodeSubsetsWithDelegateKernels(context, classic, nodes, delegate);
  operator_being_placed = outer;
  return status;
}

}  // namespace gearbox::opaque
