// Text files as editors save them.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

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

// DecodeText, for a file that comes in blocks. All but the last have an even size of 4 or more.
class TextDecoder {
 public:
  absl::StatusOr<std::string> Decode(absl::string_view block, bool is_last);

 private:
  absl::Status AppendUtf16(absl::string_view block, bool is_last, std::string& text);

  bool has_begun_ = false;
  bool is_utf16_ = false;
  bool is_big_endian_ = false;
  uint32_t high_surrogate_ = 0;
  bool after_carriage_return_ = false;
  TextPosition position_;
};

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

// An error that begins "<line>:<column>: ", where `text` starts at `origin`.
absl::Status InvalidAt(absl::string_view text, size_t offset, absl::string_view message,
                       TextPosition origin = {});

// Joins a path to an error's line and column as compilers do, for editors to follow.
absl::Status InFile(const std::string& path, const absl::Status& error);

}  // namespace gearbox::encoding
