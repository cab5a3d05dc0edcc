// The two interfaces that fallback works through: what is replaced when the back end changes, and
// what stays.

#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "acceleration/execution/delegated_interpreter.h"
#include "acceleration/launch_context.h"
#include "runtime/model_state.h"

namespace gearbox {

inline constexpr char kTookNoNode[] = "it took no node of the graph";

struct EntryShapes {
  EntryPoint entry;
  InputShapes shapes;  // Of every input.
};
// The entry points that an executor must be ready for. Delegates are applied under the first.
using Layout = std::vector<EntryShapes>;

// A model under one candidate, with no fallback. Use it from one thread at a time.
class Executor {
 public:
  virtual ~Executor() = default;

  // Sets the back end up for these shapes. It touches nothing of the instance, so it may run beside
  // another executor's runs. After a failure the executor is only fit to be destroyed.
  virtual absl::Status Prepare(const Layout& layout) = 0;
  // Whether it has a delegate, and that delegate has no node.
  virtual bool IsIdle() const = 0;
  // For the record, once prepared.
  virtual PlacementReport placement() const { return {}; }
  // What to call the last failure. Only an executor that outlives its delegate knows of more than
  // errors.
  virtual Outcome OutcomeOfFailure(Outcome usual) const { return usual; }

  // Connects it to the tensors of the instance's current entry point, once prepared for them.
  virtual absl::Status Bind() = 0;
  // False after a resize, or if the current entry point is another.
  virtual bool IsBound() const = 0;

  // Needs IsBound. A failure leaves the inputs as they were, if SaveState came before it.
  // kCancelled is no failure: it means that the app has stopped the run.
  virtual absl::Status Run() = 0;
  // The run's results have been accepted.
  virtual absl::Status Commit() { return absl::OkStatus(); }

  // Copy the model's variables to the instance, and back from it.
  virtual absl::Status SaveState() = 0;
  virtual void RestoreState() = 0;
  // Whether it keeps the variables of the last accepted run by itself. SaveState then need
  // not come before a run, and until Commit gives what it would have.
  virtual bool keeps_state() const { return false; }

  // Frees what the next run can make again without validating or packing. It stays bound.
  virtual void TrimMemory() {}
};

// What a run wrote to a cache that is carried over. Its input and its output both show the cache as
// it is after the run, which gives the same results as before it.
struct CacheWrite {
  size_t input;
  size_t output;
  std::string_view values;
};

// The tensors of the run that has just ended.
struct RunTensors {
  const EntryPoint& entry;
  absl::Span<TfLiteTensor* const> inputs;  // As they were before it.
  absl::Span<TfLiteTensor* const> outputs;
  const ModelState* state;  // Before it. May be null.
  absl::Span<const CacheWrite> cache_writes;
};

// A graph as a model of its own, which Gearbox's interpreter can run as the reference.
struct ReferenceModel {
  InterpreterParts parts;
  EntryShapes inputs;
  std::shared_ptr<const void> owner;  // Of what `parts` points at, unless that outlives the launch.
};

class ReferenceSource {
 public:
  virtual ~ReferenceSource() = default;

  // For validation and the guard. kUnimplemented if there can be none.
  virtual absl::StatusOr<ReferenceModel> ReferenceFor(const EntryShapes& graph) = 0;
};

struct ChildOptions {
  std::string program;                                   // As ValidationOptions::child_program.
  std::optional<std::chrono::nanoseconds> set_up_limit;  // For each step. It has a default.
};

// The tensors and the state of a model, or of a part of one. They outlast any executor.
class ModelInstance : public ReferenceSource {
 public:
  // kUnavailable if the back end is.
  virtual absl::StatusOr<std::unique_ptr<Executor>> CreateExecutor(LaunchContext& launch,
                                                                   const Candidate& candidate) = 0;
  // One whose delegate lives in a child process. kUnavailable if there can be none.
  virtual absl::StatusOr<std::unique_ptr<Executor>> CreateChildExecutor(
      LaunchContext& launch, const Candidate& candidate, const ChildOptions& options) = 0;
  // Tells that such an executor may be bound to it.
  virtual void ExpectChild() {}

  // The current entry point at its present shapes, and then the others that are in use.
  virtual Layout layout() const = 0;
  // Those in use, at the shapes that they were last bound with.
  virtual Layout bound_layout() const = 0;
  virtual RunTensors last_run() const = 0;
  // A part of a model has no time that experiments can compare, and a delegate may leave it alone.
  virtual bool is_whole_model() const { return true; }
  // Whether executors may be set up on a thread of Gearbox's. CreateExecutor, ReferenceFor and
  // OnFailed are then called on it.
  virtual bool can_select_in_background() const { return true; }

  // What to tell the launch's log.
  virtual void OnFailed(LaunchContext& launch, const Failure& failure) {
    launch.log().OnFailed(failure);
  }
  virtual void OnSelected(LaunchContext& launch, const Candidate& candidate,
                          Executor& executor) = 0;
};

}  // namespace gearbox
