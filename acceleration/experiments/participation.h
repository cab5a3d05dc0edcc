// One launch's part in its policy's experiments: the unit id, the events and the guardrail.

#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "acceleration/experiments/metric.h"
#include "acceleration/policy/decision.h"
#include "acceleration/record.h"
#include "acceleration/service_options.h"
#include "base/fork_safety.h"

namespace gearbox::experiments {

class LaunchFile;
struct Enrolment;

// What events say of a launch, beside its settings and its decision.
struct Circumstances {
  // Of the model that the app opened, whichever variant runs.
  std::string model_name;
  std::string model_fingerprint;
  bool is_variant_unusable = false;
  // The candidates that the history excludes, and those of them that failed validation.
  std::set<std::string> barred;
  std::set<std::string> failed_validation;
};

// Nothing here ever stops inference: a failure is a warning. Thread-safe once Enrol has returned.
// A forked child logs nothing, since the launch is its parent's.
class Participation {
 public:
  using Clock = std::chrono::steady_clock;

  // Borrows `options`.
  Participation(const ServiceOptions& options, std::function<void(const std::string&)> warn);
  ~Participation();

  // Lets a decision ask for the unit id and the guardrail's memory.
  void Inform(DecisionInputs& inputs, bool may_make_unit_id);
  // Logs the exposures. Call it before any back end is touched. Until then the rest does nothing.
  // `decision` must outlive this.
  void Enrol(const Settings& settings, const DecisionInputs& inputs, const Decision& decision,
             const Circumstances& circumstances);
  bool is_enrolled() const { return !launches_.empty() && !fork_.HasForked(); }
  // What its crash markers must carry. 0 unless it is enrolled.
  uint32_t launch_number() const { return is_enrolled() ? launch_number_ : 0; }

  void Observe(const Event& event);

  // For timing a run. They allocate nothing and make no system call, and outside experiments the
  // clock is not even read.
  Clock::time_point Now() const { return is_enrolled() ? Clock::now() : Clock::time_point(); }
  void CountRun(std::chrono::nanoseconds time);

  // Checks the metric even outside experiments, so that an app's mistake shows before one starts.
  absl::Status LogMetric(const Metric& metric, double value);
  // How far one run's outputs were from the CPU kernels'.
  void LogDisagreement(double value);

 private:
  struct Launch {
    std::unique_ptr<LaunchFile> file;
    std::string first_candidate;
    std::set<std::string> own_candidates;  // Those of its arm that the control lacks.
    bool runs_own_model = false;           // A variant that only its arm has.
  };

  const std::string& UnitId(bool may_make);
  void CollectEarlierLaunches();
  std::string Dimensions() const;
  void Begin(const schema::Policy& policy, const Enrolment& enrolment,
             const ArmAssignment& assignment, const Decision& decision,
             const Circumstances& circumstances, const std::string& common_fields);
  absl::Status Note(const Event& event, Launch& launch);

  const ServiceOptions& options_;
  const std::function<void(const std::string&)> warn_;
  const std::string folder_;  // Empty without a state folder.
  std::optional<std::string> unit_id_;
  bool has_collected_ = false;
  const Decision* decision_ = nullptr;
  Clock::time_point enrolled_at_;
  std::vector<Launch> launches_;
  uint32_t launch_number_ = 0;
  const ForkDetector fork_;

  std::mutex mutex_;
  std::string selected_;

  // Never held for long, so that logging a metric does not wait for a file.
  ForkSafeMutex metrics_mutex_;
  std::vector<std::string> metric_keys_;  // The app's, in the order of their slots.
};

}  // namespace gearbox::experiments
