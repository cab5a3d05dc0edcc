#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "acceleration/execution/cache_run.h"
#include "acceleration/execution/executor.h"
#include "acceleration/execution/io_bindings.h"

namespace gearbox {

// What a model does for the outputs that are carried over to inputs. This is an interface only so
// that an app which carries nothing does not link CarriedState.
class StateCarrier {
 public:
  virtual ~StateCarrier() = default;

  virtual absl::Status OnEntryAdded(IoBindings& entry) = 0;
  virtual void OnResized(IoBindings& entry, size_t input) = 0;
  // Back to zeros, in the shapes that the app gave.
  virtual void Reset() = 0;

  // In place of IoBindings::Run. If the run `may_be_undone`, what it overwrites is saved first.
  // Another attempt may follow, on any interpreter, before the run is ended.
  virtual absl::Status Run(IoBindings& entry, DelegatedInterpreter& interpreter,
                           bool may_be_undone) = 0;
  virtual absl::Status Run(IoBindings& entry, CacheRunner& runner, bool may_be_undone) = 0;
  // Of the attempt that has just succeeded.
  virtual absl::Span<const CacheWrite> CacheWrites() = 0;
  // Passes the outputs on to the inputs, or else undoes the last attempt.
  virtual void EndRun(bool is_accepted) = 0;
};

}  // namespace gearbox
