// app LIBLITERT MODEL INPUT FLEX_MODEL
//
// Runs the model in Gearbox, in LiteRT and in Gearbox again, and checks that Gearbox and the
// stand-in never reach each other's code. Prints each run's output on a line, and then the runtime
// whose C functions a delegate would get.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <memory>
#include <string_view>
#include <vector>

#include "delegates/xnnpack/plugin.h"
#include "runtime/c/opaque/api.h"
#include "runtime/flex_delegate.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/register.h"
#include "schema/enums_generated.h"
#include "tests/interop/beside_litert/real_litert.h"
#include "tests/interop/beside_litert/stand_in.h"

namespace {

void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "expected %s\n", what);
  std::exit(1);
}

std::vector<int8_t> RunInGearbox(const char* model_path, const std::vector<int8_t>& input) {
  const int calls_before = stand_in_calls;
  const auto model = tflite::FlatBufferModel::BuildFromFile(model_path);
  Require(model != nullptr, "a model");
  const tflite::ops::builtin::BuiltinOpResolver resolver;
  std::unique_ptr<tflite::Interpreter> interpreter;
  Require(tflite::InterpreterBuilder(*model, resolver)(&interpreter) == kTfLiteOk, "a graph");
  Require(interpreter->AllocateTensors() == kTfLiteOk, "tensors");
  Require(interpreter->HasDelegates(), "XNNPACK in the plan");
  std::copy(input.begin(), input.end(), interpreter->typed_input_tensor<int8_t>(0));
  Require(interpreter->Invoke() == kTfLiteOk, "a run");
  const std::string_view name = tflite::EnumNameBuiltinOperator(tflite::BuiltinOperator_ADD);
  Require(name == "ADD" && stand_in_calls == calls_before, "Gearbox to run only its own code");
  const int8_t* output = interpreter->typed_output_tensor<int8_t>(0);
  return {output, output + interpreter->output_tensor(0)->bytes};
}

// As a delegate does, calls a C function by its usual name, and on a context of Gearbox's.
const char* WhoServesDelegates() {
  const int calls_before = stand_in_calls;
  tflite::Interpreter interpreter;
  TfLiteOpaqueContextGetNumNodes(
      reinterpret_cast<const TfLiteOpaqueContext*>(interpreter.subgraph_context(0)));
  return stand_in_calls == calls_before ? "gearbox" : "litert";
}

int flex_requests = 0;

void AskForFlex(const char* model_path) {
  const auto model = tflite::FlatBufferModel::BuildFromFile(model_path);
  Require(model != nullptr, "a model with a Flex op");
  std::unique_ptr<tflite::Interpreter> interpreter;
  tflite::InterpreterBuilder(*model, tflite::ops::builtin::BuiltinOpResolver())(&interpreter);
  Require(flex_requests == 1, "a call of the app's AcquireFlexDelegate");
}

void Print(const std::vector<int8_t>& output) {
  for (const int8_t value : output) std::printf("%d ", value);
  std::puts("");
}

}  // namespace

namespace tflite {

TfLiteDelegatePtr AcquireFlexDelegate() {
  ++flex_requests;
  return gearbox::NullDelegate();
}

}  // namespace tflite

int main(int argc, char** argv) {
  Require(argc == 5, "four paths");
  gearbox::RegisterXnnpackPlugin();
  std::ifstream file(argv[3], std::ios::binary);
  const std::vector<int8_t> input{std::istreambuf_iterator<char>(file), {}};
  Print(RunInGearbox(argv[2], input));
  Require(CallStandIn() == 0, "the stand-in to run only its own code");
  Print(RunInLiteRt(argv[1], argv[2], input));
  Print(RunInGearbox(argv[2], input));
  AskForFlex(argv[4]);
  std::puts(WhoServesDelegates());
  return 0;
}
