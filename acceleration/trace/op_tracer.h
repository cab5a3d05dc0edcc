#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "acceleration/execution/delegated_interpreter.h"
#include "acceleration/trace/perfetto_file.h"

namespace gearbox {

// Turns the times of a model's nodes, and of the steps inside its partitions, into slices. Only the
// thread that runs the model may report times.
class OpTracer final : public NodeProfiler, public DelegateObserver {
 public:
  using Duration = std::chrono::nanoseconds;

  // Borrows the file. It passes everything on to the profiler and the observer of `parts`.
  OpTracer(PerfettoFile& file, const InterpreterParts& parts);

  void OnNodeTimed(int subgraph_index, int node_index, Duration duration) override;
  void OnOpTimed(const TfLiteContext* subgraph, std::string_view op_name,
                 Duration duration) override;
  void OnNodeRefused(const TfLiteContext* subgraph, int node_index,
                     std::string_view reason) override;
  void OnCacheUsed(std::string_view cache, bool hit) override;

 private:
  using Time = PerfettoFile::Time;

  void AddSteps(Time start, Time end);

  PerfettoFile& file_;
  NodeProfiler* const next_profiler_;
  const std::shared_ptr<DelegateObserver> next_observer_;
  const bool next_times_ops_;
  std::vector<std::vector<std::string>> names_;          // By subgraph and node.
  std::vector<std::pair<std::string, Duration>> steps_;  // Of the partition that is running.
  std::deque<std::pair<Time, Time>> finished_;  // The latest slices that lie inside no other.
};

}  // namespace gearbox
