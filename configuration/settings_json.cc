#include "configuration/settings_json.h"

#include "base/file.h"
#include "base/status_macros.h"
#include "configuration/encoding/json.h"
#include "configuration/encoding/text.h"
#include "configuration/limits.h"
#include "configuration/settings_reading.h"

namespace gearbox {

absl::StatusOr<Settings> ParseJsonSettings(absl::string_view bytes,
                                           std::optional<SettingsType> type) {
  return SettingsFrom(encoding::ReadText(bytes, type, encoding::TypeOfJson, encoding::ReadJson));
}

absl::StatusOr<Settings> LoadJsonSettings(const std::string& path,
                                          std::optional<SettingsType> type) {
  GEARBOX_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxSettingsBytes));
  absl::StatusOr<Settings> settings = ParseJsonSettings(bytes, type);
  if (!settings.ok()) return encoding::InFile(path, settings.status());
  return settings;
}

}  // namespace gearbox
