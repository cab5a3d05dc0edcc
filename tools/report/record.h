// One line of a log: an event, or a row that sums a device's events.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace gearbox::report {

struct BucketCount {
  int bucket;
  double count;
};

// Runs of one day in one bucket, or with one of these in place of the bucket, events or crashes.
struct DayCount {
  static constexpr int kEvents = 1022, kCrashes = 1023;
  static constexpr int kLastDay = 2'932'896;  // The end of the year 9999.

  DayCount(uint64_t day, int bucket, uint64_t count)
      : key(static_cast<uint32_t>(std::min<uint64_t>(day, kLastDay)) << 10 | bucket),
        count(static_cast<uint32_t>(std::min<uint64_t>(count, UINT32_MAX))) {}
  int day() const { return static_cast<int>(key >> 10); }
  int bucket() const { return static_cast<int>(key & 1023); }

  // Small, since a report keeps one for each device, day and bucket.
  uint32_t key;
  uint32_t count;
};

inline constexpr uint64_t kMillisecondsPerDay = 86'400'000;

struct MetricSum {
  std::string_view key;  // As in "energy:lower:mean".
  double count;
  double sum;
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
  std::string_view arm_model, withheld, model_name, device_model, android_sdk_version, os;
  std::string_view os_version, dimensions, metrics, daily_events, daily_histogram;
  uint64_t schema_version = 0, sequence = 0, time_ms = 0, set_up_us = 0, peak_rss_kb = 0, runs = 0;
  uint64_t part = 0;
  // A row has these; for an event they are worked out.
  uint64_t events = 0, launches = 0, crashes = 0, set_ups = 0;
  uint64_t first_ms = 0, guardrail_ms = 0, earlier_crashes = 0;
  std::vector<Span> spans;
  std::vector<BucketCount> histogram;
  std::vector<DayCount> days;
  std::vector<MetricSum> metric_sums;
  // The text of facts that came as numbers.
  std::array<std::string, 3> numbers;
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

// The names and values in a record's `dimensions`.
std::vector<std::pair<std::string, std::string>> ParseDimensions(std::string_view list);

// "control=0.5,gpu=0.5". The weights are scaled to add up to 1.
absl::StatusOr<std::vector<ArmWeight>> ParseDesign(std::string_view design);

}  // namespace gearbox::report
