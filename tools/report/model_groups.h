// Which model files a report compares by themselves, and which together.

#pragma once

#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tools/report/enrolment.h"
#include "tools/report/trial.h"

namespace gearbox::report {

// Sets `trial.models` and `trial.model_names`, and gives each fingerprint's place in the former.
// The trial has a device with its arm for each of `enrolments`. `names` are by fingerprint.
//
// A file that the arms share is a model. The others cannot be compared with themselves, and are
// taken together by the app's name for them. Those that the arms do not share even so are one
// model.
std::map<std::string_view, int> GroupModels(
    const std::vector<const Enrolment*>& enrolments,
    const std::unordered_map<std::string_view, std::string_view>& names, Trial& trial);

}  // namespace gearbox::report
