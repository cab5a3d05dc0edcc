// JSON values, and the one way in which Gearbox writes them.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace gearbox {

class Json {
 public:
  enum class Style : uint8_t {
    // ASCII on one line, with no line break. A byte that is not UTF-8 becomes U+FFFD.
    kLine,
    // The same, but indented and with a final line break.
    kIndented,
    // For files that people edit and Gearbox reads back: indented UTF-8, with each list of scalars
    // on one line. A byte NN that is not UTF-8 becomes \udcNN, as in Python's surrogateescape.
    kEditable,
  };
  using Emit = std::function<void(const Json& element)>;

  // NOLINTBEGIN(google-explicit-constructor): plain values are meant to convert.
  Json(bool value) : Json(Kind::kLiteral, value ? "true" : "false") {}
  template <typename Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  Json(Integer value) : Json(Kind::kLiteral, std::to_string(value)) {}
  Json(double value);  // Null unless it is finite.
  Json(const char* value) : Json(Kind::kString, value) {}
  Json(std::string value) : Json(Kind::kString, std::move(value)) {}
  // NOLINTEND(google-explicit-constructor)
  static Json Null() { return {Kind::kLiteral, "null"}; }
  // `digits` are written as they are, and must be a JSON number.
  static Json Number(std::string digits) { return {Kind::kLiteral, std::move(digits)}; }
  static Json Object(std::vector<std::pair<std::string, Json>> members = {});
  static Json Array() { return {Kind::kArray, ""}; }
  // An array too large to hold. `generate` emits the elements each time that the array is written.
  static Json LazyArray(std::function<void(const Emit&)> generate);

  template <typename Range, typename Convert>
  static Json ArrayOf(const Range& values, Convert convert) {
    Json array = Array();
    for (const auto& value : values) array.Append(convert(value));
    return array;
  }
  template <typename Range>
  static Json ArrayOf(const Range& values) {
    return ArrayOf(values, [](const auto& value) { return Json(value); });
  }

  // For objects, whose keys keep the order in which they were first set.
  void Set(std::string_view key, Json value);
  // For arrays.
  void Append(Json value) { children_.push_back(std::move(value)); }

  std::string ToString(Style style = Style::kIndented) const;
  // Gives `sink` the same text in pieces of a few kilobytes.
  void Write(Style style, const std::function<void(std::string_view)>& sink) const;

 private:
  enum class Kind : uint8_t { kLiteral, kString, kArray, kObject };

  Json(Kind kind, std::string text) : kind_(kind), text_(std::move(text)) {}

  template <typename Writer>
  void WriteTo(Writer& writer, Style style) const;

  Kind kind_;
  std::string text_;  // Of a literal or a string.
  std::string key_;   // Within an object.
  std::vector<Json> children_;
  std::function<void(const Emit&)> generate_;
};

}  // namespace gearbox
