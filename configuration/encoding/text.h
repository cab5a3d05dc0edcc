// Text files as editors save them.

#pragma once

#include <cstdio>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "configuration/encoding/reading.h"
#include "configuration/encoding/spelling.h"

namespace gearbox::encoding {

// Counts lines and characters from 1.
struct TextPosition {
  // Where `text` ends, if it starts here.
  TextPosition After(absl::string_view text) const;

  size_t line = 1;
  size_t column = 1;
};

// `bytes` may be UTF-8 or UTF-16, with or without a byte order mark and with any line ending. Gives
// UTF-8 with "\n". It is not validated here, because a comment may hold anything.
absl::StatusOr<std::string> DecodeText(absl::string_view bytes);

// The same for a file, which is read `block_bytes` (4 or more) at a time. `take` gets the text in
// pieces, and its errors pass unchanged. The others begin with `name`.
using TakeText = absl::FunctionRef<absl::Status(absl::string_view text, bool is_last)>;
absl::Status DecodeFile(const std::string& name, std::FILE* file, size_t block_bytes,
                        TakeText take);

// Decodes `bytes`, and reads them as the stated type or else as the one that `detect` finds.
absl::StatusOr<Reading> ReadText(absl::string_view bytes, std::optional<SettingsType> stated,
                                 SettingsType (*detect)(absl::string_view text), Reader read);

inline constexpr char kNotUtf8[] = "this string is not UTF-8; save the file as UTF-8";

// An error that begins "<line>:<column>: ", where `text` starts at `origin`.
absl::Status InvalidAt(absl::string_view text, size_t offset, absl::string_view message,
                       TextPosition origin = {});

// Joins a path to an error's line and column as compilers do, for editors to follow.
absl::Status InFile(const std::string& path, const absl::Status& error);

}  // namespace gearbox::encoding
