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
#include "acceleration/state/crash_marker.h"

namespace gearbox::experiments {

class LaunchFile;
struct Enrolment;

// Nothing here ever stops inference: a failure is a warning. Thread-safe once Enrol has returned.
class Participation final : public CrashMarker::Watcher {
 public:
  using Clock = std::chrono::steady_clock;

  // Borrows `options`.
  Participation(const ServiceOptions& options, std::function<void(const std::string&)> warn);
  ~Participation() override;

  // Lets a decision ask for the unit id and the guardrail's memory.
  void Inform(Situation& situation, bool may_make_unit_id);
  // Logs the exposures. Call it before any back end is touched. Until then the rest does nothing.
  // `decision` must outlive this.
  void Enrol(const Settings& settings, const Situation& situation, const Decision& decision);
  bool is_enrolled() const { return !launches_.empty(); }

  void Observe(const Event& event);
  void Enter(Stage stage) override;
  void Leave(Stage stage) override;

  // Around a run; the second is for one that succeeded. They allocate nothing and make no system
  // call, and outside experiments they do not even read the clock.
  Clock::time_point BeginRun() const { return is_enrolled() ? Clock::now() : Clock::time_point(); }
  void EndRun(Clock::time_point begun) {
    if (is_enrolled()) CountRun(Clock::now() - begun);
  }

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
  void CountRun(std::chrono::nanoseconds time);
  absl::Status Note(const Event& event, Launch& launch);

  const ServiceOptions& options_;
  const std::function<void(const std::string&)> warn_;
  const std::string folder_;  // Empty without a state folder.
  std::optional<std::string> unit_id_;
  bool has_collected_ = false;
  const Decision* decision_ = nullptr;
  Clock::time_point enrolled_at_;
  std::vector<Launch> launches_;

  std::mutex mutex_;
  std::string selected_;
};

}  // namespace gearbox::experiments
