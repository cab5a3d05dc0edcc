#include "acceleration/state/watchdog.h"

#include <utility>

namespace gearbox {

Watchdog::Watchdog(Duration interval, std::function<void(Duration)> on_busy) {
  thread_.Start([this, interval, on_busy = std::move(on_busy)] { Watch(interval, on_busy); });
}

Watchdog::~Watchdog() {
  const std::lock_guard lock(mutex_);
  is_closing_ = true;
  woken_.notify_one();
}

void Watchdog::Wake() {
  const std::lock_guard lock(mutex_);
  is_asleep_ = false;
  woken_.notify_one();
}

void Watchdog::Watch(Duration interval, const std::function<void(Duration)>& on_busy) {
  std::unique_lock lock(mutex_);
  Duration busy{};
  while (!woken_.wait_for(lock, interval, [this] { return is_closing_; })) {
    const uint64_t steps = steps_;
    if (std::exchange(last_seen_, steps) != steps) {
      busy = {};
    } else if (steps % 2 == 1) {
      on_busy(busy += interval);
    } else {
      // A step that comes too early to see this flag is seen by the predicate.
      is_asleep_ = true;
      woken_.wait(lock, [this] { return is_closing_ || HasMovedOn(); });
      is_asleep_ = false;
    }
  }
}

}  // namespace gearbox
