#include "base/utf8.h"

#include "rapidjson/encodings.h"
#include "rapidjson/memorystream.h"

namespace gearbox {

size_t Utf8Length(std::string_view text, unsigned* code) {
  rapidjson::MemoryStream bytes(text.data(), text.size());
  unsigned unused = 0;
  return rapidjson::UTF8<>::Decode(bytes, code != nullptr ? code : &unused) ? bytes.Tell() : 0;
}

bool IsUtf8(std::string_view text) {
  while (const size_t length = Utf8Length(text)) text.remove_prefix(length);
  return text.empty();
}

void AppendUtf8(unsigned code, std::string& text) {
  struct {
    void Put(char byte) { text += byte; }
    std::string& text;
  } output{text};
  rapidjson::UTF8<>::Encode(output, code);
}

}  // namespace gearbox
