#include "tools/report/segments.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "acceleration/experiments/event_schema.h"

namespace gearbox::report {
namespace {

using Hardware = std::pair<std::string_view, std::string_view>;

// A pattern for the names that agree with this one up to its first character from `ends`, such as
// "mali_g7*" for "mali_g72" and the digits. Empty if there is none.
std::string Family(std::string_view name, const char* ends) {
  const size_t end = name.find_first_of(ends);
  if (end == std::string_view::npos || name.find_first_of("*?\\[") < end) return "";
  return std::string(name.substr(0, end + 1)) + "*";
}

// The narrowest come first.
std::vector<Segment> AllSegments(const std::map<Hardware, size_t>& cells) {
  using experiments::kGpuFact;
  using experiments::kSocFact;
  const Segment kinds[] = {{"GPU", kGpuFact.variable},
                           {"GPU family", kGpuFact.variable, "", true},
                           {"GPU brand", kGpuFact.variable, "", true},
                           {"SoC", kSocFact.variable}};
  std::map<std::string, std::vector<size_t>> members[std::size(kinds)];
  for (const auto& [hardware, cell] : cells) {
    const auto& [gpu, soc] = hardware;
    members[0][std::string(gpu)].push_back(cell);
    members[1][Family(gpu, "0123456789")].push_back(cell);
    members[2][Family(gpu, "_")].push_back(cell);
    members[3][std::string(soc)].push_back(cell);
  }
  std::vector<Segment> segments;
  for (size_t kind = 0; kind < std::size(kinds); ++kind) {
    for (auto& [value, its_cells] : members[kind]) {
      if (value.empty()) continue;
      Segment& segment = segments.emplace_back(kinds[kind]);
      segment.value = value;
      segment.cells = std::move(its_cells);
      std::sort(segment.cells.begin(), segment.cells.end());
    }
  }
  return segments;
}

void MergeInto(Contrast& sum, const Contrast& cell) {
  sum.arm.Merge(cell.arm);
  sum.control.Merge(cell.control);
}

}  // namespace

void Tally::Add(const DeviceSummary& device) {
  ++devices;
  missing_events += device.missing_events;
  with_gaps += device.missing_events > 0;
  with_unexplained_gaps += device.has_unexplained_gap;
  failed_validation += device.guardrail == "validation";
  never_ran += std::isnan(device.logarithms[kMedian]) && !device.adverse_events[kCrashed];
  for (int metric = 0; metric < kMetrics; ++metric) {
    if (!std::isnan(device.logarithms[metric])) samples[metric].Add(device.logarithms[metric]);
  }
  for (int event = 0; event < kAdverseEvents; ++event)
    adverse_events[event] += device.adverse_events[event];
}

void Tally::Merge(const Tally& other) {
  devices += other.devices;
  missing_events += other.missing_events;
  with_gaps += other.with_gaps;
  with_unexplained_gaps += other.with_unexplained_gaps;
  never_ran += other.never_ran;
  failed_validation += other.failed_validation;
  for (int metric = 0; metric < kMetrics; ++metric) samples[metric].Merge(other.samples[metric]);
  for (int event = 0; event < kAdverseEvents; ++event)
    adverse_events[event] += other.adverse_events[event];
}

Breakdown::Breakdown(const Trial& trial, int arm) {
  std::map<Hardware, size_t> cell_of;
  for (const DeviceSummary& device : trial.devices) {
    if (device.arm != arm && device.arm != 0) continue;
    const auto [entry, is_new] =
        cell_of.try_emplace({device.gpu_model, device.soc_model}, cells_.size());
    if (is_new) cells_.emplace_back();
    Contrast& cell = cells_[entry->second];
    (device.arm == arm ? cell.arm : cell.control).Add(device);
  }
  std::set<std::vector<size_t>> seen;
  for (Segment& segment : AllSegments(cell_of)) {
    const Contrast contrast = Of(segment);
    if (contrast.arm.devices > 0 && contrast.control.devices > 0 &&
        segment.cells.size() < cells_.size() && seen.insert(segment.cells).second) {
      segments_.push_back(std::move(segment));
    }
  }
}

Contrast Breakdown::Total() const {
  Contrast sum;
  for (const Contrast& cell : cells_) MergeInto(sum, cell);
  return sum;
}

Contrast Breakdown::Of(const Segment& segment) const {
  Contrast sum;
  for (const size_t cell : segment.cells) MergeInto(sum, cells_[cell]);
  return sum;
}

void Breakdown::SetAside(const Segment& segment) {
  for (const size_t cell : segment.cells) cells_[cell] = {};
}

}  // namespace gearbox::report
