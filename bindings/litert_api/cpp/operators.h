#pragma once

#include "runtime/c/opaque/api.h"
#include "runtime/op_resolver.h"

namespace tflite {
inline namespace gearbox_abi {

// Adds a kernel that was made with TfLiteOperatorCreate. It must outlive the interpreters.
inline void AddOp(MutableOpResolver* resolver, const TfLiteOperator* op, int min_version,
                  int max_version) {
  TfLiteRegistration kernel = {};
  kernel.registration_external = const_cast<TfLiteOperator*>(op);
  const auto code = static_cast<BuiltinOperator>(TfLiteOperatorGetBuiltInCode(op));
  if (code == BuiltinOperator_CUSTOM) {
    resolver->AddCustom(TfLiteOperatorGetCustomName(op), &kernel, min_version, max_version);
  } else {
    resolver->AddBuiltin(code, &kernel, min_version, max_version);
  }
}

inline void AddOp(MutableOpResolver* resolver, const TfLiteOperator* op) {
  AddOp(resolver, op, TfLiteOperatorGetVersion(op), TfLiteOperatorGetVersion(op));
}

}  // namespace gearbox_abi
}  // namespace tflite
