// Turns steps into kernels with their arguments set, and queues them.

#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "delegates/gpu/cl/context.h"
#include "delegates/gpu/execution/memory.h"
#include "delegates/gpu/plan/plan.h"

namespace gearbox::gpu {

// One of a step's variants, and one of that variant's work-groups.
struct Choice {
  uint8_t variant = 0;
  uint8_t group = 0;
};

struct Dispatch {
  cl::Context::Kernel kernel;
  Size3 global;
  Size3 local;
};

// The whole text of the program.
std::string SourceOf(const Step& step, const Variant& variant);

class Dispatcher {
 public:
  Dispatcher(cl::Context& context, cl_command_queue queue, const cl::CacheFolder& folder,
             const Memory& memory)
      : context_(context), queue_(queue), folder_(folder), memory_(memory) {}

  absl::StatusOr<Dispatch> Bind(const Step& step, Choice choice) const;

  // Does not allocate.
  absl::Status Enqueue(const Dispatch& dispatch, cl_event* event = nullptr) const;
  // Runs it to the end, and gives the device's own time. The queue must have profiling on.
  absl::StatusOr<std::chrono::nanoseconds> Time(const Dispatch& dispatch) const;
  absl::Status Finish() const;

 private:
  cl::Context& context_;
  cl_command_queue queue_;
  const cl::CacheFolder& folder_;
  const Memory& memory_;
};

}  // namespace gearbox::gpu
