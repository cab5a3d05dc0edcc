// A run that updates caches (see cache_update.h), on an interpreter or in a child process.

#pragma once

#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "acceleration/execution/cache_update.h"
#include "acceleration/execution/io_bindings.h"

namespace gearbox {

// The back end writes this output in a tensor of its own, and only the region is copied from there.
struct CachePatch {
  size_t output;
  const Region* region;
};

// FindCacheUpdates, with `can_be_in_place` set. Both need the entry to fit the interpreter.
std::vector<CacheUpdate> PlanCacheUpdates(const IoBindings& entry,
                                          const DelegatedInterpreter& interpreter);
absl::Status RunWithPatches(IoBindings& entry, DelegatedInterpreter& interpreter,
                            absl::Span<const CachePatch> patches);

// The same two, wherever the interpreter is.
class CacheRunner {
 public:
  virtual std::vector<CacheUpdate> PlanCacheUpdates(const IoBindings& entry) = 0;
  virtual absl::Status RunWithPatches(IoBindings& entry, absl::Span<const CachePatch> patches) = 0;

 protected:
  ~CacheRunner() = default;
};

}  // namespace gearbox
