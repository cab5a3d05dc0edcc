#include "configuration/encoding/text.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "flatbuffers/util.h"

namespace gearbox::encoding {
namespace {

bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

absl::StatusOr<std::string> FromUtf16(absl::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t i) -> uint32_t {
    if (i + 1 >= bytes.size()) return 0;
    const auto first = static_cast<uint8_t>(bytes[i]);
    const auto second = static_cast<uint8_t>(bytes[i + 1]);
    return big_endian ? (first << 8) | second : (second << 8) | first;
  };
  std::string text;
  for (size_t i = 0; i < bytes.size(); i += 2) {
    uint32_t code = unit(i);
    if ((code & 0xFC00) == 0xD800 && (unit(i + 2) & 0xFC00) == 0xDC00) {
      i += 2;
      code = 0x10000 + ((code & 0x3FF) << 10) + (unit(i) & 0x3FF);
    } else if (code == 0 || (code & 0xF800) == 0xD800) {
      return InvalidAt(text, text.size(), "this is neither UTF-8 nor UTF-16 text");
    }
    flatbuffers::ToUTF8(code, &text);
  }
  return text;
}

}  // namespace

absl::StatusOr<std::string> DecodeText(absl::string_view bytes) {
  // Settings begin with an ASCII character, so UTF-16 without a mark begins with half a zero.
  const bool has_unit = bytes.size() >= 2;
  const bool big_endian = absl::StartsWith(bytes, "\xFE\xFF") || (has_unit && bytes[0] == 0);
  const bool little_endian = absl::StartsWith(bytes, "\xFF\xFE") || (has_unit && bytes[1] == 0);
  std::string text(bytes);
  if (big_endian || little_endian) {
    GEARBOX_ASSIGN_OR_RETURN(text, FromUtf16(bytes, big_endian));
  }
  return absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"),
                             {{"\r\n", "\n"}, {"\r", "\n"}});
}

absl::StatusOr<Reading> ReadText(absl::string_view bytes, std::optional<SettingsType> stated,
                                 SettingsType (*detect)(absl::string_view text), Reader read) {
  GEARBOX_RETURN_IF_ERROR(CheckSize(bytes));
  GEARBOX_ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes));
  const SettingsType type = stated ? *stated : detect(text);
  GEARBOX_ASSIGN_OR_RETURN(Reading reading, read(text, TableTypeOf(type)));
  reading.type = type;
  return reading;
}

size_t Utf8Length(absl::string_view text) {
  if (text.empty()) return 0;
  char terminated[5] = {};
  text.copy(terminated, 4);
  const char* end = terminated;
  return flatbuffers::FromUTF8(&end) < 0 ? 0 : end - terminated;
}

bool IsUtf8(absl::string_view text) {
  while (const size_t length = Utf8Length(text)) text.remove_prefix(length);
  return text.empty();
}

absl::Status InvalidAt(absl::string_view text, size_t offset, absl::string_view message) {
  const absl::string_view before = text.substr(0, offset);
  const absl::string_view line = before.substr(before.rfind('\n') + 1);
  const size_t characters = line.size() - std::count_if(line.begin(), line.end(), IsContinuation);
  return Invalid(std::count(before.begin(), before.end(), '\n') + 1, ":", characters + 1, ": ",
                 message);
}

absl::Status InFile(const std::string& path, const absl::Status& error) {
  const absl::string_view message = error.message();
  const size_t digits = message.find_first_not_of("0123456789");
  const bool has_line = digits > 0 && digits < message.size() && message[digits] == ':';
  return {error.code(), absl::StrCat(path, has_line ? ":" : ": ", message)};
}

}  // namespace gearbox::encoding
