#pragma once

#include <chrono>

namespace gearbox {

// Hears how long each node of the execution plan took, on the thread that runs the interpreter. A
// delegated partition is one node, and a control-flow node's time includes its subgraphs'.
class NodeProfiler {
 public:
  virtual ~NodeProfiler() = default;
  virtual void OnNodeTimed(int subgraph_index, int node_index,
                           std::chrono::nanoseconds duration) = 0;
};

}  // namespace gearbox
