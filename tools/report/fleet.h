// Sums records by device, in any order, counting each once. Its memory grows with the devices.
// devices.sql does the same in a warehouse, and the two must agree.

#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/report/gaps.h"
#include "tools/report/record.h"
#include "tools/report/trial.h"

namespace gearbox::report {

class Fleet {
 public:
  // Returns false for a duplicate. Fails for a record whose design is faulty or lacks its arm.
  absl::StatusOr<bool> Add(const Record& record);

  // Sorted by key. They point into the fleet.
  absl::StatusOr<std::vector<Trial>> Trials(bool include_forced) const;

 private:
  // Text, and the time and sequence number of the event that gave it.
  using Dated = std::tuple<uint64_t, uint64_t, std::string_view>;

  // One unit's time in one arm, either forced or not. Of text that should not vary, the greatest is
  // kept.
  struct Enrolment {
    std::string_view experiment, unit, arm;
    bool is_forced = false;
    std::string_view design, arm_candidate, own_candidates, policy, model, gpu_model, soc_model,
        guardrail;
    Dated last_candidate, first_cause;
    double launches = 0, crashes = 0, set_ups = 0, set_up_us = 0;
    uint64_t peak_rss_kb = 0;
    std::vector<BucketCount> histogram;  // Sorted.
    std::set<const LogCoverage*> logs;
  };

  std::string_view Intern(std::string_view text);
  absl::Status CheckDesign(const Record& record);
  // Also notes which logs it covers, in `record_logs_`.
  bool IsNew(const Record& record);
  void Merge(const Record& record, Enrolment& enrolment);
  static DeviceSummary Summarise(const Enrolment& enrolment);
  absl::Status PlanArms(const std::vector<const Enrolment*>& enrolments, Trial& trial) const;
  absl::StatusOr<Trial> MakeTrial(const std::vector<const Enrolment*>& enrolments,
                                  bool include_forced) const;

  std::unordered_set<std::string> words_;
  std::unordered_map<std::string_view, std::vector<ArmWeight>> designs_;
  std::unordered_map<std::string, LogCoverage> logs_;
  std::unordered_map<std::string, Sequences> seen_rows_;
  std::unordered_map<std::string, Enrolment> enrolments_;
  // Reused, to spare allocations for each line.
  std::string key_;
  std::vector<const LogCoverage*> record_logs_;
};

}  // namespace gearbox::report
