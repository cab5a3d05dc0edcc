#include "base/printable.h"

#include <algorithm>

namespace gearbox {
namespace {

bool IsPrintable(uint32_t code) {
  const auto within = [code](uint32_t low, uint32_t high) { return code >= low && code <= high; };
  const bool control = code < 0x20 || within(0x7F, 0x9F);
  const bool reorders = within(0x2028, 0x202E) || within(0x2066, 0x2069);
  return !control && !reorders && !within(0xD800, 0xDFFF) && code <= 0x10FFFF;
}

// The bytes in the first character, or 0 if it is malformed or not printable.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return IsPrintable(lead) ? 1 : 0;
  if (lead < 0xC0 || lead >= 0xF8) return 0;
  const size_t length = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (text.size() < length) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3FU);
  }
  constexpr uint32_t kLowestCode[] = {0, 0, 0x80, 0x800, 0x10000};
  return code >= kLowestCode[length] && IsPrintable(code) ? length : 0;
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
