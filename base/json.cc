#include "base/json.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "base/utf8.h"

// RapidJSON 1.1 finds that its stack is empty by adding to a null pointer.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include "rapidjson/prettywriter.h"
#include "rapidjson/writer.h"
#ifdef __clang__
#pragma clang attribute pop
#endif

namespace gearbox {
namespace {

// RapidJSON's output stream.
struct Output {
  using Ch = char;

  void Put(char byte) {
    text += byte;
    if (text.size() == 4096) Flush();
  }
  void Flush() { sink(std::exchange(text, {})); }

  const std::function<void(std::string_view)>& sink;
  bool is_ascii = true;
  std::string text;
};

// RapidJSON's own encodings stop at a byte that is not UTF-8, and names in a model may hold any.
// So Bytes reads such a byte as a lone surrogate, which Escaped then writes as Json::Style says.
constexpr unsigned kLoneSurrogates = 0xDC00;

struct Bytes : rapidjson::UTF8<> {
  template <typename Input>
  static bool Decode(Input& input, unsigned* code) {
    const size_t length = Utf8Length({input.src_, strnlen(input.src_, 4)}, code);
    if (length == 0) *code = kLoneSurrogates + static_cast<uint8_t>(input.Take());
    input.src_ += length;
    return true;
  }
};

struct Escaped : rapidjson::UTF8<> {
  static void EncodeUnsafe(Output& output, unsigned code) {
    struct {
      using Ch = char16_t;
      void Put(unsigned unit) {
        char escape[7];
        std::snprintf(escape, sizeof escape, "\\u%04x", unit & 0xFFFF);
        for (const char byte : std::string_view(escape)) output.Put(byte);
      }
      Output& output;
    } escapes{output};
    if ((code & ~0xFFU) == kLoneSurrogates) {
      escapes.Put(output.is_ascii ? 0xFFFD : code);
    } else if (code == 0x7F || (code > 0x7F && output.is_ascii)) {
      rapidjson::UTF16<char16_t>::Encode(escapes, code);
    } else {
      Encode(output, code);
    }
  }
};

// The writers do not check what malloc returns, so their stack of open values starts on ours.
using Pool = rapidjson::MemoryPoolAllocator<>;
using LineWriter = rapidjson::Writer<Output, Bytes, Escaped, Pool>;
using IndentingWriter = rapidjson::PrettyWriter<Output, Bytes, Escaped, Pool>;

void KeepArrayOnOneLine(LineWriter& /*writer*/, bool /*keep*/) {}
void KeepArrayOnOneLine(IndentingWriter& writer, bool keep) {
  writer.SetFormatOptions(keep ? rapidjson::kFormatSingleLineArray : rapidjson::kFormatDefault);
}

}  // namespace

Json::Json(double value) : Json(Null()) {
  if (!std::isfinite(value)) return;
  const std::function<void(std::string_view)> keep = [&](std::string_view text) { text_ = text; };
  Output output{keep};
  LineWriter(output).Double(value);
}

Json Json::Object(std::vector<std::pair<std::string, Json>> members) {
  Json object(Kind::kObject, "");
  for (auto& [key, value] : members) object.Set(key, std::move(value));
  return object;
}

Json Json::LazyArray(std::function<void(const Emit&)> generate) {
  Json array = Array();
  array.generate_ = std::move(generate);
  return array;
}

void Json::Set(std::string_view key, Json value) {
  value.key_ = key;
  const auto member = std::find_if(children_.begin(), children_.end(),
                                   [&](const Json& each) { return each.key_ == key; });
  if (member == children_.end()) return Append(std::move(value));
  *member = std::move(value);
}

template <typename Writer>
void Json::WriteTo(Writer& writer, Style style) const {
  if (kind_ == Kind::kLiteral) {
    writer.RawValue(text_.c_str(), text_.size(), rapidjson::kNumberType);
  } else if (kind_ == Kind::kString) {
    writer.String(text_.c_str(), text_.size());
  } else if (kind_ == Kind::kObject) {
    writer.StartObject();
    for (const Json& member : children_) {
      writer.Key(member.key_.c_str(), member.key_.size());
      member.WriteTo(writer, style);
    }
    writer.EndObject();
  } else {
    const auto write = [&](const Json& element) {
      // The writer asks at each element, and again at the closing bracket.
      KeepArrayOnOneLine(writer, style == Style::kEditable && element.kind_ <= Kind::kString);
      element.WriteTo(writer, style);
    };
    writer.StartArray();
    for (const Json& element : children_) write(element);
    if (generate_) generate_(write);
    writer.EndArray();
    KeepArrayOnOneLine(writer, false);
  }
}

void Json::Write(Style style, const std::function<void(std::string_view)>& sink) const {
  Output output{sink, /*is_ascii=*/style != Style::kEditable};
  alignas(std::max_align_t) char stack[1024];
  Pool pool(stack, sizeof stack);
  if (style == Style::kLine) {
    LineWriter writer(output, &pool);
    WriteTo(writer, style);
  } else {
    IndentingWriter writer(output, &pool);
    WriteTo(writer.SetIndent(' ', 2), style);
    output.Put('\n');
  }
  output.Flush();
}

std::string Json::ToString(Style style) const {
  std::string text;
  Write(style, [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace gearbox
