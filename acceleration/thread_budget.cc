#include "acceleration/thread_budget.h"

#include <algorithm>
#include <chrono>

namespace gearbox {
namespace {

// A StopToken wakes nobody, so one who waits looks at it this often.
constexpr std::chrono::milliseconds kStopCheckPeriod(1);

}  // namespace

bool ThreadBudget::Acquire(int count, const StopToken* stop) {
  count = std::min(count, threads_);
  State& state = state_.get();
  std::unique_lock lock(state.mutex);
  const auto has_room = [&] { return state.in_use + count <= threads_; };
  if (!state.waiting.empty() || !has_room()) {
    const auto place = state.waiting.insert(state.waiting.end(), count);
    const auto is_turn = [&] { return place == state.waiting.begin() && has_room(); };
    while (!is_turn() && (stop == nullptr || !stop->IsRequested())) {
      state.changed.wait_for(lock, kStopCheckPeriod);
    }
    const bool is_served = is_turn();
    state.waiting.erase(place);
    state.changed.notify_all();
    if (!is_served) return false;
  }
  state.in_use += count;
  return true;
}

void ThreadBudget::Release(int count) {
  State& state = state_.get();
  const std::lock_guard lock(state.mutex);
  state.in_use -= std::min(count, threads_);
  if (!state.waiting.empty()) state.changed.notify_all();
}

}  // namespace gearbox
