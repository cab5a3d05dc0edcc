#include "configuration/encoding/text.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "flatbuffers/util.h"

namespace gearbox::encoding {
namespace {

bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

}  // namespace

TextPosition TextPosition::After(absl::string_view text) const {
  const size_t breaks = std::count(text.begin(), text.end(), '\n');
  const absl::string_view last = text.substr(text.rfind('\n') + 1);
  const size_t characters = last.size() - std::count_if(last.begin(), last.end(), IsContinuation);
  return {line + breaks, (breaks > 0 ? 1 : column) + characters};
}

// After an error, `text` has what came before it.
absl::Status TextDecoder::AppendUtf16(absl::string_view block, bool is_last, std::string& text) {
  const auto fault = [] { return Invalid("this is neither UTF-8 nor UTF-16 text"); };
  for (size_t i = 0; i + 1 < block.size(); i += 2) {
    uint32_t code = static_cast<uint8_t>(block[i + !is_big_endian_]) << 8 |
                    static_cast<uint8_t>(block[i + is_big_endian_]);
    const bool is_low = (code & 0xFC00) == 0xDC00;
    if (code == 0 || is_low != (high_surrogate_ != 0)) return fault();
    if (is_low) code = 0x10000 + ((high_surrogate_ & 0x3FF) << 10) + (code & 0x3FF);
    high_surrogate_ = !is_low && (code & 0xFC00) == 0xD800 ? code : 0;
    if (high_surrogate_ == 0) flatbuffers::ToUTF8(code, &text);
  }
  return is_last && (high_surrogate_ != 0 || block.size() % 2 != 0) ? fault() : absl::OkStatus();
}

absl::StatusOr<std::string> TextDecoder::Decode(absl::string_view block, bool is_last) {
  const bool is_first = !std::exchange(has_begun_, true);
  if (is_first && block.size() >= 2) {
    // Settings begin with an ASCII character, so UTF-16 without a mark begins with half a zero.
    is_big_endian_ = absl::StartsWith(block, "\xFE\xFF") || block[0] == 0;
    is_utf16_ = is_big_endian_ || absl::StartsWith(block, "\xFF\xFE") || block[1] == 0;
  }
  std::string converted;
  absl::Status status;
  if (is_utf16_) {
    status = AppendUtf16(block, is_last, converted);
    block = converted;
  }
  if (is_first) absl::ConsumePrefix(&block, "\xEF\xBB\xBF");
  if (std::exchange(after_carriage_return_, absl::EndsWith(block, "\r"))) {
    absl::ConsumePrefix(&block, "\n");
  }
  std::string text = absl::StrReplaceAll(block, {{"\r\n", "\n"}, {"\r", "\n"}});
  if (!status.ok()) return InvalidAt(text, text.size(), status.message(), position_);
  if (!is_last) position_ = position_.After(text);
  return text;
}

absl::StatusOr<std::string> DecodeText(absl::string_view bytes) {
  return TextDecoder().Decode(bytes, /*is_last=*/true);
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

absl::Status InvalidAt(absl::string_view text, size_t offset, absl::string_view message,
                       TextPosition origin) {
  const TextPosition position = origin.After(text.substr(0, offset));
  return Invalid(position.line, ":", position.column, ": ", message);
}

absl::Status InFile(const std::string& path, const absl::Status& error) {
  const absl::string_view message = error.message();
  const size_t digits = message.find_first_not_of("0123456789");
  const bool has_line = digits > 0 && digits < message.size() && message[digits] == ':';
  return {error.code(), absl::StrCat(path, has_line ? ":" : ": ", message)};
}

}  // namespace gearbox::encoding
