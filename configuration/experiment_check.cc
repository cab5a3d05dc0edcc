#include "configuration/experiment_check.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/status_macros.h"
#include "configuration/encoding/spelling.h"
#include "configuration/policy_check.h"
#include "configuration/policy_tables.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

using encoding::Quoted;

constexpr int kMostCrashes = 100;
constexpr size_t kMaxFilters = 16;
constexpr size_t kMaxFilterRanges = 64;

bool IsShare(double value) { return value >= 0 && value <= 1; }

bool IsRange(double start, double end) { return start >= 0 && start <= end && end <= 1; }

bool IsHashVersion(int version) { return version == 1 || version == 2; }

absl::Status CheckName(absl::string_view field, absl::string_view name) {
  if (name.empty()) return Invalid(field, ": is missing; events and reports refer to it");
  if (name.size() <= kMaxPolicyWordBytes) return absl::OkStatus();
  return OverLimit(field, ": longer than the limit of ", kMaxPolicyWordBytes, " bytes");
}

absl::Status CheckNoRepeats(absl::string_view place, const TextList& candidates) {
  // The built-in one is extra.
  if (candidates.size() > kMaxCandidates + 1) {
    return OverLimit(place, ".candidates: more than the limit of ", kMaxCandidates);
  }
  for (size_t i = 0; i < candidates.size(); ++i) {
    for (size_t earlier = 0; earlier < i; ++earlier) {
      if (View(candidates[earlier]) != View(candidates[i])) continue;
      return Invalid(place, ".candidates[", i, "]: ", Quoted(View(candidates[i])),
                     " is given twice; remove one");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckArms(const schema::Experiment& experiment) {
  const auto& arms = All(experiment.arms());
  if (arms.size() < 2) return Invalid("arms: list the control and at least one other");
  if (arms.size() > kMaxArms) return OverLimit("arms: more than the limit of ", kMaxArms);
  std::vector<absl::string_view> names;
  double total = 0;
  for (const schema::Arm* arm : arms) {
    const std::string place = absl::StrCat("arms[", names.size(), "]");
    const absl::string_view name = View(arm->name());
    GEARBOX_RETURN_IF_ERROR(CheckName(place + ".name", name));
    if (std::find(names.begin(), names.end(), name) != names.end()) {
      return Invalid(place, ".name: ", Quoted(name), " is given twice; give each arm its own");
    }
    if (!IsShare(arm->weight())) {
      return Invalid(place, ".weight: ", arm->weight(), " is not from 0 to 1; half is 0.5");
    }
    if (!View(arm->model()).empty()) {
      GEARBOX_RETURN_IF_ERROR(CheckName(place + ".model", View(arm->model())));
    }
    GEARBOX_RETURN_IF_ERROR(CheckNoRepeats(place, All(arm->candidates())));
    names.push_back(name);
    total += arm->weight();
  }
  // GrowthBook would silently use equal weights in place of these.
  if (total != 0 && (total < 0.99 || total > 1.01)) {
    return Invalid("arms: the weights add up to ", total,
                   "; make that 1, or leave them all out for equal shares");
  }
  const absl::string_view forced = View(experiment.forced_arm());
  if (forced.empty() || std::find(names.begin(), names.end(), forced) != names.end()) {
    return absl::OkStatus();
  }
  return Invalid("forced_arm: no arm is named ", Quoted(forced), "; ",
                 encoding::Suggest(forced, names));
}

absl::Status CheckNamespace(const schema::Namespace* space) {
  if (space == nullptr) return absl::OkStatus();
  if (View(space->name()).empty()) {
    return Invalid("namespace.name: is missing; experiments that exclude each other share it");
  }
  if (IsRange(space->start(), space->end())) return absl::OkStatus();
  return Invalid("namespace: start and end must be from 0 to 1, and in that order");
}

// Null if there is none.
const char* FaultOf(const schema::Filter& filter) {
  if (View(filter.seed()).empty()) return "seed: is missing";
  if (!IsHashVersion(filter.hash_version())) return "hash_version: must be 1 or 2";
  const auto& ranges = All(filter.ranges());
  if (ranges.size() == 0 || ranges.size() > kMaxFilterRanges) return "ranges: list 1 to 64";
  for (const schema::FilterRange* range : ranges) {
    if (IsRange(range->start(), range->end())) continue;
    return "ranges: start and end must be from 0 to 1, and in that order";
  }
  return nullptr;
}

absl::Status CheckFilters(const schema::Experiment& experiment) {
  const auto& filters = All(experiment.filters());
  if (filters.size() > kMaxFilters) {
    return OverLimit("filters: more than the limit of ", kMaxFilters);
  }
  // GrowthBook would silently ignore the namespace.
  if (filters.size() > 0 && experiment.namespace_() != nullptr) {
    return Invalid("filters: cannot be given with namespace; remove one");
  }
  for (size_t i = 0; i < filters.size(); ++i) {
    if (const char* fault = FaultOf(*filters[i])) return Invalid("filters[", i, "].", fault);
  }
  return absl::OkStatus();
}

absl::Status CheckGuardrail(const schema::Guardrail* guardrail) {
  if (guardrail == nullptr) return absl::OkStatus();
  if (guardrail->crashes() < 1 || guardrail->crashes() > kMostCrashes) {
    return Invalid("guardrail.crashes: must be from 1 to ", kMostCrashes);
  }
  if (!std::isfinite(guardrail->max_latency_ms()) || guardrail->max_latency_ms() < 0) {
    return Invalid("guardrail.max_latency_ms: must be a finite number, and not negative");
  }
  if (guardrail->min_runs() < 1) return Invalid("guardrail.min_runs: must be at least 1");
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckExperiment(const schema::Experiment& experiment) {
  GEARBOX_RETURN_IF_ERROR(CheckName("key", View(experiment.key())));
  if (!IsShare(experiment.coverage())) {
    return Invalid("coverage: ", experiment.coverage(), " is not from 0 to 1; a tenth is 0.1");
  }
  if (!IsHashVersion(experiment.hash_version())) {
    return Invalid("hash_version: must be 1 or 2");
  }
  GEARBOX_RETURN_IF_ERROR(CheckArms(experiment));
  GEARBOX_RETURN_IF_ERROR(CheckNamespace(experiment.namespace_()));
  GEARBOX_RETURN_IF_ERROR(CheckFilters(experiment));
  return CheckGuardrail(experiment.guardrail());
}

}  // namespace gearbox
