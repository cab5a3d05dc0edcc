#pragma once

#include <cstddef>

#include "absl/status/status.h"

namespace gearbox {
namespace schema {
struct Experiment;
}  // namespace schema

inline constexpr size_t kMaxExperiments = 64;
inline constexpr size_t kMaxArms = 16;

// The part of CheckPolicy that needs nothing but the experiment. Errors begin with a field's name.
absl::Status CheckExperiment(const schema::Experiment& experiment);

}  // namespace gearbox
