// Chooses tiles and work-groups by timing them on the device.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "delegates/gpu/execution/dispatcher.h"
#include "delegates/gpu/plan/plan.h"

namespace gearbox::gpu {

// One choice for each step. The plan's inputs must be set. Steps
// are tuned from the slowest down, within a budget of time; the rest keep their best guess.
absl::StatusOr<std::vector<Choice>> Tune(const Plan& plan, const Dispatcher& dispatcher);

// Everything about the plan that its tuning depends on: code, sizes and what there is to choose.
std::string DescribeForTuning(const Plan& plan);

std::string EncodeChoices(const std::vector<Choice>& choices);
// Nothing unless they fit the plan.
std::optional<std::vector<Choice>> DecodeChoices(std::string_view bytes, const Plan& plan);

}  // namespace gearbox::gpu
