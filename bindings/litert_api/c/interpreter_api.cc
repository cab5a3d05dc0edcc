// The C API's functions on interpreters and signatures.

#include <optional>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "bindings/litert_api/c/c_api_experimental.h"
#include "bindings/litert_api/c/interpreter.h"

struct TfLiteSignatureRunner {
  TfLiteInterpreter& interpreter;
  tflite::SignatureRunner& description;
  TfLiteInterpreter::SubgraphTensors& tensors;
};

namespace {

using gearbox::Invalid;
using IndexList = const std::vector<int>& (tflite::Interpreter::*)() const;

constexpr IndexList kInputs = &tflite::Interpreter::inputs;
constexpr IndexList kOutputs = &tflite::Interpreter::outputs;
constexpr IndexList kVariables = &tflite::Interpreter::variables;

// LiteRT declares some functions that change an interpreter with a pointer to const.
TfLiteInterpreter& Mutable(const TfLiteInterpreter* interpreter) {
  return *const_cast<TfLiteInterpreter*>(interpreter);
}

template <typename T>
T ItemAt(const std::vector<T>& items, int32_t position, T otherwise) {
  return static_cast<size_t>(position) < items.size() ? items[position] : otherwise;
}

int32_t CountOf(const TfLiteInterpreter* interpreter, IndexList list) {
  if (interpreter == nullptr) return 0;
  return static_cast<int32_t>((interpreter->description().*list)().size());
}

int IndexAt(const TfLiteInterpreter* interpreter, IndexList list, int32_t position) {
  return interpreter == nullptr ? -1 : ItemAt((interpreter->description().*list)(), position, -1);
}

// Reports a failure.
std::optional<std::vector<int>> ReadDims(TfLiteInterpreter& interpreter, const int* dims,
                                         int32_t rank) {
  absl::StatusOr<std::vector<int>> shape =
      rank < 0 || (dims == nullptr && rank > 0)
          ? Invalid("the new shape is null, or its rank is negative")
          : gearbox::c_api::ReadDims(dims, rank);
  if (shape.ok()) return *std::move(shape);
  interpreter.Check(shape.status());
  return std::nullopt;
}

}  // namespace

TfLiteInterpreter* TfLiteInterpreterCreate(const TfLiteModel* model,
                                           const TfLiteInterpreterOptions* options) {
  return TfLiteInterpreter::Create(model, options ? *options : TfLiteInterpreterOptions())
      .release();
}

TfLiteInterpreter* TfLiteInterpreterCreateWithSelectedOps(const TfLiteModel* model,
                                                          const TfLiteInterpreterOptions* options) {
  TfLiteInterpreterOptions copy = options ? *options : TfLiteInterpreterOptions();
  copy.uses_default_delegate = false;
  return TfLiteInterpreter::Create(model, std::move(copy)).release();
}

void TfLiteInterpreterDelete(TfLiteInterpreter* interpreter) { delete interpreter; }

// Running.

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter, int32_t position,
                                                const int* dims, int32_t rank) {
  if (interpreter == nullptr) return kTfLiteError;
  const int index = IndexAt(interpreter, kInputs, position);
  if (index < 0) {
    return interpreter->Check(
        Invalid("there is no input ", position, ": the model has ", CountOf(interpreter, kInputs)));
  }
  const auto shape = ReadDims(*interpreter, dims, rank);
  return shape ? interpreter->description().ResizeInputTensor(index, *shape) : kTfLiteError;
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter) {
  if (interpreter == nullptr) return kTfLiteError;
  return interpreter->Check(interpreter->Allocate(interpreter->primary()));
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter) {
  if (interpreter == nullptr) return kTfLiteError;
  return interpreter->Check(interpreter->Invoke(interpreter->primary()));
}

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* interpreter) {
  return interpreter != nullptr && interpreter->Cancel() ? kTfLiteOk : kTfLiteError;
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter) {
  if (interpreter == nullptr) return kTfLiteError;
  interpreter->ResetState();
  return kTfLiteOk;
}

TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter* interpreter,
                                                      TfLiteDelegate* delegate) {
  if (interpreter == nullptr) return kTfLiteError;
  return Mutable(interpreter).Check(Mutable(interpreter).AddDelegate(delegate));
}

const char* GearboxInterpreterRecord(TfLiteInterpreter* interpreter) {
  return interpreter == nullptr ? nullptr : interpreter->Record();
}

// Tensors.

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* interpreter) {
  return CountOf(interpreter, kInputs);
}

int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* interpreter) {
  return CountOf(interpreter, kOutputs);
}

int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter* interpreter) {
  return CountOf(interpreter, kVariables);
}

const int* TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter* interpreter) {
  return interpreter == nullptr ? nullptr : interpreter->description().inputs().data();
}

const int* TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter* interpreter) {
  return interpreter == nullptr ? nullptr : interpreter->description().outputs().data();
}

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter,
                                             int32_t position) {
  return IndexAt(interpreter, kInputs, position);
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter,
                                              int32_t position) {
  return IndexAt(interpreter, kOutputs, position);
}

TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter, int tensor_index) {
  return interpreter == nullptr ? nullptr : interpreter->description().tensor(tensor_index);
}

TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter,
                                              int32_t position) {
  return TfLiteInterpreterGetTensor(interpreter, IndexAt(interpreter, kInputs, position));
}

const TfLiteTensor* TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter* interpreter,
                                                     int32_t position) {
  return TfLiteInterpreterGetTensor(interpreter, IndexAt(interpreter, kOutputs, position));
}

TfLiteTensor* TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter* interpreter,
                                                 int32_t position) {
  return TfLiteInterpreterGetTensor(interpreter, IndexAt(interpreter, kVariables, position));
}

TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter* interpreter,
                                                           int tensor_index,
                                                           const TfLiteCustomAllocation* allocation,
                                                           int64_t /*flags*/) {
  if (interpreter == nullptr) return kTfLiteError;
  const absl::Status status =
      allocation == nullptr || allocation->data == nullptr
          ? Invalid("its custom allocation is null")
          : interpreter->primary().SetCustomAllocation(
                TfLiteInterpreterGetTensor(interpreter, tensor_index), *allocation);
  if (status.ok()) return kTfLiteOk;
  return interpreter->Check(gearbox::At(absl::StrCat("tensor ", tensor_index), status));
}

TfLiteStatus TfLiteInterpreterSetBufferHandle(TfLiteInterpreter* interpreter,
                                              TfLiteTensor* /*tensor*/,
                                              TfLiteBufferHandle /*handle*/,
                                              TfLiteOpaqueDelegate* /*delegate*/) {
  if (interpreter == nullptr) return kTfLiteError;
  return interpreter->Check(
      Invalid("the C API cannot keep a tensor in a delegate's buffer, which a fallback would lose; "
              "the C++ Interpreter can"));
}

TfLiteStatus TfLiteInterpreterGetBufferHandle(TfLiteInterpreter* interpreter, int tensor_index,
                                              TfLiteBufferHandle* handle,
                                              TfLiteOpaqueDelegate** delegate) {
  if (interpreter == nullptr || handle == nullptr || delegate == nullptr) return kTfLiteError;
  return interpreter->description().GetBufferHandle(tensor_index, handle, delegate);
}

void TfLiteSetAllowBufferHandleOutput(const TfLiteInterpreter* /*interpreter*/, bool /*allow*/) {}

TfLiteStatus TfLiteInterpreterEnsureTensorDataIsReadable(TfLiteInterpreter* interpreter,
                                                         int tensor_index) {
  if (interpreter == nullptr) return kTfLiteError;
  return interpreter->description().EnsureTensorDataIsReadable(tensor_index);
}

// Signatures.

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* interpreter) {
  if (interpreter == nullptr) return 0;
  return static_cast<int32_t>(interpreter->description().signature_keys().size());
}

const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* interpreter,
                                             int32_t position) {
  if (interpreter == nullptr) return nullptr;
  const auto* key =
      ItemAt<const std::string*>(interpreter->description().signature_keys(), position, nullptr);
  return key == nullptr ? nullptr : key->c_str();
}

TfLiteSignatureRunner* TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter* interpreter,
                                                           const char* key) {
  if (interpreter == nullptr) return nullptr;
  tflite::SignatureRunner* description = interpreter->description().GetSignatureRunner(key);
  if (description == nullptr) return nullptr;
  TfLiteInterpreter& owner = Mutable(interpreter);
  return new TfLiteSignatureRunner{owner, *description, owner.TensorsOfSignature(key)};
}

void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner* signature) { delete signature; }

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner* signature) {
  return signature == nullptr ? 0 : signature->description.input_size();
}

size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner* signature) {
  return signature == nullptr ? 0 : signature->description.output_size();
}

const char* TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner* signature,
                                              int32_t position) {
  if (signature == nullptr) return nullptr;
  return ItemAt<const char*>(signature->description.input_names(), position, nullptr);
}

const char* TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner* signature,
                                               int32_t position) {
  if (signature == nullptr) return nullptr;
  return ItemAt<const char*>(signature->description.output_names(), position, nullptr);
}

TfLiteTensor* TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner* signature,
                                                  const char* name) {
  return signature == nullptr ? nullptr : signature->description.input_tensor(name);
}

const TfLiteTensor* TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner* signature,
                                                         const char* name) {
  return signature == nullptr ? nullptr : signature->description.output_tensor(name);
}

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner* signature,
                                                    const char* name, const int* dims,
                                                    int32_t rank) {
  if (signature == nullptr) return kTfLiteError;
  const auto shape = ReadDims(signature->interpreter, dims, rank);
  return shape ? signature->description.ResizeInputTensor(name, *shape) : kTfLiteError;
}

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner* signature) {
  if (signature == nullptr) return kTfLiteError;
  return signature->interpreter.Check(signature->interpreter.Allocate(signature->tensors));
}

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner* signature) {
  if (signature == nullptr) return kTfLiteError;
  return signature->interpreter.Check(signature->interpreter.Invoke(signature->tensors));
}

TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* signature) {
  return TfLiteInterpreterCancel(signature == nullptr ? nullptr : &signature->interpreter);
}
