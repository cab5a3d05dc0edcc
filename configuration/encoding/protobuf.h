// Converts between protobuf's two encodings and flatbuffers.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "configuration/encoding/reading.h"

namespace gearbox::encoding {

absl::StatusOr<Reading> ReadProtobuf(absl::string_view bytes, const TableType& type);
std::string WriteProtobuf(const flatbuffers::Table& table, const TableType& type);

// Binary protobuf has no identifier, and a Policy may also parse as TFLiteSettings for NNAPI.
bool IsPolicyProtobuf(absl::string_view bytes);

// `text` is as ReadText passes it. Errors begin with the line and column.
absl::StatusOr<Reading> ReadTextProto(absl::string_view text, const TableType& type);
std::string WriteTextProto(const flatbuffers::Table& table, const TableType& type);

// The type that the outermost fields of `text` belong to.
SettingsType TypeOfTextProto(absl::string_view text);

}  // namespace gearbox::encoding
