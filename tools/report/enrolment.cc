#include "tools/report/enrolment.h"

#include <algorithm>
#include <cmath>

#include "acceleration/experiments/event_schema.h"
#include "base/math_constants.h"

namespace gearbox::report {
namespace {

double RunsIn(const std::vector<BucketCount>& histogram) {
  double runs = 0;
  for (const BucketCount& entry : histogram) runs += entry.count;
  return runs;
}

}  // namespace

void Usage::AddRuns(const std::vector<BucketCount>& more) {
  const auto below = [](const BucketCount& a, const BucketCount& b) { return a.bucket < b.bucket; };
  for (const BucketCount& entry : more) {
    const auto place = std::lower_bound(histogram.begin(), histogram.end(), entry, below);
    if (place != histogram.end() && place->bucket == entry.bucket) {
      place->count += entry.count;
    } else {
      histogram.insert(place, entry);
    }
  }
}

void Usage::AddDays(const std::vector<DayCount>& more) {
  const auto below = [](const DayCount& a, const DayCount& b) { return a.key < b.key; };
  // These are most of a report's memory, so they grow by less than a vector would.
  if (const size_t needed = days.size() + more.size(); needed > days.capacity()) {
    days.reserve(needed + days.size() / 4);
  }
  for (const DayCount& entry : more) {
    const auto place = std::lower_bound(days.begin(), days.end(), entry, below);
    if (place != days.end() && place->key == entry.key) {
      place->count += std::min(entry.count, UINT32_MAX - place->count);
    } else {
      days.insert(place, entry);
    }
  }
}

void Usage::AddMetric(const MetricSum& more) {
  auto& [count, sum] = metrics[more.key];
  count += more.count;
  sum += more.sum;
}

void Usage::Merge(const Usage& other) {
  crashes += other.crashes;
  set_ups += other.set_ups;
  set_up_us += other.set_up_us;
  peak_rss_kb = std::max(peak_rss_kb, other.peak_rss_kb);
  fell_back |= other.fell_back;
  withheld |= other.withheld;
  left_arm |= other.left_arm;
  AddRuns(other.histogram);
  for (const auto& [key, total] : other.metrics) AddMetric({key, total.first, total.second});
}

double Usage::Runs() const { return RunsIn(histogram); }

double LogQuantile(const std::vector<BucketCount>& histogram, double share) {
  double rank = share * RunsIn(histogram);
  for (const BucketCount& entry : histogram) {
    if (rank <= entry.count) {
      const double position = entry.bucket + rank / entry.count;
      return position * kLn2 / experiments::kBucketsPerDoubling - std::log(1000.0);
    }
    rank -= entry.count;
  }
  return NAN;
}

}  // namespace gearbox::report
