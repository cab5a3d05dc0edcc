// What the devices that ran one model say of an arm, with no regard to their groups.

#pragma once

#include <string>
#include <vector>

#include "tools/report/harm.h"

namespace gearbox::report {

// Each text is a clause that starts in lower case, and is empty if it does not apply.
struct Assessment {
  std::string harm;  // If there is one, the rest is empty.
  std::string gain;
  // Why the arm is not yet known to be safe. These tests can only stop an arm from shipping, so
  // they spend none of the chance of a false alarm.
  std::string doubt;
  // Without a gain, one of these says whether one may yet show.
  std::string futility;
  std::string prospect;
  std::vector<std::string> caveats;
};

Assessment Assess(const Contrast& contrast, const HarmTests& tests, const Levels& levels);

// For a model that too few devices run to wait for: the doubt that its estimates alone raise.
std::string DoubtOfRareModel(const Contrast& contrast, const HarmTests& tests);

}  // namespace gearbox::report
