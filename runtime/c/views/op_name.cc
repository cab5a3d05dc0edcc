#include "runtime/c/views/op_name.h"

#include "absl/strings/str_cat.h"
#include "runtime/c/builtin_ops.h"
#include "schema/enums_generated.h"

namespace gearbox {

std::string OpName(const TfLiteRegistration& registration) {
  const int code = registration.builtin_code;
  const bool has_own_name = code == kTfLiteBuiltinCustom || code == kTfLiteBuiltinDelegate;
  if (has_own_name && registration.custom_name != nullptr) return registration.custom_name;
  if (code < 0 || code > tflite::BuiltinOperator_MAX) return absl::StrCat("builtin op ", code);
  return tflite::EnumNameBuiltinOperator(static_cast<tflite::BuiltinOperator>(code));
}

}  // namespace gearbox
