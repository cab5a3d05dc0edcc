#pragma once

#include <map>
#include <optional>
#include <string>

namespace gearbox::report {

// By how much a figure may be worse than the control's.
struct Margin {
  double amount = 0;
  bool is_share = false;  // Of the control's figure.
};

// What the reader of a report asks of an arm.
struct Criteria {
  // To ship, each arm needs this many devices with a latency.
  int min_devices = 20;
  // If set, shipping needs proof that the crash rate rises by less than this.
  std::optional<double> crash_margin;
  // For logs that were filtered on purpose: gaps are taken to hide nothing.
  bool allow_gaps = false;
  bool adjusts_for_hardware = true;
  // By a metric's name, or "latency", whose margin is a share. Shipping needs proof that each of
  // these is kept.
  std::map<std::string, Margin, std::less<>> margins;
};

}  // namespace gearbox::report
