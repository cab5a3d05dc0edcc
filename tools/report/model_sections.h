#pragma once

#include <string>

#include "tools/report/analysis.h"

namespace gearbox::report {

// The page's sections on one arm with one model: what it changes, by day and by group.
std::string ModelSections(const Analysis& analysis, const ArmResult& arm, int model);

// Its section on how the devices of all arms spread, with one model.
std::string Distributions(const Analysis& analysis, int model);

}  // namespace gearbox::report
