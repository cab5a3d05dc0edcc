#include "base/printable.h"

#include <algorithm>

#include "base/utf8.h"

namespace gearbox {
namespace {

bool IsPrintable(uint32_t code) {
  const auto within = [code](uint32_t low, uint32_t high) { return code >= low && code <= high; };
  const bool control = code < 0x20 || within(0x7F, 0x9F);
  const bool reorders = within(0x2028, 0x202E) || within(0x2066, 0x2069);
  return !control && !reorders;
}

// The bytes in the first character, or 0 if it is malformed or not printable.
size_t PrintableLength(std::string_view text) {
  unsigned code = 0;
  const size_t length = Utf8Length(text, &code);
  return IsPrintable(code) ? length : 0;
}

}  // namespace

std::string Printable(std::string_view text, LineBreaks line_breaks) {
  constexpr char kDigits[] = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    const auto lead = static_cast<uint8_t>(text[0]);
    const size_t length =
        lead == '\n' && line_breaks == LineBreaks::kKeep ? 1 : PrintableLength(text);
    if (length == 0) result += {'\\', 'x', kDigits[lead >> 4], kDigits[lead & 15]};
    result += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace gearbox
