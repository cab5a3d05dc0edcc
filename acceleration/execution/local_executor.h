// Runs a model in this process, in Gearbox's own interpreter.

#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "acceleration/execution/executor.h"
#include "acceleration/execution/io_bindings.h"
#include "acceleration/execution/state_carrier.h"

namespace gearbox {

// A runner's tensors and variables. Use it from one thread at a time, except as ModelInstance says.
class LocalModel final : public ModelInstance {
 public:
  // Isolation is a library of its own, so that only an app which wants it carries it.
  struct ChildSupport {
    absl::StatusOr<std::unique_ptr<Executor>> (*create)(LocalModel& model, LaunchContext& launch,
                                                        const Candidate& candidate,
                                                        const ChildOptions& options);
    IoTensor::Allocator allocate;  // Of memory that a child can map.
  };
  // `support` is borrowed for ever.
  static void SetChildSupport(const ChildSupport& support);

  // Borrows what `parts` points at. `signature` names the first entry point, and `shapes` replace
  // the model's own.
  static absl::StatusOr<std::unique_ptr<LocalModel>> Create(InterpreterParts parts,
                                                            const std::string& signature,
                                                            const InputShapes& shapes = {});
  ~LocalModel() override { delete spare_.load(); }

  // Reads the whole file, for its fingerprint. May be called on any thread.
  ModelFacts Describe();

  const std::vector<std::string>& signature_keys() const { return signature_keys_; }
  // The result lives as long as the model.
  absl::StatusOr<IoBindings*> AddEntry(const std::string& signature);
  std::list<IoBindings>& entries() { return entries_; }
  IoBindings& first_entry() { return entries_.front(); }
  // The entry point that the next calls of the executor are about.
  void SetCurrent(IoBindings& entry) { current_ = &entry; }
  IoBindings& current() const { return *current_; }
  // For an executor whose Bind has succeeded.
  void OnBound(DecisionLog& log, const Executor& executor);

  const InterpreterParts& parts() const { return parts_; }
  // Null unless the app carries an output over.
  StateCarrier* carrier() const { return carrier_.get(); }
  void SetCarrier(std::unique_ptr<StateCarrier> carrier) { carrier_ = std::move(carrier); }

  // Whether a run leaves anything for the next: variables, or outputs that are carried over.
  bool has_state() const { return has_variables_ || carrier_ != nullptr; }
  // Whether the app may stop the run in progress, which must then leave no trace.
  bool may_be_stopped() const {
    return parts_.resources.stop != nullptr && parts_.resources.stop->is_armed();
  }
  // As it was at the last SaveState.
  ModelState& state() { return state_; }
  // Back to a model that has never run.
  void ResetState();

  absl::StatusOr<std::unique_ptr<Executor>> CreateExecutor(LaunchContext& launch,
                                                           const Candidate& candidate) override;
  absl::StatusOr<std::unique_ptr<Executor>> CreateChildExecutor(
      LaunchContext& launch, const Candidate& candidate, const ChildOptions& options) override;
  void ExpectChild() override;
  absl::StatusOr<ReferenceModel> ReferenceFor(const EntryShapes& graph) override;
  Layout layout() const override;
  Layout bound_layout() const override;
  RunTensors last_run() const override;
  void OnSelected(LaunchContext& launch, const Candidate& candidate, Executor& executor) override;

 private:
  friend class LocalExecutor;

  LocalModel(InterpreterParts parts, std::unique_ptr<DelegatedInterpreter> first, EntryPoint entry);
  absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> TakeInterpreter();
  Layout WithBoundEntries(Layout layout) const;

  const InterpreterParts parts_;
  std::vector<std::string> signature_keys_;
  bool has_variables_ = false;
  ModelState state_;
  std::list<IoBindings> entries_;
  IoBindings* current_;
  std::vector<const IoBindings*> in_use_;  // Those that have been bound, the latest first.
  std::unique_ptr<StateCarrier> carrier_;
  IoTensor::Allocator allocator_ = nullptr;
  // Owned, and without delegates. Opening a model builds its graph only once.
  std::atomic<DelegatedInterpreter*> spare_;
};

}  // namespace gearbox
