// Remembers which units have left which arms.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gearbox::experiments {

// Why a unit leaves, as events spell it.
inline constexpr char kLeftForCrash[] = "crash";
inline constexpr char kLeftForValidation[] = "validation";
inline constexpr char kLeftForLatency[] = "latency";
inline constexpr char kLeftForModel[] = "model";

// Names one unit's stay in one arm, in 32 hexadecimal digits.
std::string StayId(std::string_view unit_id, std::string_view key, std::string_view arm);

// One of the reasons above, or nothing if the unit is still in the arm.
std::optional<std::string> WhyLeft(const std::string& folder, std::string_view stay_id);

// Counts an offence against the arm, once for each launch, and ends the stay at the `limit`th.
// Returns whether the stay is over.
absl::StatusOr<bool> CountOffence(const std::string& folder, std::string_view stay_id,
                                  std::string_view launch_id, std::string_view reason, int limit);

}  // namespace gearbox::experiments
