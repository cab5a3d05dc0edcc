// Tells from their sequence numbers which events are repeats, and how many never arrived.

#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>

#include "tools/report/record.h"

namespace gearbox::report {

// The numbers seen so far, as runs from a first to a last. A log without gaps is one run.
class Sequences {
 public:
  // False for a number that it holds already.
  bool Insert(uint64_t number);

 private:
  std::map<uint64_t, uint64_t> runs_;
};

struct Missing {
  double events = 0;
  // Those that no gap event accounts for, any of which may be a crash.
  double unexplained = 0;
};

// What has arrived of one log. It numbers the events of all of its units and experiments together,
// so a missing one cannot be traced to any of them.
class LogCoverage {
 public:
  // False for a repeat. `gap_id` is that of a gap event, and otherwise empty.
  bool Add(std::string_view unit, const Span& span, std::string_view gap_id);
  // `unit` must have been added.
  Missing MissingFor(std::string_view unit) const;

 private:
  struct Totals {
    void Add(const Span& span, double newly_dropped);

    double first = std::numeric_limits<double>::infinity();
    double last = 0;
    double events = 0;
    double dropped = 0;
  };
  struct Unit {
    Sequences seen;
    Totals totals;
    std::map<std::string, uint64_t> dropped_by_gap;
  };

  Totals totals_;
  // Kept apart because a state folder may have been cloned along with a disk image.
  std::map<std::string, Unit, std::less<>> units_;
};

}  // namespace gearbox::report
