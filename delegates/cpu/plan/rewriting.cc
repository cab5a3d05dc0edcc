#include "delegates/cpu/plan/rewriting.h"

#include <algorithm>
#include <utility>

#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/plan/lower_precision.h"
#include "delegates/graph/rewrite.h"

namespace gearbox::cpu {
namespace {

// A node that only the engine or the host can run may have become one that they refuse. So may a
// product of float16, which the provider has never seen.
bool CanRun(const graph::Node& node, const Environment& environment, bool had_halves) {
  const KernelSelector& selector = environment.selector;
  if (node.fusion() == graph::Fusion::kAttention || node.fusion() == graph::Fusion::kRotary ||
      HasHalvedFilter(node) || NeedsRowProgram(node) || node.fusion() == graph::Fusion::kTable ||
      environment.CanConnect(node) || CanCopy(node)) {
    return true;
  }
  if (selector.works_alone() || environment.ProviderMayRefuse(node) ||
      (had_halves && node.fusion() == graph::Fusion::kNone)) {
    return environment.Check(node).ok();
  }
  return !selector.MustTake(node) || selector.MakeLayer(node) != nullptr ||
         CheckNode(node, selector).ok();
}

}  // namespace

graph::Partition Rewritten(const graph::Partition& partition, const Environment& environment,
                           graph::WeightStore& store) {
  graph::RewriteOptions options;
  options.fuse = options.has_rotary = options.has_tables =
      environment.selector.kernels() != nullptr;
  options.has_half_weights = environment.options.has_half_weights;
  options.widens_halves =
      std::any_of(partition.nodes.begin(), partition.nodes.end(),
                  [](const graph::Node* node) { return graph::IsHalfProduct(*node); });
  if (!environment.precisions.AreAll(Precision::kFloat32)) {
    options.last_rule = [&](graph::Editor& editor, graph::Node& node) {
      LowerPrecision(editor, node, environment, store);
    };
  }
  graph::Partition rewritten = graph::Rewrite(partition, options);
  // The parts of attention may be ops that the provider lacks.
  for (const graph::Node* node : std::exchange(rewritten.nodes, {})) {
    if (node->fusion() != graph::Fusion::kAttention || environment.selector.TakesAttention(*node)) {
      rewritten.nodes.push_back(node);
      continue;
    }
    for (const graph::Node& part : node->parts()) rewritten.nodes.push_back(&part);
  }
  const auto can_run = [&](const graph::Node* node) {
    return CanRun(*node, environment, options.widens_halves);
  };
  if (!std::all_of(rewritten.nodes.begin(), rewritten.nodes.end(), can_run)) return partition;
  return rewritten;
}

}  // namespace gearbox::cpu
