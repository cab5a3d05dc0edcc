// Tests a policy's conditions against a inputs.

#pragma once

#include <cstdint>

#include "acceleration/policy/decision_inputs.h"
#include "configuration/policy_tables.h"

namespace gearbox {

enum class Truth : uint8_t {
  kFalse,
  // Those that this version understands hold, and there are others.
  kUnknown,
  kTrue,
};

// Null is an empty list, which is true. Facts that may cost a probe are asked for last.
Truth Evaluate(const ConditionList* conditions, const DecisionInputs& inputs);

inline bool AllHold(const ConditionList* conditions, const DecisionInputs& inputs) {
  return Evaluate(conditions, inputs) == Truth::kTrue;
}

// An attribute, or else a fact of the device.
std::optional<std::string> ValueOf(const std::string& variable, const DecisionInputs& inputs);

}  // namespace gearbox
