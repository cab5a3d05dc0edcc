// Builds JSON reports. Only json.cc sees nlohmann-json, which is slow to compile.

#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"

namespace gearbox::tools {

class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor): plain values are meant to convert.
  Json(bool value);
  Json(int value);
  Json(int64_t value);
  Json(double value);
  Json(const char* value);
  Json(const std::string& value);
  // NOLINTEND(google-explicit-constructor)
  static Json Null();
  static Json Object();
  static Json Array();

  template <typename Range>
  static Json ArrayOf(const Range& values) {
    Json array = Array();
    for (const auto& value : values) array.Append(value);
    return array;
  }

  Json(Json&& other) noexcept;
  Json& operator=(Json&& other) noexcept;
  ~Json();

  // For objects, whose keys keep the order in which they were set.
  void Set(absl::string_view key, Json value);
  // For arrays.
  void Append(Json value);

  // Indented ASCII with a final line break. Bytes that are not UTF-8 become U+FFFD.
  std::string ToString() const;

 private:
  struct Value;

  explicit Json(Value value);

  std::unique_ptr<Value> value_;
};

}  // namespace gearbox::tools
