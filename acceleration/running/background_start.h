#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "acceleration/running/ladder.h"
#include "base/thread.h"

namespace gearbox {

// Ranks, validates and sets up a ladder's best candidate on a thread of its own.
class BackgroundStart {
 public:
  // The ladder is not to be used until done().
  BackgroundStart(Ladder& ladder, Layout layout) : ladder_(ladder), layout_(std::move(layout)) {
    if (!thread_.Start([this] { Work(); })) Work();
  }
  // Abandons validation. A delegate that is being set up in this process cannot be interrupted, and
  // is waited for.
  ~BackgroundStart() {
    if (!done()) ladder_.Cancel();
  }

  bool done() const { return done_.load(std::memory_order_acquire); }
  // Waits. Null if no candidate works.
  std::unique_ptr<Rung> Take() {
    thread_.Join();
    return std::move(rung_);
  }

 private:
  void Work() {
    ladder_.Rank();
    rung_ = ladder_.SetUp(0, layout_, /*past_failures=*/true);
    done_.store(true, std::memory_order_release);
  }

  Ladder& ladder_;
  const Layout layout_;
  std::unique_ptr<Rung> rung_;
  std::atomic<bool> done_{false};
  Thread thread_;  // Last, so that it is joined first.
};

}  // namespace gearbox
