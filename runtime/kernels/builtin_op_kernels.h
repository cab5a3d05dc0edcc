// The CPU kernels one by one, for a MutableOpResolver that links only what an app's models need:
//
//   resolver.AddBuiltin(tflite::BuiltinOperator_ADD, tflite::ops::builtin::Register_ADD(), 1, 6);

#pragma once

#include "runtime/c/common.h"

namespace tflite::ops {

#define GEARBOX_BUILTIN_OP(name, highest_version) \
  namespace builtin {                             \
  inline namespace gearbox_abi {                  \
  TfLiteRegistration* Register_##name();          \
  }                                               \
  }
#define GEARBOX_CUSTOM_OP(name, model_name) \
  namespace custom {                        \
  inline namespace gearbox_abi {            \
  TfLiteRegistration* Register_##name();    \
  }                                         \
  }
#include "runtime/kernels/op_table.inc"
#undef GEARBOX_BUILTIN_OP
#undef GEARBOX_CUSTOM_OP

}  // namespace tflite::ops
