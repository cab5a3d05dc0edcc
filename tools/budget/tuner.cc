#include "tools/budget/tuner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "acceleration/policy/precision.h"
#include "acceleration/policy/protection.h"
#include "base/status_macros.h"

namespace gearbox::budget {
namespace {

bool TakesPrecisions(const Candidate& candidate) {
  return !candidate.is_cpu() && IsBuiltInCpu(candidate, PluginRegistry::Global()) &&
         PrecisionOf(WithMix(candidate, {})) == Precision::kSingle;
}

}  // namespace

absl::StatusOr<std::optional<Candidate>> Tuner::AddMix(
    std::vector<Candidate>& candidates, absl::FunctionRef<void(const std::string&)> progress) {
  const auto is_exact = [](const Candidate& one) {
    return TakesPrecisions(one) && PrecisionOf(one) == Precision::kSingle;
  };
  auto found = std::find_if(candidates.begin(), candidates.end(), is_exact);
  if (found == candidates.end()) {
    found = std::find_if(candidates.begin(), candidates.end(), TakesPrecisions);
    if (found == candidates.end()) {
      search_.why_empty = "the settings allow neither XNNPACK nor CpuPlugin";
      return std::nullopt;
    }
    Candidate exact = WithMix(*found, {});
    exact.name += "+fp32";
    found = candidates.insert(found, std::move(exact));
  }
  const Candidate base = *found = WithMix(*found, {});
  candidates.erase(std::remove_if(candidates.begin(), candidates.end(), NamesLayers),
                   candidates.end());
  GEARBOX_ASSIGN_OR_RETURN(search_, SearchMix(meter_, base, max_error_, progress));
  if (search_.mix.empty()) return std::nullopt;
  Candidate mixed = WithMix(base, search_.mix);
  mixed.name += "+mixed";
  return mixed;
}

void Tuner::RequireMargin(std::vector<Assessment>& ranking) {
  for (Assessment& one : ranking) {
    if (!one.measurement || PrecisionOf(*one.candidate) == Precision::kSingle) continue;
    const absl::StatusOr<Errors> errors =
        meter_.obstacle().empty() ? meter_.Measure(*one.candidate) : Unsupported(meter_.obstacle());
    if (errors.ok()) errors_[one.candidate->name] = *errors;
    if (errors.ok() && errors->predicted <= max_error_) continue;
    one.measurement.reset();
    one.verdict = {
        one.candidate->name, errors.ok() ? Outcome::kWrong : Outcome::kExecutionError,
        errors.ok() ? absl::StrCat("its error is ", errors->largest, " on the samples, and may be ",
                                   errors->predicted, " on other inputs")
                    : std::string(errors.status().message())};
  }
}

std::optional<Errors> Tuner::ErrorsOf(const Candidate& candidate) const {
  const auto found = errors_.find(candidate.name);
  return found == errors_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace gearbox::budget
