// What `run` and `bench` share: their flags, and a model that is ready to run on its inputs.

#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/execution/tensor_copy.h"
#include "acceleration/runner.h"
#include "base/json.h"
#include "tools/array.h"
#include "tools/command.h"
#include "tools/inputs.h"
#include "tools/provider_flags.h"
#include "tools/update_flags.h"

namespace gearbox::tools {

inline constexpr int kMaxRuns = 10'000'000;
inline constexpr int kMaxThreads = 256;

struct WorkloadFlags {
  // Declares all but --runs, whose meaning differs between commands.
  void AddTo(Command& command, bool has_outputs = true);

  ModelArgument model;
  std::string settings;
  std::string settings_type;
  std::string delegate;
  ProviderFlags providers;
  std::optional<int> threads;
  std::vector<std::string> inputs;
  std::vector<InputLayer> input_layers;  // In place of `inputs`.
  std::string image_mean;
  std::string image_std;
  std::string signature;
  std::vector<std::string> carried;
  std::string output_dir;
  std::string trace;
  std::string state_dir;
  std::string unit_id;
  std::vector<std::string> arms;
  std::vector<std::string> dimensions;
  std::vector<std::string> variants;
  std::string compatibility_db;
  std::vector<std::string> attributes;
  UpdateFlags updates;
  bool json = false;
  bool wants_labels = false;   // Whether to read those in the model's metadata.
  bool takes_samples = false;  // Whether `inputs` may give several, as SplitIntoSamples reads them.
};

// The labels that a model's metadata gives one of its outputs.
struct OutputLabels {
  Labels labels;
  bool name_values;  // As in TensorMetadata.
};

class Workload {
 public:
  using Duration = std::chrono::nanoseconds;

  // Opens the model, loads its inputs and prepares it. `flags` must outlive the result.
  static absl::StatusOr<Workload> Start(const WorkloadFlags& flags);

  // Only loads the settings and the inputs, for a command that opens the model in its own way.
  static absl::StatusOr<Workload> Load(const WorkloadFlags& flags);
  const Settings& settings() const { return settings_; }
  // The inputs from files, each set with its own shapes. Runs use the first.
  const std::vector<TensorCopies>& samples() const { return samples_; }
  // `options` with all that the flags and the inputs say.
  absl::StatusOr<RunnerOptions> Options(RunnerOptions options) const;

  // Prepares the model afresh with the same settings and inputs, under `options`.
  absl::Status Restart(RunnerOptions options);
  // Frees the model until the next Restart.
  void Close() { runner_.reset(); }

  // Fills the inputs and invokes the model. Returns the time of the invocation alone.
  absl::StatusOr<Duration> Run();

  // Writes the outputs to --output-dir and ends the --trace file, if those are given.
  absl::Status SaveOutputs() const;

  // What ran where, or would before a Run.
  Json Report() const;
  std::string Describe() const;

  Runner& runner() const { return *runner_; }
  std::vector<TensorView> outputs() const;
  // By position.
  const std::map<size_t, OutputLabels>& output_labels() const { return output_labels_; }
  // How many times a candidate has been taken up.
  int selections() const { return progress_->selections; }
  // From opening the model until it was ready to run, without the time to load inputs.
  Duration init_time() const { return init_time_; }

 private:
  explicit Workload(const WorkloadFlags& flags) : flags_(&flags) {}

  // What the runner's events have told.
  struct Progress {
    std::atomic<int> selections{0};
    std::atomic<Outcome> last_failure{Outcome::kOk};
  };

  bool IsRaw() const { return !flags_->delegate.empty(); }
  absl::Status LoadInputs(const ModelOutline& model, const Normalization& normalization,
                          const Metadata& metadata);
  void LoadOutputLabels(const ModelOutline& model, const Metadata& metadata);
  absl::StatusOr<std::unique_ptr<Runner>> OpenRunner(RunnerOptions options) const;
  absl::Status Open(RunnerOptions options);
  absl::Status CarryOver();
  bool IsCarried(size_t input) const;
  absl::Status WithFallbackHint(const absl::Status& failure) const;

  const WorkloadFlags* flags_;
  Settings settings_;
  std::vector<Array> inputs_;
  bool has_random_inputs_ = false;
  std::map<size_t, OutputLabels> output_labels_;
  std::vector<TensorCopies> samples_;
  std::shared_ptr<Progress> progress_ = std::make_shared<Progress>();
  std::shared_ptr<Trace> trace_;
  std::unique_ptr<Runner> runner_;
  Duration init_time_{};
  std::optional<Duration> first_result_time_;
};

// To the nanosecond, for reports.
inline double Microseconds(Workload::Duration time) {
  return static_cast<double>(time.count()) / 1e3;
}
inline double Milliseconds(Workload::Duration time) {
  return static_cast<double>(time.count()) / 1e6;
}

// "1.234 ms".
std::string FormatTime(Workload::Duration time);

}  // namespace gearbox::tools
