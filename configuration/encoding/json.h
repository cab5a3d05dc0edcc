// Converts between JSON and flatbuffers.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "configuration/encoding/reading.h"

namespace gearbox::encoding {

// `text` is as ReadText passes it. Errors begin with the line and column.
absl::StatusOr<Reading> ReadJson(absl::string_view text, const TableType& type);

// The type that the outermost fields of `text` belong to.
SettingsType TypeOfJson(absl::string_view text);

// Strict JSON. A byte NN that is not UTF-8 is written \udcNN, which Python reads as that byte too.
std::string WriteJson(const flatbuffers::Table& table, const TableType& type);

}  // namespace gearbox::encoding
