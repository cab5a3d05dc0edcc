// The calls are apart from the definitions, so that the linker and the loader bind them.

#define INSIDE_STAND_IN
#include "tests/interop/beside_litert/stand_in.h"

int CallStandIn() {
  constexpr int kCalls = 9;
  const int before = stand_in_calls;
  TfLiteIntArrayFree(TfLiteIntArrayCreate(1));
  TfLiteTypeGetName(1);
  // The fourth word is `impl_`, which LiteRT sets.
  const void* context[] = {nullptr, nullptr, nullptr, &before};
  TfLiteOpaqueContextGetNumNodes(static_cast<const void*>(context));
  tflite::Interpreter interpreter;
  interpreter.AllocateTensors();
  interpreter.Invoke();
  tflite::DefaultErrorReporter();
  tflite::ops::builtin::Register_CONV_2D();
  tflite::EnumNameBuiltinOperator({});
  return kCalls - (stand_in_calls - before);
}
