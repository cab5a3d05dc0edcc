// LiteRT's profiler that keeps events, for Interpreter::SetProfiler.

#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "runtime/profiler.h"

namespace tflite::profiling {
inline namespace gearbox_abi {

inline constexpr uint32_t kInvalidEventHandle = UINT32_MAX - 1;

struct ProfileEvent {
  using EventType = tflite::Profiler::EventType;

  std::string tag;
  uint64_t begin_timestamp_us;  // On the steady clock.
  uint64_t elapsed_time;        // In microseconds.
  EventType event_type;
  int64_t event_metadata;        // For an op, its node's index.
  int64_t extra_event_metadata;  // For an op, its subgraph's index.
};

// Keeps the events between StartProfiling and StopProfiling. Once it is full it keeps no more,
// unless it `may_grow`. Not thread-safe.
class BufferedProfiler : public tflite::Profiler {
 public:
  explicit BufferedProfiler(uint32_t max_events, bool may_grow = false)
      : max_events_(may_grow ? kInvalidEventHandle : max_events) {}

  void StartProfiling() { is_on_ = true; }
  void StopProfiling() { is_on_ = false; }
  // Stops, and forgets all events.
  void Reset() {
    StopProfiling();
    events_.clear();
  }

  // In the order in which they began. They last until Reset.
  std::vector<const ProfileEvent*> GetProfileEvents() const {
    std::vector<const ProfileEvent*> events;
    events.reserve(events_.size());
    for (const ProfileEvent& event : events_) events.push_back(&event);
    return events;
  }

  using Profiler::AddEvent;
  using Profiler::BeginEvent;

  uint32_t BeginEvent(const char* tag, EventType type, int64_t metadata,
                      int64_t extra_metadata) override {
    if (!is_on_ || events_.size() >= max_events_) return kInvalidEventHandle;
    events_.push_back({tag, Now(), 0, type, metadata, extra_metadata});
    return static_cast<uint32_t>(events_.size() - 1);
  }

  void EndEvent(uint32_t handle) override {
    if (handle >= events_.size()) return;
    events_[handle].elapsed_time = Now() - events_[handle].begin_timestamp_us;
  }

  void EndEvent(uint32_t handle, int64_t metadata, int64_t extra_metadata) override {
    if (handle >= events_.size()) return;
    EndEvent(handle);
    events_[handle].event_metadata = metadata;
    events_[handle].extra_event_metadata = extra_metadata;
  }

  void AddEvent(const char* tag, EventType type, uint64_t microseconds, int64_t metadata,
                int64_t extra_metadata) override {
    const uint32_t handle = BeginEvent(tag, type, metadata, extra_metadata);
    if (handle < events_.size()) events_[handle].elapsed_time = microseconds;
  }

 private:
  static uint64_t Now() {
    return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  }

  const uint32_t max_events_;
  bool is_on_ = false;
  std::deque<ProfileEvent> events_;
};

// In LiteRT this records nothing unless the program is built with TFLITE_PROFILING_ENABLED.
using Profiler = BufferedProfiler;

}  // namespace gearbox_abi
}  // namespace tflite::profiling
