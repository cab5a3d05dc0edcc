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

// The app's side: tells the profiler and the observer of `parts`. The observer is shown the
// subgraphs of `plain`, which has no delegates. False if the reports are malformed.
bool PlayReports(std::string_view reports, const InterpreterParts& parts,
                 const tflite::Interpreter& plain);

}  // namespace gearbox
