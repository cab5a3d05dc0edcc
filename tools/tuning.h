// What `tune` tries beyond the settings, and what it writes.

#pragma once

#include <vector>

#include "acceleration/policy/candidate.h"
#include "configuration/settings.h"

namespace gearbox::tools {

// The candidates, each followed by itself at the other precision and, up to `most_threads`, with
// other thread counts, where its back end has such settings.
std::vector<Candidate> WithVariations(const std::vector<Candidate>& candidates, int most_threads);

// A policy of these candidates in this order, with the ops that are kept off them. It keeps what
// `source` says of start-up, validation, the guard and memory.
Settings PolicyOf(const std::vector<Candidate>& candidates, const Settings& source);

}  // namespace gearbox::tools
