// A timeline of what runners do, in the format that ui.perfetto.dev opens:
//
//   auto trace = gearbox::Trace::ToFile("gearbox.pftrace");
//   if (trace.ok()) options.trace = *trace;
//
// docs/tracing.md says what it shows.

#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "acceleration/record.h"

namespace gearbox {

struct InterpreterParts;

// Thread-safe, and runners may share one. Each thread has a track of its own.
class Trace {
 public:
  using Clock = std::chrono::steady_clock;

  // Replaces the file. It is complete once the trace and its runners are gone, or after Flush.
  static absl::StatusOr<std::shared_ptr<Trace>> ToFile(const std::string& path);

  virtual ~Trace() = default;

  // For the app's own work, on the calling thread. Spans may nest, but must not overlap otherwise.
  virtual void AddSpan(std::string_view name, Clock::time_point start, Clock::time_point end) = 0;
  // Fails if any part of the timeline could not be written.
  virtual absl::Status Flush() = 0;

  // The rest is for Gearbox. `model` is the app's name for it, and may be empty.
  virtual void AddStep(const char* step, std::string_view candidate, std::string_view model,
                       Clock::time_point start) = 0;
  virtual void AddEvent(const Event& event, std::string_view model) = 0;
  // Gives `parts` a profiler and an observer that add ops, and pass everything on to those that it
  // had. The trace must outlive them.
  virtual void AddOpsOf(InterpreterParts& parts) = 0;
};

}  // namespace gearbox
