// An app that uses only what is installed. It runs the demo's model through the plugin registry,
// and under a policy that validates in a child process. Its allocator checks that memory which
// crosses the library's boundary is allocated and freed by the same one.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <sstream>
#include <string>

#include "acceleration/runner.h"
#include "acceleration/validation/child.h"
#include "configuration/delegate_registry.h"
#include "configuration/settings_json.h"
#include "delegates/xnnpack/plugin.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/register.h"
#include "schema/configuration_generated.h"

namespace {

void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "expected %s\n", what);
  std::exit(1);
}

constexpr size_t kHeaderBytes = alignof(std::max_align_t);
constexpr uint64_t kOwnMark = 0x4f776e416c6c6f63;

// The class of a black picture.
std::ptrdiff_t Classify(tflite::Interpreter& interpreter) {
  Require(interpreter.AllocateTensors() == kTfLiteOk, "tensors");
  Require(interpreter.HasDelegates(), "a delegate in the plan");
  const size_t pixels = interpreter.input_tensor(0)->bytes;
  std::fill_n(interpreter.typed_input_tensor<int8_t>(0), pixels, -128);
  Require(interpreter.Invoke() == kTfLiteOk, "a run");
  const int8_t* scores = interpreter.typed_output_tensor<int8_t>(0);
  return std::max_element(scores, scores + interpreter.output_tensor(0)->bytes) - scores;
}

std::ptrdiff_t ClassifyUnderPolicy(const char* model_path) {
  const auto policy = gearbox::ParseJsonSettings(R"({"policy_version": 1, "validation": {},
      "candidates": [{"name": "npu", "tflite_settings": {"delegate": "NNAPI"}},
                     {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}}]})");
  const auto runner = gearbox::Runner::Open(model_path, policy.value()).value();
  std::fill_n(runner->typed_input<int8_t>(0), runner->input(0)->bytes, -128);
  Require(runner->Run().ok(), "a run under the policy");
  const gearbox::DecisionRecord record = runner->record();
  Require(record.candidate == "xnnpack", "a fallback to XNNPACK");
  Require(record.verdicts.back().isolated, "a validation in a child process");
  const auto* scores = runner->typed_output<int8_t>(0);
  return std::max_element(scores, scores + runner->output(0)->bytes) - scores;
}

}  // namespace

void* operator new(size_t size) {
  auto* block = static_cast<char*>(std::malloc(size + kHeaderBytes));
  Require(block != nullptr, "memory");
  *reinterpret_cast<uint64_t*>(block) = kOwnMark;
  return block + kHeaderBytes;
}

void operator delete(void* memory) noexcept {
  if (memory == nullptr) return;
  char* block = static_cast<char*>(memory) - kHeaderBytes;
  Require(*reinterpret_cast<uint64_t*>(block) == kOwnMark, "memory from the app's allocator");
  std::free(block);
}

void operator delete(void* memory, size_t /*size*/) noexcept { operator delete(memory); }

int main(int argc, char** argv) {
  gearbox::ServeValidationIfAsked(argc, argv);
  Require(argc == 2, "the model's path");
  Require(std::string(TfLiteTypeGetName(kTfLiteInt8)) == "INT8", "the C API");
  gearbox::ErrorCollector errors;
  Require(tflite::FlatBufferModel::BuildFromBuffer("no", 2, &errors) == nullptr, "a refusal");
  Require(!errors.Take().empty(), "a reason");
  const auto model = tflite::FlatBufferModel::BuildFromFile(argv[1]);
  Require(model != nullptr, "a model");

  gearbox::RegisterXnnpackPlugin();
  tflite::TFLiteSettingsT wanted;
  wanted.delegate = tflite::Delegate_XNNPACK;
  const gearbox::Settings settings = gearbox::Settings::Pack(wanted);
  const auto missing = gearbox::PluginRegistry::Global().Create("None", settings.tflite_settings());
  Require(absl::IsUnavailable(missing.status()), "a status for an unknown plugin");
  std::ostringstream text;
  text << missing.status() << absl::InternalError("and the app's own");
  Require(text.str().find("UNAVAILABLE: ") == 0, "its text");
  const auto plugin = tflite::delegates::DelegatePluginRegistry::CreateByName(
      gearbox::PluginNameFor(settings.tflite_settings()).value(), settings.tflite_settings());
  Require(plugin != nullptr, "the XNNPACK plugin");
  const tflite::TfLiteDelegatePtr delegate = plugin->Create();

  const tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates bare;
  tflite::InterpreterBuilder builder(*model, bare);
  builder.AddDelegate(delegate.get());
  std::unique_ptr<tflite::Interpreter> chosen;
  Require(builder(&chosen) == kTfLiteOk, "an interpreter with the plugin's delegate");

  const tflite::ops::builtin::BuiltinOpResolver usual;
  std::unique_ptr<tflite::Interpreter> by_default;
  Require(tflite::InterpreterBuilder(*model, usual)(&by_default) == kTfLiteOk, "an interpreter");
  Require(Classify(*chosen) == Classify(*by_default), "the same class from both");
  Require(Classify(*chosen) == ClassifyUnderPolicy(argv[1]), "the same class from a runner");
  return 0;
}
