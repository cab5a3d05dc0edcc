#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "configuration/plugin_context.h"
#include "runtime/interpreter.h"
#include "runtime/node_profiler.h"

namespace gearbox::tools {

// Adds up time by op, from the interpreter and from inside its delegates. No time counts twice:
// a control-flow op or a partition keeps only what its inner steps do not explain.
class OpProfile : public NodeProfiler, public DelegateObserver {
 public:
  using Duration = std::chrono::nanoseconds;

  struct Row {
    std::string op;
    bool delegated = false;
    int64_t calls = 0;
    Duration time{};
  };

  void OnNodeTimed(int subgraph_index, int node_index, Duration duration) override;
  void OnOpTimed(const TfLiteContext* subgraph, std::string_view op_name,
                 Duration duration) override;

  void EndRun() { finished_.clear(); }
  void Reset() { *this = {}; }

  // Slowest first. `interpreter` has the model's own nodes; any other node is a partition.
  std::vector<Row> Rows(const tflite::Interpreter& interpreter) const;

 private:
  struct Total {
    int64_t calls = 0;
    Duration time{};
    bool has_steps = false;
  };
  struct Span {
    int subgraph_index;
    std::chrono::steady_clock::time_point end;
    Duration duration;
  };

  std::map<std::pair<int, int>, Total> nodes_;  // By subgraph and node.
  std::map<std::string, Total, std::less<>> steps_;
  Total pending_steps_;         // Inside the partition that is running.
  std::vector<Span> finished_;  // Nodes of this run that no finished node contains.
};

}  // namespace gearbox::tools
