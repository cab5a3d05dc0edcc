#include "tools/json.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "tools/text.h"

namespace gearbox::tools {

struct Json::Value {
  nlohmann::ordered_json json;
};

Json::Json(Value value) : value_(std::make_unique<Value>(std::move(value))) {}
Json::Json(bool value) : Json(Value{value}) {}
Json::Json(int value) : Json(Value{value}) {}
Json::Json(int64_t value) : Json(Value{value}) {}
Json::Json(double value) : Json(Value{value}) {}
Json::Json(const char* value) : Json(Value{value}) {}
Json::Json(const std::string& value) : Json(Value{value}) {}
Json Json::Null() { return Json(Value{nullptr}); }
Json Json::Object() { return Json(Value{nlohmann::ordered_json::object()}); }
Json Json::Array() { return Json(Value{nlohmann::ordered_json::array()}); }

Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

void Json::Set(absl::string_view key, Json value) {
  value_->json[std::string(key)] = std::move(value.value_->json);
}

void Json::Append(Json value) { value_->json.push_back(std::move(value.value_->json)); }

std::string Json::ToString() const {
  return value_->json.dump(/*indent=*/2, ' ', /*ensure_ascii=*/true,
                           nlohmann::ordered_json::error_handler_t::replace) +
         "\n";
}

void JsonPrinter::BeginValue(const char* key) {
  if (!closers_.empty()) Print(absl::StrCat(is_empty_ ? "" : ",", LineBreak()));
  if (key != nullptr) Print(absl::StrCat(absl::StripSuffix(Json(key).ToString(), "\n"), ": "));
  is_empty_ = false;
}

void JsonPrinter::Begin(const char* key, char opener, char closer) {
  BeginValue(key);
  Print({&opener, 1});
  closers_ += closer;
  is_empty_ = true;
}

void JsonPrinter::Add(const char* key, const Json& value) {
  BeginValue(key);
  Print(absl::StrReplaceAll(absl::StripSuffix(value.ToString(), "\n"), {{"\n", LineBreak()}}));
}

void JsonPrinter::End() {
  const std::string closer(1, closers_.back());
  closers_.pop_back();
  Print(absl::StrCat(is_empty_ ? "" : LineBreak(), closer, closers_.empty() ? "\n" : ""));
  is_empty_ = false;
}

}  // namespace gearbox::tools
