#include "acceleration/experiments/launch_page.h"

#include "absl/strings/str_cat.h"
#include "acceleration/experiments/event_log.h"
#include "base/fingerprint.h"
#include "base/json.h"

namespace gearbox::experiments {
namespace {

// As in "energy:lower:mean:2:0.75,...", for those that have new values.
std::string MetricsSince(const MetricTotals& now, const MetricTotals& before) {
  std::string text;
  for (size_t slot = 0; slot < std::size(now.slots); ++slot) {
    const MetricTotal& total = now.slots[slot];
    const uint32_t count = total.count - before.slots[slot].count;
    if (count == 0) continue;
    absl::StrAppend(&text, text.empty() ? "" : ",", total.key.get(), ":", count, ":",
                    Json(total.sum() - before.slots[slot].sum()).ToString(Json::Style::kLine));
  }
  return text;
}

}  // namespace

uint64_t MetricTotals::RestChecksum() const {
  return Checksum({reinterpret_cast<const char*>(slots), sizeof slots});
}

uint64_t Progress::RestChecksum() const {
  return Checksum({reinterpret_cast<const char*>(&time_ms), sizeof *this - sizeof checksum});
}

uint64_t ChecksumOf(const LaunchPage& page) {
  const std::string_view terms(reinterpret_cast<const char*>(&page.terms), sizeof page.terms);
  return Checksum(page.fields(), Checksum(terms, page.version));
}

bool IsSound(const LaunchPage& page, size_t file_size, bool check_counts) {
  if (page.terms.fields_size > file_size - sizeof page || page.checksum != ChecksumOf(page)) {
    return false;
  }
  const MetricsPage* metrics = page.metrics();
  if (metrics != nullptr && page.metrics_offset() + sizeof *metrics > file_size) return false;
  // With an even step, the next totals may be half staged.
  for (uint32_t back = 1 - page.step % 2; back < 2; ++back) {
    const uint32_t side = (page.step / 2 + back) % 2;
    if (page.staged[side].checksum != page.staged[side].RestChecksum() ||
        (metrics != nullptr &&
         metrics->staged[side].checksum != metrics->staged[side].RestChecksum())) {
      return false;
    }
  }
  if (!check_counts) return true;
  uint32_t counted = 0;
  for (const uint32_t count : page.live.buckets) counted += count;
  // A kill can fall between counting a run and putting it in its bucket, on each thread.
  constexpr uint32_t kMostRunsInFlight = 256;
  return static_cast<uint32_t>(page.runs) - counted <= kMostRunsInFlight &&
         page.slow_runs <= page.runs;
}

std::string EventMark(const LaunchPage& page, uint32_t part) {
  std::string mark;
  AddField(mark, "launch_id", page.terms.launch_id.get());
  AddField(mark, "part", part);
  return mark;
}

std::string EventFields(const LaunchPage& page, uint32_t part) {
  const Progress& now = page.staged[part % 2];
  const Progress& before = page.staged[1 - part % 2];
  std::string histogram;
  uint64_t runs = 0;
  for (int bucket = 0; bucket < kBuckets; ++bucket) {
    const uint32_t count = now.buckets[bucket] - before.buckets[bucket];
    if (count > 0) absl::StrAppend(&histogram, runs > 0 ? "," : "", bucket, ":", count);
    runs += count;
  }
  const bool crashed = !now.crash_stage.empty() && before.crash_stage.empty();

  std::string fields = EventMark(page, part);
  AddField(fields, "event", part == 0 ? "exposure" : crashed ? "crash" : "outcome");
  AddField(fields, "time_ms", now.time_ms);
  fields += page.fields();
  AddField(fields, "candidate", now.candidate.get());
  AddField(fields, "delegate", now.delegate.get());
  AddField(fields, "fallback_cause", now.fallback_cause.get());
  AddField(fields, "guardrail", now.guardrail.get());
  AddField(fields, "stage", crashed ? now.crash_stage.get() : "");
  AddField(fields, "set_up_us", before.set_up_us == 0 ? now.set_up_us : 0);
  AddField(fields, "peak_rss_kb", now.peak_rss_kb);
  AddField(fields, "runs", runs);
  AddField(fields, "latency_histogram", histogram);
  if (const MetricsPage* metrics = page.metrics()) {
    AddField(fields, "metrics",
             MetricsSince(metrics->staged[part % 2], metrics->staged[1 - part % 2]));
  }
  return fields;
}

}  // namespace gearbox::experiments
