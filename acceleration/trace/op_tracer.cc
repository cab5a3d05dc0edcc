#include "acceleration/trace/op_tracer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "acceleration/execution/report_time.h"
#include "runtime/c/views/op_name.h"

namespace gearbox {
namespace {

constexpr size_t kMostFinished = 4096;
constexpr std::chrono::nanoseconds kTick(1);

}  // namespace

OpTracer::OpTracer(PerfettoFile& file, const InterpreterParts& parts)
    : file_(file),
      next_profiler_(parts.profiler),
      next_observer_(parts.plugin_context.observer),
      next_times_ops_(parts.plugin_context.profile_ops) {
  const auto built = DelegatedInterpreter::Create(parts);
  if (!built.ok()) return;
  const tflite::Interpreter& interpreter = (*built)->interpreter();
  for (int subgraph = 0; subgraph < static_cast<int>(interpreter.subgraphs_size()); ++subgraph) {
    std::vector<std::string>& names = names_.emplace_back();
    const int nodes = (*built)->placement(subgraph).total_nodes;
    for (int node = 0; node < nodes; ++node) {
      names.push_back(OpName(interpreter.node_and_registration(subgraph, node)->second));
    }
  }
}

void OpTracer::OnNodeTimed(int subgraph_index, int node_index, Duration duration) {
  const Time end = ReportTime::Get();
  // A report comes a moment late, which must not put a loop's start after that of its body.
  Time start = end - duration;
  for (const Time reported = start; !finished_.empty() && finished_.back().second > reported;
       finished_.pop_back()) {
    start = std::min(start, finished_.back().first - kTick);
  }
  if (finished_.size() == kMostFinished) finished_.pop_front();
  finished_.emplace_back(start, end);

  const auto subgraph = static_cast<size_t>(subgraph_index);
  const auto node = static_cast<size_t>(node_index);
  const bool is_own = subgraph < names_.size() && node < names_[subgraph].size();
  AddSteps(start, end);
  file_.AddSlice("op", is_own ? std::string_view(names_[subgraph][node]) : "partition", start, end,
                 {{"subgraph", absl::StrCat(subgraph)}, {"node", absl::StrCat(node)}});
  if (next_profiler_ != nullptr) next_profiler_->OnNodeTimed(subgraph_index, node_index, duration);
}

// A GPU tells how long its steps took, and not when. So they are laid end to end.
void OpTracer::AddSteps(Time start, Time end) {
  for (const auto& [name, duration] : steps_) {
    const Time begin = start + kTick;
    start = std::min(begin + duration, end);
    if (begin < end) file_.AddSlice("op", name, begin, start);
  }
  steps_.clear();
}

void OpTracer::OnOpTimed(const TfLiteContext* subgraph, std::string_view op_name,
                         Duration duration) {
  steps_.emplace_back(op_name, duration);
  if (next_observer_ != nullptr && next_times_ops_) {
    next_observer_->OnOpTimed(subgraph, op_name, duration);
  }
}

void OpTracer::OnNodeRefused(const TfLiteContext* subgraph, int node_index,
                             std::string_view reason) {
  if (next_observer_ != nullptr) next_observer_->OnNodeRefused(subgraph, node_index, reason);
}

void OpTracer::OnCacheUsed(std::string_view cache, bool hit) {
  file_.AddInstant("event", hit ? "cache hit" : "cache miss", {{"cache", cache}});
  if (next_observer_ != nullptr) next_observer_->OnCacheUsed(cache, hit);
}

}  // namespace gearbox
