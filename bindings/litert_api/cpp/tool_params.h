// LiteRT's named values for its examples and tools.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <variant>

#include "bindings/litert_api/cpp/checks.h"

namespace tflite::tools {
inline namespace gearbox_abi {

class ToolParam {
 public:
  // For bool, int32_t, float or std::string.
  template <typename T>
  static std::unique_ptr<ToolParam> Create(const T& default_value, int position = 0) {
    return std::unique_ptr<ToolParam>(new ToolParam(default_value, position));
  }

  std::unique_ptr<ToolParam> Clone() const { return std::make_unique<ToolParam>(*this); }
  bool HasValueSet() const { return is_set_; }
  // Of the flag that set it, in argv.
  int GetPosition() const { return position_; }

 private:
  friend class ToolParams;
  using Value = std::variant<bool, int32_t, float, std::string>;

  ToolParam(Value value, int position) : value_(std::move(value)), position_(position) {}

  Value value_;
  int position_;
  bool is_set_ = false;
};

// To use a name that was not added, or with another type, is a bug that ends the process.
class ToolParams {
 public:
  void AddParam(const std::string& name, std::unique_ptr<ToolParam> param) {
    params_.insert_or_assign(name, std::move(*param));
  }
  void RemoveParam(const std::string& name) { params_.erase(name); }
  bool HasParam(const std::string& name) const { return params_.count(name) != 0; }
  bool Empty() const { return params_.empty(); }

  template <typename T>
  T Get(const std::string& name) const {
    return std::get<T>(Find<T>(name).value_);
  }
  template <typename T>
  bool HasValueSet(const std::string& name) const {
    return Find<T>(name).HasValueSet();
  }
  template <typename T>
  int GetPosition(const std::string& name) const {
    return Find<T>(name).GetPosition();
  }
  template <typename T>
  void Set(const std::string& name, const T& value, int position = 0) {
    auto& param = const_cast<ToolParam&>(Find<T>(name));
    param = ToolParam(value, position);
    param.is_set_ = true;
  }

  // Adds those of `other`. A name that both have keeps its value here, unless `overwrite`.
  void Merge(const ToolParams& other, bool overwrite = false) {
    for (const auto& [name, param] : other.params_) {
      if (overwrite || !HasParam(name)) params_.insert_or_assign(name, param);
    }
  }

 private:
  template <typename T>
  const ToolParam& Find(const std::string& name) const {
    const auto found = params_.find(name);
    if (found == params_.end() || !std::holds_alternative<T>(found->second.value_)) {
      TF_LITE_FATAL(("there is no parameter '" + name + "' of this type").c_str());
    }
    return found->second;
  }

  std::map<std::string, ToolParam> params_;
};

}  // namespace gearbox_abi
}  // namespace tflite::tools
