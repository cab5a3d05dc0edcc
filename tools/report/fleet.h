// Sums records by device, in any order, counting each once. Its memory grows with the devices and
// the days on which each is active. devices.sql does the same in a warehouse, and the two must
// agree.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/report/enrolment.h"
#include "tools/report/trial.h"

namespace gearbox::report {

// By the devices' clocks, in milliseconds since 1970.
struct Period {
  bool Holds(uint64_t time_ms) const { return from_ms <= time_ms && time_ms < until_ms; }

  uint64_t from_ms = 0;
  uint64_t until_ms = UINT64_MAX;
};

class Fleet {
 public:
  enum class Added : uint8_t { kCounted, kDuplicate, kOutsidePeriod };

  // Records outside the period only show that no event is missing.
  explicit Fleet(Period period) : period_(period) {}

  // Fails for a record whose design is faulty or lacks its arm.
  absl::StatusOr<Added> Add(const Record& record);

  // Sorted by key. They point into the fleet.
  absl::StatusOr<std::vector<Trial>> Trials(bool include_forced) const;

 private:
  std::string_view Intern(std::string_view text);
  absl::Status CheckDesign(const Record& record);
  // Also notes which logs it covers, in `record_logs_`.
  bool IsNew(const Record& record);
  void Merge(const Record& record, Enrolment& enrolment);
  void MergeUsage(const Record& record, Enrolment& enrolment);
  absl::Status PlanArms(const std::vector<const Enrolment*>& enrolments, Trial& trial) const;
  absl::StatusOr<Trial> MakeTrial(const std::vector<const Enrolment*>& enrolments,
                                  bool include_forced) const;

  const Period period_;
  int64_t straddling_rows_ = 0;  // Partly in the period.
  std::unordered_set<std::string> words_;
  std::unordered_map<std::string_view, std::vector<ArmWeight>> designs_;
  std::unordered_map<std::string_view, std::string_view> model_names_;  // By fingerprint.
  std::unordered_map<std::string, LogCoverage> logs_;
  std::unordered_map<std::string, Sequences> seen_rows_;
  std::unordered_map<std::string, Enrolment> enrolments_;
  // Reused, to spare allocations for each line.
  std::string key_;
  std::vector<const LogCoverage*> record_logs_;
};

}  // namespace gearbox::report
