// What `tune` tries beyond the settings, and what it writes.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "acceleration/policy/candidate.h"
#include "acceleration/validation/verdict_book.h"
#include "configuration/settings.h"

namespace gearbox::tools {

// The candidates, each followed by itself at the other precision, with other thread counts up to
// `most_threads`, and with more or fewer of our own kernels, where its back end has such settings.
std::vector<Candidate> WithVariations(const std::vector<Candidate>& candidates, int most_threads);

// The winner, and for devices on which that fails, the best on the CPU down to full precision.
std::vector<Candidate> ToShip(const std::vector<Assessment>& ranking);

// A policy of these candidates in this order, with the ops that are kept off them. It keeps what
// `source` says of start-up, validation, the guard and memory, but for any `max_error`. Candidates
// that name layers are preferred only for the model with this fingerprint.
Settings PolicyOf(const std::vector<Candidate>& candidates, const Settings& source,
                  std::optional<double> max_error, const std::string& model_fingerprint);

}  // namespace gearbox::tools
