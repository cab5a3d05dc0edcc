// Takes what a child's interpreter and delegates report to the app's profiler and observer.

#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "acceleration/execution/delegated_interpreter.h"
#include "base/wire.h"
#include "configuration/plugin_context.h"
#include "runtime/node_profiler.h"

namespace gearbox {

// The child's side.
class ReportRecorder final : public NodeProfiler, public DelegateObserver {
 public:
  // Borrows the variable, which holds the interpreter whenever there is a report about a subgraph.
  explicit ReportRecorder(const std::unique_ptr<DelegatedInterpreter>& interpreter)
      : interpreter_(interpreter) {}

  void OnNodeTimed(int subgraph_index, int node_index, std::chrono::nanoseconds duration) override;
  void OnNodeRefused(const TfLiteContext* subgraph, int node_index,
                     std::string_view reason) override;
  void OnOpTimed(const TfLiteContext* subgraph, std::string_view op_name,
                 std::chrono::nanoseconds duration) override;
  void OnCacheUsed(std::string_view cache, bool hit) override;

  // All since the last call.
  std::string Take() { return std::exchange(out_, {}).Take(); }

 private:
  int IndexOf(const TfLiteContext* subgraph) const;

  const std::unique_ptr<DelegatedInterpreter>& interpreter_;
  wire::Writer out_;
};

// The app's side.
class ReportPlayer {
 public:
  // Tells the profiler and the observer of `parts`, which is borrowed. If the observer
  // `needs_subgraphs`, it is shown those of an interpreter without delegates.
  ReportPlayer(const InterpreterParts& parts, bool needs_subgraphs)
      : parts_(parts), needs_subgraphs_(needs_subgraphs) {}

  void Play(std::string_view reports);

 private:
  const TfLiteContext* Subgraph(int index);

  const InterpreterParts& parts_;
  bool needs_subgraphs_;
  std::unique_ptr<DelegatedInterpreter> interpreter_;
};

}  // namespace gearbox
