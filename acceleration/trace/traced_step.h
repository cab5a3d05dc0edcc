#pragma once

#include <string_view>

#include "acceleration/trace/trace.h"

namespace gearbox {

// Adds its own lifetime to a trace. Without a trace it does not even read the clock.
class TracedStep {
 public:
  // Borrows all four.
  TracedStep(Trace* trace, const char* step, std::string_view candidate, std::string_view model)
      : trace_(trace), step_(step), candidate_(candidate), model_(model) {
    if (trace != nullptr) start_ = Trace::Clock::now();
  }
  TracedStep(const TracedStep&) = delete;
  TracedStep& operator=(const TracedStep&) = delete;
  ~TracedStep() {
    if (trace_ != nullptr) trace_->AddStep(step_, candidate_, model_, start_);
  }

 private:
  Trace* const trace_;
  const char* const step_;
  const std::string_view candidate_;
  const std::string_view model_;
  Trace::Clock::time_point start_;
};

}  // namespace gearbox
