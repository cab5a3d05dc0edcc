#pragma once

#include <cstdint>

#include "absl/status/statusor.h"

namespace gearbox {
namespace schema {
struct Policy;
}  // namespace schema

inline constexpr int64_t kNeverExpires = INT64_MAX;

// The policy's `expires`, in seconds since 1970.
absl::StatusOr<int64_t> ExpiryOf(const schema::Policy& policy);

}  // namespace gearbox
