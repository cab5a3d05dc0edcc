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
// again now and then, in case it has moved to a better core. A negative balance is paid off at the
// same rate, which is therefore about what the trials cost.
constexpr double kIdleCredit = 1.0 / 32;

}  // namespace

int Pace::Quota(int thread, int tasks) const {
  if (threads_[thread].slowness <= kSlow) return kUnlimited;
  if (balance_ < 0) return 0;
  // The rounds that the quick threads need, if this one stops after `taken` tasks.
  const auto rounds = [&](int taken) { return (tasks - taken - 1) / quick_threads_ + 1; };
  int quota = 0;
  while (quota < tasks && (quota + 1) * threads_[thread].slowness < rounds(quota)) ++quota;
  return quota;
}

void Pace::EndRun(double length, double waited) {
  quick_threads_ = 0;
  double saved = 0;
  bool has_come = false;
  for (Record& record : threads_) {
    if (record.slowness > kSlow) {
      saved += record.due_in_run;
      has_come |= record.spent_in_run > 0;
    }
    const double credit = record.due_in_run == 0 ? length * kIdleCredit : 0;
    const double mean = (record.slowness * kMemory + record.spent_in_run + credit) /
                        (kMemory + record.due_in_run + credit);
    record = {std::min(mean, kMostSlowness)};
    if (record.slowness <= kSlow) ++quick_threads_;
  }
  const double change = has_come ? saved - waited : length * kIdleCredit;
  balance_ = std::clamp(balance_ + change, -kMemory, has_come ? kMemory : 0);
}

}  // namespace gearbox::cpu
