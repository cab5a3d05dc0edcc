#define INSIDE_STAND_IN
#include "tests/interop/beside_litert/stand_in.h"

int stand_in_calls = 0;

namespace {

std::nullptr_t Count() {
  ++stand_in_calls;
  return nullptr;
}

}  // namespace

void* TfLiteIntArrayCreate(int /*size*/) { return Count(); }
void TfLiteIntArrayFree(void* /*array*/) { Count(); }
const char* TfLiteTypeGetName(int /*type*/) { return Count(); }
size_t TfLiteOpaqueContextGetNumNodes(const void* /*context*/) { return ++stand_in_calls; }

namespace tflite {

// NOLINTBEGIN(readability-convert-member-functions-to-static)
int Interpreter::AllocateTensors() { return ++stand_in_calls; }
int Interpreter::Invoke() { return ++stand_in_calls; }
// NOLINTEND(readability-convert-member-functions-to-static)
ErrorReporter* DefaultErrorReporter() { return Count(); }
void* ops::builtin::Register_CONV_2D() { return Count(); }

}  // namespace tflite
