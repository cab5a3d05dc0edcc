// What `run` and `bench` share: their flags, and a model that is ready to run on its inputs.

#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/configured_model.h"
#include "tools/array.h"
#include "tools/command.h"
#include "tools/json.h"

namespace gearbox::tools {

inline constexpr int kMaxRuns = 10'000'000;

struct WorkloadFlags {
  // Declares all but --runs, whose meaning differs between commands.
  void AddTo(Command& command);

  std::string model;
  std::string settings;
  std::string settings_type;
  std::string delegate;
  std::optional<int> threads;
  std::vector<std::string> inputs;
  std::string image_mean;
  std::string image_std;
  std::string signature;
  std::string output_dir;
  bool json = false;
};

class Workload {
 public:
  using Duration = std::chrono::nanoseconds;

  // Opens the model, loads its inputs and prepares it. `flags` must outlive the result.
  static absl::StatusOr<Workload> Start(const WorkloadFlags& flags);

  // Prepares the model afresh with the same settings and inputs, under `options`.
  absl::Status Restart(ConfiguredModel::Options options);

  // Fills the inputs and invokes the model. Returns the time of the invocation alone.
  absl::StatusOr<Duration> Run();

  // Writes the outputs to --output-dir, if that is given.
  absl::Status SaveOutputs() const;

  // What ran where. These two need a Run first.
  Json Report() const;
  std::string Describe() const;

  const ConfiguredModel& model() const { return *model_; }
  // From opening the model until it was ready to run, without the time to load inputs.
  Duration init_time() const { return init_time_; }

 private:
  explicit Workload(const WorkloadFlags& flags) : flags_(&flags) {}

  absl::Status Open(ConfiguredModel::Options options);
  absl::Status Prepare();
  absl::Status WithFallbackHint(const absl::Status& failure) const;

  const WorkloadFlags* flags_;
  Settings settings_;
  std::unique_ptr<ConfiguredModel> model_;
  std::vector<Array> inputs_;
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
