// Loads the input as a model and runs it, on the CPU kernels and then with the default delegate.
// Any error is fine; a crash, a leak, a hang or a sanitiser's report is not.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/c/views/string_tensor.h"
#include "runtime/interpreter.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/register.h"
#include "runtime/model.h"

namespace gearbox {
namespace {

// Small, so that the slowest op on the largest tensors takes seconds even when instrumented.
constexpr size_t kMemoryLimit = size_t{1} << 20;
// A WHILE may rightly never end.
constexpr int kNodesPerRun = 300;
constexpr size_t kMaxSignatures = 3;

// Raw bytes reach the checks on indices and sizes held in data; the other two get past them.
enum class Values : uint8_t { kZeros, kSmall, kRaw };

void Fill(TfLiteTensor* tensor, absl::string_view data, Values values) {
  if (tensor == nullptr || tensor->allocation_type == kTfLiteMmapRo) return;
  if (tensor->type == kTfLiteString) {
    const TensorView view(tensor);
    if (tensor->allocation_type != kTfLiteDynamic || view.elements() > 1000) return;
    const absl::string_view text = data.substr(0, static_cast<size_t>(values) * 3);
    WriteStrings(std::vector(view.elements(), text), view).IgnoreError();
    return;
  }
  if (tensor->data.raw == nullptr) return;
  const size_t width = tensor->type == kTfLiteInt64 ? 8 : 4;
  for (size_t i = 0; i < tensor->bytes; ++i) {
    auto byte = static_cast<uint8_t>(data[data.size() - 1 - (i % data.size())]);
    if (values == Values::kZeros) byte = 0;
    if (values == Values::kSmall) byte = i % width == 0 ? (byte + (i / width)) % 4 : 0;
    // Any other value in a bool would be the app's mistake.
    tensor->data.uint8[i] = tensor->type == kTfLiteBool ? byte & 1 : byte;
  }
}

// Lets the sanitiser see whether a tensor has the memory that it claims.
void Read(const TfLiteTensor* tensor) {
  if (tensor == nullptr || tensor->data.raw == nullptr || tensor->bytes == 0) return;
  const std::string copy(tensor->data.raw, tensor->bytes);
  [[maybe_unused]] const volatile char last = copy.back();
}

class Trial {
 public:
  Trial(tflite::Interpreter& interpreter, absl::string_view data)
      : interpreter_(interpreter), data_(data) {}

  void Run() {
    interpreter_.SetMemoryLimit(kMemoryLimit);
    interpreter_.SetCancellationFunction(
        &nodes_left_, [](void* nodes_left) { return --*static_cast<int*>(nodes_left) < 0; });
    for (const Values values : {Values::kZeros, Values::kSmall, Values::kRaw}) RunPrimary(values);
    if (ResizeAnInput()) RunPrimary(Values::kSmall);
    std::vector<const std::string*> keys = interpreter_.signature_keys();
    keys.resize(std::min(keys.size(), kMaxSignatures));
    for (const std::string* key : keys) RunSignature(*key);
  }

 private:
  void RunPrimary(Values values) {
    nodes_left_ = kNodesPerRun;
    if (interpreter_.AllocateTensors() != kTfLiteOk) return;
    for (const int index : interpreter_.inputs()) Fill(interpreter_.tensor(index), data_, values);
    if (interpreter_.Invoke() != kTfLiteOk) return;
    for (const int index : interpreter_.outputs()) Read(interpreter_.tensor(index));
  }

  void RunSignature(const std::string& key) {
    nodes_left_ = kNodesPerRun;
    tflite::SignatureRunner* runner = interpreter_.GetSignatureRunner(key.c_str());
    if (runner == nullptr || runner->AllocateTensors() != kTfLiteOk) return;
    for (const char* name : runner->input_names()) {
      Fill(runner->input_tensor(name), data_, Values::kSmall);
    }
    if (runner->Invoke() != kTfLiteOk) return;
    for (const char* name : runner->output_names()) Read(runner->output_tensor(name));
  }

  // Gives one axis of one input a length from 0 to 4, or adds an axis.
  bool ResizeAnInput() {
    const std::vector<int>& inputs = interpreter_.inputs();
    if (inputs.empty()) return false;
    size_t choice = 0;
    for (const char byte : data_) choice = (choice * 31) + static_cast<uint8_t>(byte);
    const int index = inputs[choice % inputs.size()];
    const TfLiteTensor* tensor = interpreter_.tensor(index);
    if (tensor == nullptr || tensor->dims == nullptr) return false;
    std::vector<int> dims(tensor->dims->data, tensor->dims->data + tensor->dims->size);
    const size_t axis = (choice >> 8) % (dims.size() + 1);
    dims.resize(std::max(dims.size(), axis + 1));
    dims[axis] = static_cast<int>((choice >> 16) % 5);
    return interpreter_.ResizeInputTensor(index, dims) == kTfLiteOk;
  }

  tflite::Interpreter& interpreter_;
  absl::string_view data_;
  int nodes_left_ = 0;
};

void LoadAndRun(absl::string_view data) {
  static const tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates kCpuOnly;
  static const tflite::ops::builtin::BuiltinOpResolver kWithDefaultDelegate;
  ErrorCollector errors;
  const auto model = tflite::FlatBufferModel::BuildFromBuffer(data.data(), data.size(), &errors);
  if (model == nullptr) return;
  model->ReadAllMetadata();
  const tflite::OpResolver* const resolvers[] = {&kCpuOnly, &kWithDefaultDelegate};
  for (const tflite::OpResolver* resolver : resolvers) {
    std::unique_ptr<tflite::Interpreter> interpreter;
    if (tflite::InterpreterBuilder(*model, *resolver)(&interpreter, 1) != kTfLiteOk) continue;
    Trial(*interpreter, data).Run();
  }
}

}  // namespace
}  // namespace gearbox

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  gearbox::LoadAndRun({reinterpret_cast<const char*>(data), size});
  return 0;
}
