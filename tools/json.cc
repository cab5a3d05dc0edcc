#include "tools/json.h"

#include <nlohmann/json.hpp>
#include <utility>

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

}  // namespace gearbox::tools
