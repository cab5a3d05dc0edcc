#include "tools/report/gaps.h"

#include <algorithm>

namespace gearbox::report {

bool Sequences::Insert(uint64_t number) {
  const auto after = runs_.upper_bound(number);
  auto run = after == runs_.begin() ? runs_.end() : std::prev(after);
  if (run != runs_.end() && number <= run->second) return false;
  if (run == runs_.end() || run->second + 1 < number) run = runs_.emplace_hint(after, number, 0);
  run->second = number;
  if (after != runs_.end() && after->first == number + 1) {
    run->second = after->second;
    runs_.erase(after);
  }
  return true;
}

void LogCoverage::Totals::Add(const Span& span, double newly_dropped) {
  first = std::min(first, static_cast<double>(span.first));
  last = std::max(last, static_cast<double>(span.last));
  events += static_cast<double>(span.events);
  dropped += newly_dropped;
}

bool LogCoverage::Add(std::string_view unit, const Span& span, std::string_view gap_id) {
  auto entry = units_.find(unit);
  if (entry == units_.end()) entry = units_.emplace(unit, Unit()).first;
  Unit& own = entry->second;
  if (!own.seen.Insert(span.first)) return false;
  uint64_t dropped = span.dropped;
  if (!gap_id.empty()) {
    // A gap event includes the earlier ones with its id.
    uint64_t& counted = own.dropped_by_gap[std::string(gap_id)];
    dropped -= std::min(dropped, counted);
    counted += dropped;
  }
  own.totals.Add(span, static_cast<double>(dropped));
  totals_.Add(span, static_cast<double>(dropped));
  return true;
}

Missing LogCoverage::MissingFor(std::string_view unit) const {
  // Clones of a log use the same numbers, and must not fill each other's gaps.
  const bool is_cloned = totals_.events > totals_.last - totals_.first + 1;
  const Totals& of = is_cloned ? units_.find(unit)->second.totals : totals_;
  const double before = totals_.first - 1;
  const double missing = before + std::max(of.last - of.first + 1 - of.events, 0.0);
  return {missing, std::max(missing - of.dropped, 0.0)};
}

}  // namespace gearbox::report
