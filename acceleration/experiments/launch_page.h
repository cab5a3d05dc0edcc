// The layout of a launch's file. It is a stored format: see docs/stored-formats.md.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "acceleration/experiments/event_schema.h"

namespace gearbox::experiments {

// Text padded with zeros. What does not fit is cut.
template <size_t kSize>
struct FixedText {
  std::string_view get() const { return {bytes, strnlen(bytes, kSize)}; }
  bool empty() const { return bytes[0] == 0; }
  void Set(std::string_view text) {
    FixedText padded = {};
    text.copy(padded.bytes, kSize);
    *this = padded;
  }

  char bytes[kSize];
};

// Totals since the launch began. An event is the difference between two of these.
struct Progress {
  void Seal() { checksum = RestChecksum(); }
  uint64_t RestChecksum() const;

  uint64_t checksum;  // Only once staged.
  uint64_t time_ms;
  uint64_t peak_rss_kb;
  // A change from here on is worth an event.
  uint64_t set_up_us;
  FixedText<128> candidate;
  FixedText<32> delegate;
  FixedText<32> fallback_cause;
  FixedText<16> guardrail;
  FixedText<16> crash_stage;
  uint32_t buckets[kBuckets];  // They may wrap round, since only differences count.
};

// One metric's totals since the launch began. A value is added by writing the other sum and then
// raising the count, so that neither a kill nor a reader can come between the two.
struct MetricTotal {
  double sum() const { return sums[count % 2]; }

  FixedText<60> key;  // As in "energy:lower:mean". Written before the first value.
  uint32_t count;
  alignas(8) double sums[2];
};

struct MetricTotals {
  uint64_t RestChecksum() const;

  uint64_t checksum;  // Only once staged.
  MetricTotal slots[1 + kMaxAppMetrics];
};

// Staged in step with the page's own totals.
struct MetricsPage {
  MetricTotals staged[2];
  MetricTotals live;
};
static_assert(sizeof(MetricsPage) == 4104);

// The events' shared fields follow it, and since version 3 a MetricsPage follows those.
struct LaunchPage {
  static constexpr uint32_t kVersion = 3;

  // Written once.
  struct Terms {
    FixedText<16> launch_id;
    FixedText<32> stay_id;
    uint32_t max_crashes;
    uint32_t min_runs;
    uint64_t fields_size;
  };

  std::string_view fields() const {
    return {reinterpret_cast<const char*>(this + 1), static_cast<size_t>(terms.fields_size)};
  }

  size_t metrics_offset() const { return sizeof *this + (terms.fields_size + 7) / 8 * 8; }
  // Null in an older version.
  MetricsPage* metrics() {
    char* const place = reinterpret_cast<char*>(this) + metrics_offset();
    return version == kVersion ? reinterpret_cast<MetricsPage*>(place) : nullptr;
  }
  const MetricsPage* metrics() const { return const_cast<LaunchPage*>(this)->metrics(); }

  char tag[4];
  uint32_t version;
  uint64_t checksum;  // Of the terms and the fields.
  uint32_t in_use;    // Set last, and cleared once all is in the log.

  // Changed only under the log's lock. Event n is the difference between staged[n % 2] and the
  // other; `step` is 2n + 1 from when that is staged until it is logged, and 2n + 2 after. So a
  // collector that is killed at any point leaves the next one the same event to finish.
  uint32_t step;
  uint32_t tried;   // Whether anyone has begun to log an event.
  uint32_t launch;  // As in its crash markers. Written once.
  Progress staged[2];

  Terms terms;

  // Changed by the launch, without a lock.
  uint32_t depth[4];  // Only in version 1: the calls in progress in set-up, runs and teardown.
  uint64_t runs;
  uint64_t slow_runs;
  Progress live;
};
static_assert(sizeof(LaunchPage) == 8576);

uint64_t ChecksumOf(const LaunchPage& page);

// Whether a page, in a file of `file_size` bytes, is undamaged. The counts of a launch that is
// still running cannot be checked.
bool IsSound(const LaunchPage& page, size_t file_size, bool check_counts);

// What identifies event number `part` of the launch, as it is spelt within that event.
std::string EventMark(const LaunchPage& page, uint32_t part);
// All of that event's fields, for EventLog::Append. It must be staged.
std::string EventFields(const LaunchPage& page, uint32_t part);

}  // namespace gearbox::experiments
