#pragma once

#include <cstddef>

#include "absl/status/status.h"

namespace gearbox {
namespace schema {
struct Policy;
}  // namespace schema

inline constexpr size_t kMaxCandidates = 64;
inline constexpr size_t kMaxRules = 4096;
// Of a candidate's name, and of a pattern.
inline constexpr size_t kMaxPolicyWordBytes = 256;

// The first fault that makes a policy unusable on every device, as "<place>: <cause>".
// kUnimplemented if it is too new.
absl::Status CheckPolicy(const schema::Policy& policy);

}  // namespace gearbox
