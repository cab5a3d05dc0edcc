// The inputs that candidates are tried on, and what the CPU kernels make of them.

#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/execution/delegated_interpreter.h"
#include "acceleration/validation/graph_analysis.h"
#include "acceleration/validation/plan.h"
#include "acceleration/validation/seeded_inputs.h"
#include "acceleration/validation/trial_process.h"

namespace gearbox {

struct Trial {
  std::string label;  // Such as "run 3 (seeded inputs)".
  TensorCopies inputs;
  // From the CPU kernels and from the app. Either is empty if there are none.
  TensorCopies cpu_outputs;
  TensorCopies golden_outputs;
  bool is_sample = false;
  bool is_unusual = false;  // As in SeededInputs.
};

// Trials are run in order and from a fresh start, so that state carries over as it does in an app.
class Reference {
 public:
  // Runs the CPU kernels. Borrows `config` and `entry`.
  Reference(const TrialConfig& config, const EntryPoint& entry, const ValidationPlan& plan,
            const std::vector<ValidationSample>& samples, bool has_seeded_inputs);

  const std::vector<Trial>& trials() const { return trials_; }
  // Even a slow candidate must do this many.
  size_t required_trials() const { return required_trials_; }
  // For all trials.
  std::chrono::nanoseconds cpu_time() const { return cpu_time_; }
  // What could not be used, and why.
  const std::vector<std::string>& warnings() const { return warnings_; }
  bool is_stateful() const { return is_stateful_; }
  bool has_seeded_inputs() const { return has_seeded_inputs_; }
  Sensitivity SensitivityAt(Precision precision) const;

 private:
  friend class ReferenceReplay;
  class Watcher;

  absl::Status Restart();
  absl::StatusOr<TensorCopies> Run(const TensorCopies& inputs, Watcher& watcher);
  void Add(Trial trial);
  void Forget();
  void AddSample(const ValidationSample& sample, size_t number, InputSeeder& seeder);
  void AddSeeded(const InputSeeder& seeder, std::optional<int> wanted);
  bool TrySeeded(const InputSeeder& seeder, int index, bool must_be_finite);
  bool HasEnough(size_t seeded) const;

  const TrialConfig& config_;
  const EntryPoint& entry_;
  std::unique_ptr<DelegatedInterpreter> cpu_;
  absl::Status cpu_status_;  // Whether it can run the model at all.
  const bool has_seeded_inputs_;
  bool is_stateful_ = false;
  std::vector<Trial> trials_;
  size_t required_trials_ = 0;
  size_t bytes_ = 0;
  int least_caution_ = 0;
  std::chrono::nanoseconds cpu_time_{};
  std::vector<std::string> warnings_;
};

// Reruns of a reference's trials. With probes, the CPU kernels carry on from the candidate's own
// values at each probe, so that the steps after it are judged apart from those before.
class ReferenceReplay {
 public:
  // For each trial that the candidate ran, `actual` has its outputs and then its probes.
  ReferenceReplay(Reference& reference, Precision precision, std::vector<Probe> probes,
                  const std::vector<TensorCopies>& actual)
      : reference_(reference), precision_(precision), probes_(std::move(probes)), actual_(actual) {}

  // The outputs, then what the CPU kernels had at the probes. `round` and `strength` are as for
  // Rerun; a strength of 0 adds no errors.
  absl::StatusOr<TensorCopies> Replay(size_t trial, int round, int strength);

 private:
  absl::StatusOr<TensorCopies> RunOne(size_t trial, int round, int strength);

  Reference& reference_;
  Precision precision_;
  std::vector<Probe> probes_;
  const std::vector<TensorCopies>& actual_;
  // A stateful model's trials can only be replayed together.
  std::map<std::pair<int, int>, std::vector<absl::StatusOr<TensorCopies>>> sequences_;
};

}  // namespace gearbox
