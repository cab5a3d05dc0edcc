#include "runtime/core/graph.h"

#include "base/status_macros.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/views/op_name.h"

namespace gearbox::core {
namespace {

// A variable counts as written once it is read. Before that a node may set it, as converters do for
// the initial state of a recurrent op whose batch size is open.
absl::Status CheckNode(const TfLiteNode& node, const TensorTable& tensors,
                       std::vector<bool>& written) {
  for (const int input : AsSpan(node.inputs)) {
    if (input == kTfLiteOptionalTensor) continue;
    if (tensors[input].is_variable) written[input] = true;
    if (written[input]) continue;
    return Invalid("it reads ", tensors.Describe(input),
                   ", which is not an input, a constant or the output of an earlier node");
  }
  for (const int output : AsSpan(node.outputs)) {
    if (written[output]) {
      return Invalid("it writes ", tensors.Describe(output),
                     ", which is already an input, a constant, a variable or another output");
    }
    written[output] = true;
  }
  return absl::OkStatus();
}

}  // namespace

std::string Graph::DescribeNode(int index) const {
  return absl::StrCat("node ", index, " (", OpName(nodes[index].second), ")");
}

absl::Status CheckDataflow(const Graph& graph) {
  const TensorTable& tensors = graph.tensors;
  std::vector<bool> written(tensors.size());
  for (int index = 0; index < tensors.size(); ++index) {
    written[index] = tensors[index].allocation_type == kTfLiteMmapRo;
  }
  for (const int input : graph.inputs) {
    if (tensors[input].allocation_type == kTfLiteMmapRo) {
      return Invalid(tensors.Describe(input), " is both an input and a constant");
    }
    written[input] = true;
  }
  for (const int index : graph.plan) {
    const absl::Status status = CheckNode(graph.nodes[index].first, tensors, written);
    if (!status.ok()) return At(graph.DescribeNode(index), status);
  }
  for (const int output : graph.outputs) {
    if (!written[output] && !tensors[output].is_variable) {
      return Invalid(tensors.Describe(output), " is an output, but nothing writes it");
    }
  }
  return absl::OkStatus();
}

std::vector<int> CalledSubgraphs(const Node& node) {
  const void* options = node.first.builtin_data;
  if (options == nullptr) return {};
  switch (node.second.builtin_code) {
    case kTfLiteBuiltinIf: {
      const auto* branches = static_cast<const TfLiteIfParams*>(options);
      return {branches->then_subgraph_index, branches->else_subgraph_index};
    }
    case kTfLiteBuiltinWhile: {
      const auto* loop = static_cast<const TfLiteWhileParams*>(options);
      return {loop->cond_subgraph_index, loop->body_subgraph_index};
    }
    case kTfLiteBuiltinCallOnce:
      return {static_cast<const TfLiteCallOnceParams*>(options)->init_subgraph_index};
    case kTfLiteBuiltinStablehloComposite:
      return {static_cast<const TfLiteStablehloCompositeParams*>(options)->subgraph_index};
    case kTfLiteBuiltinStablehloReduceWindow:
      return {static_cast<const TfLiteStablehloReduceWindowParams*>(options)->body_subgraph_index};
    case kTfLiteBuiltinStablehloScatter:
      return {static_cast<const TfLiteStablehloScatterParams*>(options)
                  ->update_computation_subgraph_index};
    case kTfLiteBuiltinStablehloCase: {
      const auto* cases = static_cast<const TfLiteStablehloCaseParams*>(options);
      const uint32_t count = std::min<uint32_t>(cases->num_branches, kTfLiteMaxCaseBranches);
      return {cases->branch_subgraph_indices, cases->branch_subgraph_indices + count};
    }
    default:
      return {};
  }
}

}  // namespace gearbox::core
