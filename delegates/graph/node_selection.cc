#include "delegates/graph/node_selection.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gearbox::graph {
namespace {

// What rules a node out for every back end.
absl::Status CheckTensors(const Node& node) {
  for (int position = 0; position < node.input_count() + node.output_count(); ++position) {
    const bool is_input = position < node.input_count();
    const Value value =
        is_input ? node.input(position) : node.output(position - node.input_count());
    if (!value.present()) continue;
    if (value.is_dynamic()) return Unsupported("its shapes are known only during a run");
    if (value.is_variable()) return Unsupported("it uses a variable tensor");
    if (!is_input && value.is_known_early()) {
      return Unsupported("its result follows from shapes, and is computed before the run");
    }
    GEARBOX_RETURN_IF_ERROR(value.shape().Check());
  }
  return absl::OkStatus();
}

// Marks the tensors that the app or another delegate reads. The C ABI has no list of a subgraph's
// outputs, but they are among the outputs of a partition of all remaining nodes.
absl::StatusOr<std::vector<bool>> FindExportedTensors(const Graph& graph) {
  std::vector<int> all;
  all.reserve(graph.nodes().size());
  for (const Node& node : graph.nodes()) all.push_back(node.index());
  TfLiteContext* context = graph.context();
  TfLiteDelegateParams* partitions = nullptr;
  int count = 0;
  if (context->PreviewDelegatePartitioning(context, MakeIntArray(all).get(), &partitions, &count) !=
      kTfLiteOk) {
    return absl::InternalError("the host could not preview partitions");
  }
  std::vector<bool> exported(context->tensors_size);
  for (const TfLiteDelegateParams& partition : absl::MakeSpan(partitions, count)) {
    for (const int output : AsSpan(partition.output_tensors)) exported[output] = true;
  }
  return exported;
}

absl::Status Decide(const Node& node, Compiler& compiler, const std::vector<bool>& needed_outside) {
  if (node.is_folded()) {
    if (!needed_outside[node.output().index()]) return absl::OkStatus();
    return Unsupported("the constant that it unpacks is needed outside the delegate");
  }
  // It may be a later version of the op, with options that would be misread.
  if (!node.is_known_to_host() && node.code() != kTfLiteBuiltinCustom) {
    return Unsupported("the interpreter has no kernel for it, which is needed to check its shapes");
  }
  GEARBOX_RETURN_IF_ERROR(CheckTensors(node));
  return compiler.Check(node);
}

}  // namespace

absl::StatusOr<std::vector<int>> SelectNodes(const Graph& graph, Compiler& compiler,
                                             DelegateObserver* observer) {
  GEARBOX_ASSIGN_OR_RETURN(std::vector<bool> needed_outside, FindExportedTensors(graph));
  std::vector<int> chosen;
  // Backwards, so that a folded node is judged after all that read its constant.
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const absl::Status verdict = Decide(*node, compiler, needed_outside);
    if (verdict.ok()) {
      chosen.push_back(node->index());
      continue;
    }
    for (const int input : node->input_indices()) {
      if (input != kTfLiteOptionalTensor) needed_outside[input] = true;
    }
    if (observer != nullptr) {
      observer->OnNodeRefused(graph.context(), node->index(), std::string(verdict.message()));
    }
  }
  std::reverse(chosen.begin(), chosen.end());
  return chosen;
}

}  // namespace gearbox::graph
