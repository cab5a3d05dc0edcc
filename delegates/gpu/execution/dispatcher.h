// Turns steps into dispatches: a program, its buffers and its grid.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "delegates/gpu/device/device.h"
#include "delegates/gpu/execution/memory.h"
#include "delegates/gpu/plan/plan.h"

namespace gearbox::gpu {

// One of a step's variants, and one of that variant's work-groups.
struct Choice {
  uint8_t variant = 0;
  uint8_t group = 0;
};

class Dispatcher {
 public:
  Dispatcher(Device& device, Queue& queue, const CacheFolder& folder, const Memory& memory)
      : device_(device), queue_(queue), folder_(folder), memory_(memory) {}

  Queue& queue() const { return queue_; }

  // If its program is new, that program's key is put in `new_program`, which may be null.
  absl::StatusOr<Dispatch> Bind(const Step& step, Choice choice, std::string* new_program) const;
  // Each step of the plan, on several threads if the device gains by that. The keys of the programs
  // that are new are added to `new_programs`.
  absl::StatusOr<std::vector<Dispatch>> BindAll(const Plan& plan,
                                                const std::vector<Choice>& choices,
                                                std::vector<std::string>& new_programs) const;

 private:
  Device& device_;
  Queue& queue_;
  const CacheFolder& folder_;
  const Memory& memory_;
};

}  // namespace gearbox::gpu
