// What the readers of all encodings share.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "configuration/encoding/tables.h"
#include "configuration/settings_type.h"

namespace gearbox::encoding {

inline constexpr SettingsType kSettingsTypes[] = {
    SettingsType::kTFLiteSettings, SettingsType::kComputeSettings, SettingsType::kPolicy};

inline constexpr size_t kMaxListedUnknownFields = 20;

const TableType& TableTypeOf(SettingsType type);

absl::Status CheckSize(absl::string_view input);

// The result of reading some input as one type of table.
struct Reading {
  std::string flatbuffer;  // Valid for that type.
  std::vector<std::string> unknown_fields;
  bool has_unread_data = false;
  SettingsType type = SettingsType::kTFLiteSettings;  // Set by ReadBinary and ReadText.
};

using Reader = absl::StatusOr<Reading> (*)(absl::string_view input, const TableType& type);

// Binary encodings do not record their type. This reads `bytes` as the stated type or else as
// TFLiteSettings, and refuses them if they evidently are another.
absl::StatusOr<Reading> ReadBinary(absl::string_view bytes, std::optional<SettingsType> stated,
                                   Reader read);

}  // namespace gearbox::encoding
