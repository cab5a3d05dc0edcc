#include "delegates/graph/node_selection.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "base/status_macros.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::graph {
namespace {

// What rules a node out for every back end.
absl::Status CheckTensors(const Node& node, bool takes_variables = false) {
  for (int position = 0; position < node.input_count() + node.output_count(); ++position) {
    const bool is_input = position < node.input_count();
    const Value value =
        is_input ? node.input(position) : node.output(position - node.input_count());
    if (!value.present()) continue;
    if (value.is_dynamic()) return Unsupported("its shapes are known only during a run");
    if (value.is_variable() && !(is_input && takes_variables)) {
      return Unsupported("it uses a variable tensor");
    }
    if (value.has_scale_tensor() && value.blockwise() == nullptr) {
      return Unsupported("it uses a tensor that is quantised along several axes");
    }
    if (!is_input && value.is_known_early()) {
      return Unsupported("its result follows from shapes, and is computed before the run");
    }
    GEARBOX_RETURN_IF_ERROR(value.shape().Check());
  }
  return absl::OkStatus();
}

// Valid until the next preview.
absl::StatusOr<absl::Span<const TfLiteDelegateParams>> Preview(const Graph& graph,
                                                               const std::vector<int>& nodes) {
  TfLiteContext* context = graph.context();
  TfLiteDelegateParams* partitions = nullptr;
  int count = 0;
  if (context->PreviewDelegatePartitioning(context, MakeIntArray(nodes).get(), &partitions,
                                           &count) != kTfLiteOk) {
    return absl::InternalError("the host could not preview partitions");
  }
  return absl::MakeConstSpan(partitions, count);
}

// Marks the tensors that the app or another delegate reads. The C ABI has no list of a subgraph's
// outputs, but they are among the outputs of a partition of all remaining nodes.
absl::StatusOr<std::vector<bool>> FindExportedTensors(const Graph& graph) {
  std::vector<int> all;
  all.reserve(graph.nodes().size());
  for (const Node& node : graph.nodes()) all.push_back(node.index());
  GEARBOX_ASSIGN_OR_RETURN(const auto partitions, Preview(graph, all));
  std::vector<bool> exported(graph.context()->tensors_size);
  for (const TfLiteDelegateParams& partition : partitions) {
    for (const int output : AsSpan(partition.output_tensors)) exported[output] = true;
  }
  return exported;
}

absl::Status CheckNode(const Node& node, Compiler& compiler) {
  // It may be a later version of the op, with options that would be misread.
  if (!node.is_known_to_host() && node.code() != kTfLiteBuiltinCustom) {
    return Unsupported("the interpreter has no kernel for it, which is needed to check its shapes");
  }
  if (node.code() == kTfLiteBuiltinFullyConnected && node.has_options() &&
      node.version() >= kTfLiteFirstVersionWithQuantSpec &&
      node.options<TfLiteFullyConnectedParams>().quant_spec_size > 0) {
    return Unsupported("its option quant_spec names an arithmetic of its own");
  }
  GEARBOX_RETURN_IF_ERROR(CheckTensors(node, compiler.TakesVariablesOf(node)));
  return compiler.Check(node);
}

// Reasons by node index.
using Refusals = std::map<int, std::string>;

absl::Status KeepHeaviestPartitions(const Graph& graph, Compiler& compiler, size_t limit,
                                    Refusals& refusals) {
  std::vector<int> accepted;
  for (const Node& node : graph.nodes()) {
    if (!node.is_folded() && refusals.count(node.index()) == 0) accepted.push_back(node.index());
  }
  GEARBOX_ASSIGN_OR_RETURN(const auto partitions, Preview(graph, accepted));
  if (partitions.size() <= limit) return absl::OkStatus();
  std::multimap<int64_t, const TfLiteIntArray*, std::greater<>> by_work;
  for (const TfLiteDelegateParams& partition : partitions) {
    int64_t work = 0;
    for (const int index : AsSpan(partition.nodes_to_replace)) {
      work += compiler.Work(graph.node(index));
    }
    by_work.emplace(work, partition.nodes_to_replace);
  }
  size_t rank = 0;
  for (const auto& [work, nodes] : by_work) {
    if (rank++ < limit) continue;
    for (const int index : AsSpan(nodes)) {
      refusals[index] =
          absl::StrCat("max_delegated_partitions is ", limit, ", and others have more work");
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool AnyFits(const Graph& graph, Compiler& compiler, const std::vector<int>& nodes) {
  return std::any_of(nodes.begin(), nodes.end(),
                     [&](int index) { return CheckNode(graph.node(index), compiler).ok(); });
}

absl::StatusOr<Selection> SelectNodes(const Graph& graph, Compiler& compiler,
                                      const DelegateOptions& options) {
  Selection selection;
  Refusals refusals;
  for (const Node& node : graph.nodes()) {
    const absl::Status verdict = node.is_folded() ? absl::OkStatus() : CheckNode(node, compiler);
    if (verdict.ok()) continue;
    refusals[node.index()] = std::string(verdict.message());
    selection.unfit.push_back(node.index());
  }
  if (options.max_partitions > 0) {
    GEARBOX_RETURN_IF_ERROR(
        KeepHeaviestPartitions(graph, compiler, options.max_partitions, refusals));
  }

  GEARBOX_ASSIGN_OR_RETURN(std::vector<bool> needed_outside, FindExportedTensors(graph));
  std::vector<bool> needed_inside(needed_outside.size());
  const auto connects = [&](const Node& node) {
    const std::vector<int>& outputs = node.output_indices();
    return node.is_known_to_host() && outputs.size() == 1 && outputs[0] >= 0 &&
           needed_inside[outputs[0]] && CheckTensors(node).ok() && compiler.CanConnect(node);
  };
  std::vector<int>& chosen = selection.chosen;
  // Backwards, so that a node is judged after all that read its result.
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (refusals.count(node->index()) != 0 && connects(*node)) refusals.erase(node->index());
    if (node->is_folded() && needed_outside[node->output().index()]) {
      refusals[node->index()] = "the constant that it unpacks is needed outside the delegate";
    }
    const auto refusal = refusals.find(node->index());
    const bool is_chosen = refusal == refusals.end();
    for (const int input : node->input_indices()) {
      if (input != kTfLiteOptionalTensor)
        (is_chosen ? needed_inside : needed_outside)[input] = true;
    }
    if (is_chosen) {
      chosen.push_back(node->index());
      continue;
    }
    if (options.observer != nullptr) {
      options.observer->OnNodeRefused(graph.context(), node->index(), refusal->second);
    }
  }
  std::reverse(chosen.begin(), chosen.end());
  std::vector<int>& unfit = selection.unfit;
  unfit.erase(std::remove_if(unfit.begin(), unfit.end(),
                             [&](int index) { return refusals.count(index) == 0; }),
              unfit.end());
  return selection;
}

}  // namespace gearbox::graph
