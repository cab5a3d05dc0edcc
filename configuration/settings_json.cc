#include "configuration/settings_json.h"

#include "configuration/encoding/json.h"
#include "configuration/encoding/text.h"

namespace gearbox {

absl::StatusOr<Settings> ParseJsonSettings(absl::string_view bytes,
                                           std::optional<SettingsType> type) {
  return absl::StatusOr<Settings>(
      encoding::ReadText(bytes, type, encoding::TypeOfJson, encoding::ReadJson));
}

}  // namespace gearbox
