// One line of a log: an event, or a row that sums a device's events.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gearbox::report {

struct BucketCount {
  int bucket;
  double count;
};

// Events of one unit in one log: their lowest and highest sequence numbers, how many they are, and
// how many routine events those of them that are gaps account for.
struct Span {
  std::string_view log_id;
  uint64_t first = 0, last = 0, events = 0, dropped = 0;
};

// The text points into the line that was parsed. docs/experiments.md explains the fields.
struct Record {
  bool is_row() const { return event == "device"; }
  bool is_gap() const { return event == "gap"; }

  std::string_view event, log_id, experiment, unit, arm, assignment, design, arm_candidate;
  std::string_view launch_id, own_candidates, log_spans;
  std::string_view policy_fingerprint, model_fingerprint, gpu_model, soc_model;
  std::string_view candidate, fallback_cause, guardrail, latency_histogram;
  uint64_t schema_version = 0, sequence = 0, time_ms = 0, set_up_us = 0, peak_rss_kb = 0, runs = 0;
  uint64_t part = 0;
  // A row has these; for an event they are worked out.
  uint64_t events = 0, launches = 0, crashes = 0, set_ups = 0;
  std::vector<Span> spans;
  std::vector<BucketCount> histogram;
};

// Parses and checks a line, which it overwrites. `record` is passed in to reuse its memory.
absl::Status ParseRecord(std::string& line, Record& record);

// In one experiment, over all of its designs.
inline constexpr size_t kMaxArms = 64;

struct ArmWeight {
  std::string name;
  double weight;
};

// Names joined by commas, as in own_candidates.
std::vector<std::string> ParseNames(std::string_view list);

// "control=0.5,gpu=0.5". The weights are scaled to add up to 1.
absl::StatusOr<std::vector<ArmWeight>> ParseDesign(std::string_view design);

}  // namespace gearbox::report
