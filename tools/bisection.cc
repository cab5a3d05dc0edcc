#include "tools/bisection.h"

#include <algorithm>
#include <utility>

#include "runtime/c/views/op_name.h"

namespace gearbox::tools {
namespace {

// A back end that is wrong in more ways than this is better denied.
constexpr size_t kMostCulprits = 8;

bool IsFault(const TrialResult& finding) {
  return !finding.ok() && finding.outcome != Outcome::kNoNodes;
}

std::vector<Culprit> NodesOf(const tflite::Interpreter& graph, int subgraph) {
  std::vector<Culprit> nodes;
  for (int index = 0; const auto* node = graph.node_and_registration(subgraph, index); ++index) {
    if (node->first.delegate == nullptr) nodes.push_back({OpName(node->second), index});
  }
  return nodes;
}

// Nodes outside the subgraph that is run can only be hidden by their type.
std::vector<Culprit> OtherOpTypes(const tflite::Interpreter& graph, int run) {
  std::vector<Culprit> types;
  for (int subgraph = 0; subgraph < static_cast<int>(graph.subgraphs_size()); ++subgraph) {
    if (subgraph == run) continue;
    for (const Culprit& node : NodesOf(graph, subgraph)) {
      const auto is_same = [&](const Culprit& type) { return type.op == node.op; };
      if (std::none_of(types.begin(), types.end(), is_same)) types.push_back({node.op});
    }
  }
  return types;
}

Candidate Without(Candidate candidate, const std::vector<Culprit>& suspects, size_t from) {
  for (size_t i = from; i < suspects.size(); ++i) {
    if (suspects[i].node) {
      candidate.excluded_nodes.insert(*suspects[i].node);
    } else {
      candidate.excluded_ops.insert(suspects[i].op);
    }
  }
  return candidate;
}

// The suspect whose arrival turns a pass into `failure`, which is what all of them together give.
// Null if the candidate fails even with none, and then `failure` is how.
std::optional<Culprit> FirstBad(const Candidate& candidate, std::vector<Culprit> suspects,
                                TrialResult& failure, const Examine& examine) {
  const auto is_hidden = [&](const Culprit& one) { return candidate.excluded_ops.count(one.op); };
  suspects.erase(std::remove_if(suspects.begin(), suspects.end(), is_hidden), suspects.end());
  if (suspects.empty()) return std::nullopt;
  if (TrialResult with_none = examine(Without(candidate, suspects, 0)); IsFault(with_none)) {
    failure = std::move(with_none);
    return std::nullopt;
  }
  size_t good = 0;
  size_t bad = suspects.size();
  while (bad - good > 1) {
    const size_t middle = (good + bad) / 2;
    TrialResult finding = examine(Without(candidate, suspects, middle));
    (IsFault(finding) ? bad : good) = middle;
    if (IsFault(finding)) failure = std::move(finding);
  }
  suspects[good].finding = failure;
  return suspects[good];
}

}  // namespace

Diagnosis Diagnose(Candidate candidate, const tflite::Interpreter& graph, int subgraph,
                   const Examine& examine) {
  candidate.for_leftovers = nullptr;
  Diagnosis diagnosis{examine(candidate)};
  if (diagnosis.finding.outcome == Outcome::kUnavailable) return diagnosis;
  const std::vector<Culprit> nodes = NodesOf(graph, subgraph);
  TrialResult latest = diagnosis.finding;
  while (IsFault(latest) && diagnosis.culprits.size() < kMostCulprits) {
    std::optional<Culprit> culprit = FirstBad(candidate, nodes, latest, examine);
    if (!culprit) {
      culprit =
          FirstBad(Without(candidate, nodes, 0), OtherOpTypes(graph, subgraph), latest, examine);
    }
    if (!culprit) break;
    candidate.excluded_ops.insert(culprit->op);
    diagnosis.culprits.push_back(*std::move(culprit));
    latest = examine(candidate);
    diagnosis.is_cured = latest.ok();
  }
  return diagnosis;
}

}  // namespace gearbox::tools
