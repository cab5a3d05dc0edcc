#include "tools/op_profile.h"

#include <algorithm>

#include "acceleration/execution/report_time.h"
#include "runtime/c/views/op_name.h"

namespace gearbox::tools {

void OpProfile::OnNodeTimed(int subgraph_index, int node_index, Duration duration) {
  const auto now = ReportTime::Get();
  Total& total = nodes_[{subgraph_index, node_index}];
  total.has_steps |= pending_steps_.calls > 0;
  Duration inner = std::exchange(pending_steps_, {}).time;
  while (!finished_.empty() && finished_.back().subgraph_index != subgraph_index &&
         finished_.back().end > now - duration) {
    inner += finished_.back().duration;
    finished_.pop_back();
  }
  finished_.push_back({subgraph_index, now, duration});
  ++total.calls;
  total.time += std::max(duration - inner, Duration{});
}

void OpProfile::OnOpTimed(const TfLiteContext* /*subgraph*/, std::string_view op_name,
                          Duration duration) {
  auto step = steps_.find(op_name);
  if (step == steps_.end()) step = steps_.emplace(op_name, Total{}).first;
  ++step->second.calls;
  step->second.time += duration;
  ++pending_steps_.calls;
  pending_steps_.time += duration;
}

std::vector<OpProfile::Row> OpProfile::Rows(const tflite::Interpreter& interpreter) const {
  std::map<std::pair<std::string, bool>, Total> totals;
  for (const auto& [name, total] : steps_) totals[{name, true}] = total;
  for (const auto& [place, total] : nodes_) {
    const auto* node = interpreter.node_and_registration(place.first, place.second);
    const bool is_partition = node == nullptr || node->first.delegate != nullptr;
    const std::string name = !is_partition     ? OpName(node->second)
                             : total.has_steps ? "(between steps)"
                                               : "(partition)";
    Total& sum = totals[{name, is_partition}];
    sum.calls += total.calls;
    sum.time += total.time;
  }
  std::vector<Row> rows;
  rows.reserve(totals.size());
  for (const auto& [key, sum] : totals)
    rows.push_back({key.first, key.second, sum.calls, sum.time});
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return a.time > b.time; });
  return rows;
}

}  // namespace gearbox::tools
