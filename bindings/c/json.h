// Records and events as callers in other languages get them: JSON in ASCII, on one line.

#pragma once

#include <string>
#include <vector>

#include "acceleration/quarantine.h"
#include "acceleration/record.h"

namespace gearbox::c_api {

std::string ToJson(const DecisionRecord& record);
std::string ToJson(const std::vector<Quarantine>& quarantines);
std::string ToJson(const Event& event);
std::string ToJson(const std::vector<std::string>& texts);

}  // namespace gearbox::c_api
