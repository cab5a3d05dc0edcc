#include "runtime/op_resolver.h"

namespace tflite {

const TfLiteRegistration* MutableOpResolver::FindOp(BuiltinOperator op, int version) const {
  const auto found = builtin_ops_.find({op, version});
  return found == builtin_ops_.end() ? nullptr : &found->second;
}

const TfLiteRegistration* MutableOpResolver::FindOp(const char* custom_name, int version) const {
  if (custom_name == nullptr) return nullptr;
  const auto found = custom_ops_.find({custom_name, version});
  return found == custom_ops_.end() ? nullptr : &found->second.registration;
}

void MutableOpResolver::AddBuiltin(BuiltinOperator op, const TfLiteRegistration* registration,
                                   int version) {
  if (registration == nullptr) return;
  TfLiteRegistration& entry = builtin_ops_[{op, version}] = *registration;
  entry.builtin_code = op;
  entry.custom_name = nullptr;
  entry.version = version;
}

void MutableOpResolver::AddBuiltin(BuiltinOperator op, const TfLiteRegistration* registration,
                                   int min_version, int max_version) {
  for (int version = min_version; version <= max_version; ++version) {
    AddBuiltin(op, registration, version);
  }
}

void MutableOpResolver::AddCustom(const char* name, const TfLiteRegistration* registration,
                                  int version) {
  if (name == nullptr || registration == nullptr) return;
  CustomOp entry{std::make_shared<const std::string>(name), *registration};
  entry.registration.builtin_code = BuiltinOperator_CUSTOM;
  entry.registration.custom_name = entry.name->c_str();
  entry.registration.version = version;
  custom_ops_[{*entry.name, version}] = entry;
}

void MutableOpResolver::AddCustom(const char* name, const TfLiteRegistration* registration,
                                  int min_version, int max_version) {
  for (int version = min_version; version <= max_version; ++version) {
    AddCustom(name, registration, version);
  }
}

void MutableOpResolver::AddAll(const MutableOpResolver& other) {
  for (const auto& [key, entry] : other.builtin_ops_) builtin_ops_[key] = entry;
  for (const auto& [key, entry] : other.custom_ops_) custom_ops_[key] = entry;
}

}  // namespace tflite
