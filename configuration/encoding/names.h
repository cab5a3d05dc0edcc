// Matches the names that people write to the schema's, and explains those that match nothing.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "configuration/encoding/tables.h"
#include "configuration/settings_type.h"

namespace gearbox::encoding {

// Both ignore letter case and underscores, so "numThreads" is num_threads.
std::optional<Field> FindField(const TableType& type, absl::string_view name);
const reflection::EnumVal* FindEnumValue(const reflection::Enum& type, absl::string_view name);

// The type of a text whose outermost fields have these names.
SettingsType TypeWithFields(const std::vector<absl::string_view>& names);

// Messages that end in the likeliest remedy. `type` is a table somewhere under `root`.
std::string ExplainUnknownField(const TableType& root, const TableType& type,
                                absl::string_view name);
std::string ExplainUnknownEnumValue(const reflection::Enum& type, absl::string_view name);

}  // namespace gearbox::encoding
