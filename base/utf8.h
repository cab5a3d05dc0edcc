// UTF-8, one character at a time.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gearbox {

// The bytes in the character that starts `text`, or 0 if no well-formed one does. If one does,
// `code` receives it.
size_t Utf8Length(std::string_view text, unsigned* code = nullptr);

bool IsUtf8(std::string_view text);

// `code` is at most U+10FFFF.
void AppendUtf8(unsigned code, std::string& text);

}  // namespace gearbox
