// A depth-first search over the calls between subgraphs. Each subgraph's depth and expanded size
// are computed once and kept, so the check takes linear time even if the expansion would be
// exponential. Meeting a subgraph that is still being measured means recursion. The depth is
// checked on the way down too, which bounds the search's own stack.

#include "runtime/loader/call_graph.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/status_macros.h"

namespace gearbox::loader {
namespace {

constexpr int kMaxCallDepth = 32;
// Preparing visits a subgraph once for each call, so a few small ones could take for ever.
constexpr int64_t kMaxExpandedNodes = 1 << 22;

struct Extent {
  bool in_progress = false;
  int depth = 0;  // 0 until measured.
  int64_t nodes = 0;
};

absl::Status TooDeep() {
  return OverLimit("subgraphs are nested deeper than the limit of ", kMaxCallDepth);
}

absl::Status Measure(const core::Program& program, int index, int level,
                     std::vector<Extent>& extents) {
  Extent& extent = extents[index];
  if (extent.in_progress) return Invalid("subgraph ", index, " calls itself, directly or not");
  if (extent.depth > 0) return absl::OkStatus();
  if (level > kMaxCallDepth) return TooDeep();
  extent.in_progress = true;
  int deepest = 0;
  const core::Graph& graph = program.subgraph(index)->graph();
  for (const int node : graph.plan) {
    ++extent.nodes;
    for (const int callee : core::CalledSubgraphs(graph.nodes[node])) {
      if (program.subgraph(callee) == nullptr) {
        return Invalid("subgraph ", index, ": ", graph.DescribeNode(node), " calls subgraph ",
                       callee, ", but there are ", program.subgraph_count());
      }
      GEARBOX_RETURN_IF_ERROR(Measure(program, callee, level + 1, extents));
      deepest = std::max(deepest, extents[callee].depth);
      extent.nodes += extents[callee].nodes;
    }
    if (extent.nodes > kMaxExpandedNodes) {
      return OverLimit("subgraph ", index, " is over the limit of ", kMaxExpandedNodes,
                       " nodes, counting those that it calls");
    }
  }
  extent.in_progress = false;
  extent.depth = deepest + 1;
  return extent.depth > kMaxCallDepth ? TooDeep() : absl::OkStatus();
}

}  // namespace

absl::Status CheckCallGraph(const core::Program& program) {
  std::vector<Extent> extents(program.subgraph_count());
  for (int index = 0; index < program.subgraph_count(); ++index) {
    GEARBOX_RETURN_IF_ERROR(Measure(program, index, 1, extents));
  }
  return absl::OkStatus();
}

}  // namespace gearbox::loader
