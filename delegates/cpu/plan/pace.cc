#include "delegates/cpu/plan/pace.h"

#include <algorithm>

namespace gearbox::cpu {
namespace {

// The past counts as this much work. It is several of a scheduler's time slices, so that losing the
// processor once changes little.
constexpr double kMemory = 20e6;
// One long interruption says no more than this.
constexpr double kMostSlowness = 8;
// A thread that did nothing is taken to have kept pace for this share of the run. It is thus tried
// again now and then, in case it has moved to a better core.
constexpr double kIdleCredit = 1.0 / 32;

}  // namespace

int Pace::Quota(int thread, int tasks) const {
  if (threads_[thread].slowness <= kSlow) return kUnlimited;
  // The rounds that the quick threads need, if this one stops after `taken` tasks.
  const auto rounds = [&](int taken) { return (tasks - taken - 1) / quick_threads_ + 1; };
  int quota = 0;
  while (quota < tasks && (quota + 1) * threads_[thread].slowness < rounds(quota)) ++quota;
  return quota;
}

void Pace::EndRun(double length) {
  quick_threads_ = 0;
  for (Record& record : threads_) {
    const double credit = record.due_in_run == 0 ? length * kIdleCredit : 0;
    const double mean = (record.slowness * kMemory + record.spent_in_run + credit) /
                        (kMemory + record.due_in_run + credit);
    record = {std::min(mean, kMostSlowness)};
    if (record.slowness <= kSlow) ++quick_threads_;
  }
}

}  // namespace gearbox::cpu
