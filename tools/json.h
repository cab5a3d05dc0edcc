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

// Prints a document piece by piece, as Json::ToString would lay it out, and holds none of it.
class JsonPrinter {
 public:
  // `key` names the value within an object, and is otherwise null.
  void BeginObject(const char* key = nullptr) { Begin(key, '{', '}'); }
  void BeginArray(const char* key = nullptr) { Begin(key, '[', ']'); }
  void Add(const char* key, const Json& value);
  void Add(const Json& value) { Add(nullptr, value); }
  // Ends the innermost object or array.
  void End();

 private:
  void Begin(const char* key, char opener, char closer);
  void BeginValue(const char* key);
  std::string LineBreak() const { return "\n" + std::string(2 * closers_.size(), ' '); }

  std::string closers_;
  bool is_empty_ = true;  // The innermost.
};

}  // namespace gearbox::tools
