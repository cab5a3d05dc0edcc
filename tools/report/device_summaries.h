#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "tools/report/enrolment.h"
#include "tools/report/trial.h"

namespace gearbox::report {

// Fills in a trial's models, metrics, software and devices. It has a device with its arm for each
// of `enrolments` already. `model_names` are by fingerprint.
void SummariseDevices(const std::vector<const Enrolment*>& enrolments,
                      const std::unordered_map<std::string_view, std::string_view>& model_names,
                      Trial& trial);

}  // namespace gearbox::report
