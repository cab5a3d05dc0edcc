// Whether a decision must be made again when facts change under an open runner.

#pragma once

#include "acceleration/policy/decision_inputs.h"
#include "configuration/settings.h"

namespace gearbox {

// Whether a rule or an experiment tests the temperature or the power supply.
bool TestsPowerState(const Settings& settings);

// Whether the candidates would be the same under both inputs, which differ only in attributes.
// Model rules do not count, since an open runner keeps its variant.
bool DecidesAlike(const Settings& settings, const DecisionInputs& before,
                  const DecisionInputs& after);

}  // namespace gearbox
