#pragma once

#include <cstddef>

namespace gearbox {

// The most that settings may take, in any encoding.
inline constexpr size_t kMaxSettingsBytes = size_t{1} << 20;

// The newest policy format that this library understands.
inline constexpr int kPolicyReaderVersion = 1;

}  // namespace gearbox
