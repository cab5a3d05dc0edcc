// A stand-in for a LiteRT that shows its symbols to the program, as a static one does. PyPI's
// library hides them. It has a few names of each kind, and they only count their calls.

#pragma once

#include <cstddef>

// Calls each function below once, as LiteRT calls its own. Returns how many of the calls went
// somewhere else.
int CallStandIn();

// How often the functions below have been called, by anyone.
extern int stand_in_calls;

#ifdef INSIDE_STAND_IN

extern "C" {
void* TfLiteIntArrayCreate(int size);
void TfLiteIntArrayFree(void* array);
const char* TfLiteTypeGetName(int type);
size_t TfLiteOpaqueContextGetNumNodes(const void* context);
}

namespace tflite {

class Interpreter {
 public:
  int AllocateTensors();
  int Invoke();
};

class ErrorReporter;
ErrorReporter* DefaultErrorReporter();

namespace ops::builtin {
void* Register_CONV_2D();
}

// Generated code is inline, so the linker keeps one copy of it without a word.
enum BuiltinOperator : int {};
[[gnu::noinline]] inline const char* EnumNameBuiltinOperator(BuiltinOperator /*op*/) {
  ++stand_in_calls;
  return "";
}

}  // namespace tflite

#endif
