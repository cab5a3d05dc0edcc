// Text files as editors save them.

#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "configuration/encoding/reading.h"
#include "configuration/encoding/spelling.h"

namespace gearbox::encoding {

// `bytes` may be UTF-8 or UTF-16, with or without a byte order mark and with any line ending. Gives
// UTF-8 with "\n". It is not validated here, because a comment may hold anything.
absl::StatusOr<std::string> DecodeText(absl::string_view bytes);

// Decodes `bytes`, and reads them as the stated type or else as the one that `detect` finds.
absl::StatusOr<Reading> ReadText(absl::string_view bytes, std::optional<SettingsType> stated,
                                 SettingsType (*detect)(absl::string_view text), Reader read);

// The bytes in the UTF-8 character that starts `text`, or 0 if none does.
size_t Utf8Length(absl::string_view text);
bool IsUtf8(absl::string_view text);

inline constexpr char kNotUtf8[] = "this string is not UTF-8; save the file as UTF-8";

// An error that begins "<line>:<column>: ", counting characters from 1.
absl::Status InvalidAt(absl::string_view text, size_t offset, absl::string_view message);

// Joins a path to an error's line and column as compilers do, for editors to follow.
absl::Status InFile(const std::string& path, const absl::Status& error);

}  // namespace gearbox::encoding
