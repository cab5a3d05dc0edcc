// A precision for each layer, and its form in a candidate's options.

#pragma once

#include <map>
#include <string>
#include <utility>

#include "acceleration/policy/candidate.h"

namespace gearbox::budget {

using LayerId = std::pair<int, int>;  // The indices of its subgraph and its node.
// Layers that are not in it stay float32.
using Mix = std::map<LayerId, std::string>;

// The candidate with these precisions in place of any that its options had.
Candidate WithMix(Candidate candidate, const Mix& mix);
Candidate WithPrecision(Candidate candidate, const std::string& precision);

// Whether its options name a precision at all, and whether they name layers of a certain model.
bool NamesPrecision(const Candidate& candidate);
bool NamesLayers(const Candidate& candidate);

}  // namespace gearbox::budget
