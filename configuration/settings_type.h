#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace gearbox {

// The most that settings may take, in any encoding.
inline constexpr size_t kMaxSettingsBytes = size_t{1} << 20;

// The newest policy format that this library understands.
inline constexpr int kPolicyReaderVersion = 1;

// The table at the root of a settings file. More will be added.
enum class SettingsType : uint8_t { kTFLiteSettings, kComputeSettings, kPolicy };

constexpr absl::string_view SettingsTypeName(SettingsType type) {
  if (type == SettingsType::kPolicy) return "Policy";
  return type == SettingsType::kComputeSettings ? "ComputeSettings" : "TFLiteSettings";
}

}  // namespace gearbox
