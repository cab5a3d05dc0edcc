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

#include "acceleration/policy/decision.h"
#include "acceleration/record.h"
#include "acceleration/service_options.h"
#include "base/fork_safety.h"

namespace gearbox::experiments {

class LaunchFile;
struct Enrolment;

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
  // `decision` must outlive this. `failed_validation` names the candidates that it excludes for
  // that reason.
  void Enrol(const Settings& settings, const DecisionInputs& inputs, const Decision& decision,
             const std::set<std::string>& failed_validation);
  bool is_enrolled() const { return !launches_.empty() && !fork_.HasForked(); }
  // What its crash markers must carry. 0 unless it is enrolled.
  uint32_t launch_number() const { return is_enrolled() ? launch_number_ : 0; }

  void Observe(const Event& event);

  // For timing a run. They allocate nothing and make no system call, and outside experiments the
  // clock is not even read.
  Clock::time_point Now() const { return is_enrolled() ? Clock::now() : Clock::time_point(); }
  void CountRun(std::chrono::nanoseconds time);

 private:
  struct Launch {
    std::unique_ptr<LaunchFile> file;
    std::string first_candidate;
    std::set<std::string> own_candidates;  // Those of its arm that the control lacks.
  };

  const std::string& UnitId(bool may_make);
  void CollectEarlierLaunches();
  void Begin(const schema::Policy& policy, const Enrolment& enrolment,
             const ArmAssignment& assignment, const Decision& decision,
             const std::string& common_fields);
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
};

}  // namespace gearbox::experiments
