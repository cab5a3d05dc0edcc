// The opaque API's contexts. Some of these need more of a subgraph than the C ABI shows.

#include <vector>

#include "runtime/c/opaque/adapter.h"
#include "runtime/c/opaque/api.h"
#include "runtime/c/views/element_type.h"
#include "runtime/core/program.h"
#include "runtime/error_reporter.h"

using gearbox::core::Subgraph;
using gearbox::opaque::Behind;
using gearbox::opaque::Handle;

namespace {

Subgraph& SubgraphOf(const TfLiteOpaqueContext* context) { return Subgraph::Of(Behind(context)); }

TfLiteStatus Lend(const std::vector<int>& list, const int** items, int* count) {
  *items = list.data();
  *count = static_cast<int>(list.size());
  return kTfLiteOk;
}

}  // namespace

TfLiteStatus TfLiteOpaqueContextGetExecutionPlan(TfLiteOpaqueContext* context,
                                                 TfLiteIntArray** plan) {
  return Behind(context)->GetExecutionPlan(Behind(context), plan);
}

TfLiteStatus TfLiteOpaqueContextGetNodeAndRegistration(TfLiteOpaqueContext* context, int node_index,
                                                       TfLiteOpaqueNode** node,
                                                       TfLiteOperator** op) {
  TfLiteNode* found = nullptr;
  TfLiteRegistration* registration = nullptr;
  TF_LITE_ENSURE_STATUS(
      Behind(context)->GetNodeAndRegistration(Behind(context), node_index, &found, &registration));
  *node = Handle(found);
  *op = gearbox::opaque::OperatorOf(*registration);
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(
    TfLiteOpaqueContext* context, TfLiteOperator* kernel, const TfLiteIntArray* nodes,
    TfLiteOpaqueDelegate* delegate) {
  return gearbox::opaque::ReplaceNodes(Behind(context), kernel, nodes, delegate);
}

TfLiteOpaqueTensor* TfLiteOpaqueContextGetOpaqueTensor(const TfLiteOpaqueContext* context,
                                                       int tensor_index) {
  if (static_cast<size_t>(tensor_index) >= Behind(context)->tensors_size) return nullptr;
  return Handle(&Behind(context)->tensors[tensor_index]);
}

size_t TfLiteOpaqueContextGetNumTensors(const TfLiteOpaqueContext* context) {
  return Behind(context)->tensors_size;
}

TfLiteStatus TfLiteOpaqueContextResizeTensor(TfLiteOpaqueContext* context,
                                             TfLiteOpaqueTensor* tensor, TfLiteIntArray* shape) {
  return Behind(context)->ResizeTensor(Behind(context), Behind(tensor), shape);
}

TfLiteStatus TfLiteOpaqueContextGetSizeOfType(TfLiteOpaqueContext* context, TfLiteType type,
                                              size_t* bytes) {
  if (gearbox::BitsPerElement(type) == 0 || type == kTfLiteResource) {
    TfLiteOpaqueContextReportError(context, "%s has no fixed size", TfLiteTypeGetName(type));
    return kTfLiteError;
  }
  *bytes = gearbox::BytesFor(type, 1);
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueContextGetExternalContext(TfLiteOpaqueContext* context, void** external,
                                                   TfLiteExternalContextType type) {
  *external = Behind(context)->GetExternalContext(Behind(context), type);
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueContextGetMetadata(TfLiteOpaqueContext* context, const char* name,
                                            const char** data, size_t* bytes) {
  return Behind(context)->GetModelMetadata(Behind(context), name, data, bytes);
}

TfLiteStatus TfLiteOpaqueContextAcquireSubgraphContext(TfLiteOpaqueContext* context,
                                                       int subgraph_index,
                                                       TfLiteOpaqueContext** acquired) {
  TfLiteContext* other = nullptr;
  TF_LITE_ENSURE_STATUS(
      Behind(context)->AcquireSubgraphContext(Behind(context), subgraph_index, &other));
  *acquired = Handle(other);
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueContextReleaseSubgraphContext(TfLiteOpaqueContext* context,
                                                       int subgraph_index) {
  return Behind(context)->ReleaseSubgraphContext(Behind(context), subgraph_index);
}

// NOLINTNEXTLINE(cert-dcl50-cpp): the ABI makes it variadic.
void TfLiteOpaqueContextReportErrorVa(TfLiteOpaqueContext* context, const char* format,
                                      va_list arguments) {
  gearbox::ErrorCollector formatter;
  formatter.Report(format, arguments);
  Behind(context)->ReportError(Behind(context), "%s", formatter.Take().c_str());
}

const char* TfLiteOpaqueContextGetName(const TfLiteOpaqueContext* context) {
  return SubgraphOf(context).name().c_str();
}

size_t TfLiteOpaqueContextGetNumNodes(const TfLiteOpaqueContext* context) {
  return SubgraphOf(context).graph().nodes.size();
}

TfLiteStatus TfLiteOpaqueContextGetInputs(const TfLiteOpaqueContext* context, const int** indices,
                                          int* count) {
  return Lend(SubgraphOf(context).graph().inputs, indices, count);
}

TfLiteStatus TfLiteOpaqueContextGetOutputs(const TfLiteOpaqueContext* context, const int** indices,
                                           int* count) {
  return Lend(SubgraphOf(context).graph().outputs, indices, count);
}

TfLiteStatus TfLiteOpaqueContextGetVariables(const TfLiteOpaqueContext* context,
                                             const int** indices, int* count) {
  return Lend(SubgraphOf(context).graph().variables, indices, count);
}

TfLiteStatus TfLiteOpaqueContextMarkSubgraphAsDelegationSkippable(TfLiteOpaqueContext* context,
                                                                  int subgraph_index) {
  Subgraph* other = SubgraphOf(context).program().subgraph(subgraph_index);
  if (other == nullptr || subgraph_index == 0) {
    TfLiteOpaqueContextReportError(context, "subgraph %d cannot be skipped", subgraph_index);
    return kTfLiteError;
  }
  other->delegation().set_skipped(true);
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueContextGetNodeInitDataMmapInfo(const TfLiteOpaqueContext* /*context*/,
                                                        const TfLiteOpaqueNode* /*node*/,
                                                        int* descriptor, int64_t* offset,
                                                        int64_t* bytes) {
  *descriptor = -1;
  *offset = *bytes = -1;
  return kTfLiteError;
}
