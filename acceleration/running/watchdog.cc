#include "acceleration/running/watchdog.h"

#include <utility>

namespace gearbox {
namespace {

// Looks are counted in place of time, so that a process which the system froze in the middle of a
// run does not wake to find that run late.
constexpr int kLooksPerTimeout = 4;

}  // namespace

Watchdog::Watchdog(std::chrono::milliseconds timeout, std::function<void()> on_late) {
  thread_.Start([this, timeout, on_late = std::move(on_late)] {
    if (WaitForLateRun(std::chrono::microseconds(timeout) / kLooksPerTimeout)) on_late();
  });
}

Watchdog::~Watchdog() {
  const std::lock_guard lock(mutex_);
  is_closing_ = true;
  closing_.notify_one();
}

bool Watchdog::WaitForLateRun(std::chrono::microseconds interval) {
  std::unique_lock lock(mutex_);
  uint64_t last_seen = 0;
  for (int looks = 0; looks < kLooksPerTimeout;) {
    if (closing_.wait_for(lock, interval, [this] { return is_closing_; })) return false;
    const uint64_t steps = steps_.load(std::memory_order_relaxed);
    looks = std::exchange(last_seen, steps) == steps && steps % 2 == 1 ? looks + 1 : 0;
  }
  return true;
}

}  // namespace gearbox
