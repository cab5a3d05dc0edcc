#include "runtime/core/subgraph_context.h"

#include <cstdarg>
#include <utility>

#include "base/status_macros.h"
#include "runtime/core/program.h"
#include "runtime/core/subgraph.h"
#include "runtime/error_reporter.h"

namespace gearbox::core {
namespace {

Subgraph& SubgraphOf(const TfLiteContext* context) {
  return SubgraphContext::From(context).subgraph();
}

TfLiteStatus Answer(TfLiteContext* context, const absl::Status& status) {
  if (status.ok()) return kTfLiteOk;
  context->ReportError(context, "%s", std::string(status.message()).c_str());
  return kTfLiteError;
}

// NOLINTNEXTLINE(cert-dcl50-cpp): the ABI makes it variadic.
void ReportError(TfLiteContext* context, const char* format, ...) {
  ErrorCollector formatter;
  va_list arguments;
  va_start(arguments, format);
  formatter.Report(format, arguments);
  va_end(arguments);
  SubgraphContext::From(context).AddMessage(formatter.Take());
}

TfLiteStatus ResizeTensor(TfLiteContext* context, TfLiteTensor* tensor, TfLiteIntArray* dims) {
  // Taking over the array that the tensor already has would free it under the tensor.
  IntArrayPtr owned(tensor != nullptr && dims == tensor->dims ? TfLiteIntArrayCopy(dims) : dims);
  return Answer(context, SubgraphOf(context).executor().ResizeForKernel(tensor, std::move(owned)));
}

TfLiteStatus AddTensors(TfLiteContext* context, int count, int* first_new_index) {
  TensorTable& tensors = SubgraphOf(context).tensors();
  if (first_new_index != nullptr) *first_new_index = tensors.size();
  return Answer(context, tensors.Add(count));
}

TfLiteExternalContext* GetExternalContext(TfLiteContext* context, TfLiteExternalContextType type) {
  const auto& all = SubgraphOf(context).program().external_contexts;
  return static_cast<size_t>(type) < all.size() ? all[type] : nullptr;
}

void SetExternalContext(TfLiteContext* context, TfLiteExternalContextType type,
                        TfLiteExternalContext* external) {
  auto& all = SubgraphOf(context).program().external_contexts;
  if (static_cast<size_t>(type) < all.size()) all[type] = external;
}

TfLiteStatus GetModelMetadata(const TfLiteContext* context, const char* name, const char** data,
                              size_t* bytes) {
  const auto& metadata = SubgraphOf(context).program().metadata;
  const auto entry = name == nullptr ? metadata.end() : metadata.find(name);
  if (entry == metadata.end() || data == nullptr || bytes == nullptr) return kTfLiteError;
  *data = entry->second.data();
  *bytes = entry->second.size();
  return kTfLiteOk;
}

DelegateSession* SessionOf(TfLiteContext* context, const char* function) {
  DelegateSession* session = SubgraphOf(context).delegation().session();
  if (session == nullptr) {
    Answer(context, Invalid(function, " may be called only during a delegate's Prepare"));
  }
  return session;
}

TfLiteStatus GetExecutionPlan(TfLiteContext* context, TfLiteIntArray** plan) {
  DelegateSession* session = SessionOf(context, "GetExecutionPlan");
  if (session == nullptr) return kTfLiteError;
  *plan = session->CopyOfPlan();
  return kTfLiteOk;
}

TfLiteStatus GetNodeAndRegistration(TfLiteContext* context, int index, TfLiteNode** node,
                                    TfLiteRegistration** registration) {
  // Harmless at any time, and it lets a kernel read its nodes again after a resize.
  auto& nodes = SubgraphOf(context).graph().nodes;
  if (index < 0 || index >= static_cast<int>(nodes.size())) {
    return Answer(context, Invalid("node index ", index, " is out of range"));
  }
  *node = &nodes[index].first;
  *registration = &nodes[index].second;
  return kTfLiteOk;
}

TfLiteStatus ReplaceNodeSubsets(TfLiteContext* context, TfLiteRegistration registration,
                                const TfLiteIntArray* nodes, TfLiteDelegate* delegate) {
  DelegateSession* session = SessionOf(context, "ReplaceNodeSubsetsWithDelegateKernels");
  if (session == nullptr) return kTfLiteError;
  return Answer(context, session->Replace(AsSpan(nodes), registration, delegate));
}

TfLiteStatus PreviewPartitioning(TfLiteContext* context, const TfLiteIntArray* nodes,
                                 TfLiteDelegateParams** partitions, int* count) {
  DelegateSession* session = SessionOf(context, "PreviewDelegatePartitioning");
  if (session == nullptr) return kTfLiteError;
  return Answer(context, session->Preview(AsSpan(nodes), partitions, count));
}

TfLiteStatus AcquireSubgraphContext(TfLiteContext* context, int index, TfLiteContext** acquired) {
  DelegateSession* session = SessionOf(context, "AcquireSubgraphContext");
  if (session == nullptr) return kTfLiteError;
  return Answer(context, session->Acquire(index, acquired));
}

TfLiteStatus ReleaseSubgraphContext(TfLiteContext* context, int index) {
  DelegateSession* session = SessionOf(context, "ReleaseSubgraphContext");
  if (session == nullptr) return kTfLiteError;
  session->Release(index);
  return kTfLiteOk;
}

}  // namespace

SubgraphContext::SubgraphContext(Subgraph& subgraph) : anchor_{{}, this}, subgraph_(subgraph) {
  TfLiteContext& context = anchor_.context;
  context.recommended_num_threads = -1;
  context.ReportError = ReportError;
  context.ResizeTensor = ResizeTensor;
  context.AddTensors = AddTensors;
  context.GetExternalContext = GetExternalContext;
  context.SetExternalContext = SetExternalContext;
  context.GetModelMetadata = GetModelMetadata;
  context.GetExecutionPlan = GetExecutionPlan;
  context.GetNodeAndRegistration = GetNodeAndRegistration;
  context.ReplaceNodeSubsetsWithDelegateKernels = ReplaceNodeSubsets;
  context.PreviewDelegatePartitioning = PreviewPartitioning;
  context.AcquireSubgraphContext = AcquireSubgraphContext;
  context.ReleaseSubgraphContext = ReleaseSubgraphContext;
#if defined(_WIN32)
  context.TfLiteIntArrayCreate = TfLiteIntArrayCreate;
  context.TfLiteIntArrayFree = TfLiteIntArrayFree;
#endif
}

SubgraphContext& SubgraphContext::From(const TfLiteContext* context) {
  return *reinterpret_cast<const Anchor*>(context)->owner;
}

absl::Status SubgraphContext::Call(absl::FunctionRef<TfLiteStatus()> foreign_code) {
  std::string messages;
  std::string* const outer = std::exchange(messages_, &messages);
  const TfLiteStatus result = foreign_code();
  messages_ = outer;
  if (result == kTfLiteOk) {
    if (!messages.empty()) AddMessage(messages);
    return absl::OkStatus();
  }
  if (result == kTfLiteCancelled) return absl::CancelledError("the run was cancelled");
  return absl::InternalError(messages.empty() ? "it failed without saying why" : messages);
}

void SubgraphContext::AddMessage(const std::string& message) {
  if (messages_ == nullptr) {
    subgraph_.program().reporter().Report("%s", message.c_str());
  } else {
    absl::StrAppend(messages_, messages_->empty() ? "" : "; ", message);
  }
}

}  // namespace gearbox::core
