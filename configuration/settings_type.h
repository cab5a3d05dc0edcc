#pragma once

#include <cstdint>
#include <string_view>

namespace gearbox {

// The table at the root of a settings file. More will be added.
enum class SettingsType : uint8_t { kTFLiteSettings, kComputeSettings, kPolicy };

constexpr std::string_view SettingsTypeName(SettingsType type) {
  if (type == SettingsType::kPolicy) return "Policy";
  return type == SettingsType::kComputeSettings ? "ComputeSettings" : "TFLiteSettings";
}

}  // namespace gearbox
