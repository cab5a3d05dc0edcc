// Makes users' text safe for a terminal or a log.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gearbox {

enum class LineBreaks : uint8_t { kEscape, kKeep };

// Control characters, characters that reorder text and bytes that are not UTF-8 become \xNN. A
// second pass changes nothing, so each layer that prints may apply it.
std::string Printable(std::string_view text, LineBreaks line_breaks = LineBreaks::kEscape);

}  // namespace gearbox
