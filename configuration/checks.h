#pragma once

#include "configuration/settings.h"
#include "schema/policy_generated.h"

namespace gearbox {

// Whether the settings validate, time or guard candidates, and so need EnableValidation.
inline bool AsksForChecks(const Settings& settings) {
  if (const schema::Policy* policy = settings.policy()) {
    return policy->validation() != nullptr || policy->guard() != nullptr ||
           policy->selection() == schema::Selection_FASTEST;
  }
  const tflite::ComputeSettings* compute = settings.compute_settings();
  return compute != nullptr && compute->settings_to_test_locally() != nullptr &&
         flatbuffers::VectorLength(compute->settings_to_test_locally()->settings_to_test()) > 0;
}

}  // namespace gearbox
