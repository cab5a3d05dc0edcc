#include "configuration/encoding/reading.h"

#include "base/status_macros.h"
#include "configuration/limits.h"

namespace gearbox::encoding {
namespace {

bool FitsExactly(const absl::StatusOr<Reading>& reading) {
  return reading.ok() && reading->unknown_fields.empty() && !reading->has_unread_data;
}

}  // namespace

const TableType& TableTypeOf(SettingsType type) { return *FindTableType(SettingsTypeName(type)); }

absl::Status CheckSize(absl::string_view input) {
  if (input.size() <= kMaxSettingsBytes) return absl::OkStatus();
  return OverLimit(input.size(), " bytes of settings are over the limit of ", kMaxSettingsBytes);
}

absl::StatusOr<Reading> ReadBinary(absl::string_view bytes, std::optional<SettingsType> stated,
                                   Reader read) {
  GEARBOX_RETURN_IF_ERROR(CheckSize(bytes));
  const SettingsType type = stated.value_or(SettingsType::kTFLiteSettings);
  absl::StatusOr<Reading> reading = read(bytes, TableTypeOf(type));
  if (reading.ok()) reading->type = type;
  // Leftovers may be a newer schema's, so a stated type is believed despite them.
  if (FitsExactly(reading) || (reading.ok() && stated)) return reading;
  for (const SettingsType other : kSettingsTypes) {
    if (other != type && FitsExactly(read(bytes, TableTypeOf(other)))) {
      return Invalid("this reads as ", SettingsTypeName(other), ", not as ", SettingsTypeName(type),
                     "; a binary file does not record its type, so state it (--type ",
                     SettingsTypeName(other), ")");
    }
  }
  return reading;
}

}  // namespace gearbox::encoding
