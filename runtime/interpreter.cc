#include "runtime/interpreter.h"

#include <algorithm>

#include "base/status_macros.h"
#include "runtime/c/opaque/adapter.h"
#include "runtime/core/program.h"
#include "runtime/core/state_snapshot.h"
#include "runtime/deferred_delegate.h"

namespace tflite {
namespace {

using gearbox::core::Program;
using gearbox::core::Signature;

const Signature* FindSignature(const Program& program, const char* key) {
  for (const Signature& signature : program.signatures) {
    if (key == nullptr || signature.key == key) return &signature;
  }
  return nullptr;
}

const std::map<std::string, uint32_t>& NoNames() {
  static const auto* const kNoNames = new std::map<std::string, uint32_t>;
  return *kNoNames;
}

// What stands in for a signature in a model that has none.
Signature SignatureFromTensorNames(gearbox::core::Graph& graph) {
  Signature signature;
  const auto add = [&graph](const std::vector<int>& tensors, auto& names) {
    for (const int index : tensors) {
      const char* name = graph.tensors[index].name;
      if (name == nullptr || *name == '\0' || !names.emplace(name, index).second) {
        names.emplace(absl::StrCat("tensor_", index), index);
      }
    }
  };
  add(graph.inputs, signature.inputs);
  add(graph.outputs, signature.outputs);
  return signature;
}

// -1 if there is none.
int IndexOf(const char* name, const std::map<std::string, uint32_t>& tensors) {
  const auto found = name == nullptr ? tensors.end() : tensors.find(name);
  return found == tensors.end() ? -1 : static_cast<int>(found->second);
}

// What the runtime works with in place of a deferred or an opaque delegate.
TfLiteDelegate* AsClassic(TfLiteDelegate* delegate) {
  if (auto* deferred = gearbox::DeferredDelegate::From(delegate)) {
    delegate = deferred->resolve(*deferred);
  }
  gearbox::opaque::Adapt(delegate);
  return delegate;
}

}  // namespace

Interpreter::Interpreter(ErrorReporter* reporter) : program_(std::make_unique<Program>(reporter)) {}

Interpreter::~Interpreter() = default;

ErrorReporter* Interpreter::error_reporter() const { return &program_->reporter(); }

// Running.

TfLiteStatus Interpreter::AllocateTensors() {
  return program_->Report(program_->AllocateTensors(program_->primary()));
}

TfLiteStatus Interpreter::Invoke() {
  return program_->Report(program_->Invoke(program_->primary()));
}

TfLiteStatus Interpreter::ResizeInputTensor(int tensor_index, const std::vector<int>& dims) {
  return program_->Report(program_->primary().ResizeInput(tensor_index, dims));
}

TfLiteStatus Interpreter::ResizeInputTensorStrict(int tensor_index, const std::vector<int>& dims) {
  return program_->Report(program_->primary().ResizeInputStrict(tensor_index, dims));
}

TfLiteStatus Interpreter::ResetVariableTensors() {
  for (int index = 0; index < program_->subgraph_count(); ++index) {
    program_->subgraph(index)->ResetVariables();
  }
  return kTfLiteOk;
}

TfLiteStatus Interpreter::ReleaseNonPersistentMemory() {
  for (int index = 0; index < program_->subgraph_count(); ++index) {
    program_->subgraph(index)->ReleaseMemory();
  }
  return kTfLiteOk;
}

TfLiteStatus Interpreter::SetCustomAllocationForTensor(int tensor_index,
                                                       const TfLiteCustomAllocation& allocation) {
  return program_->Report(program_->primary().SetCustomAllocation(tensor_index, allocation));
}

TfLiteStatus Interpreter::SetNumThreads(int num_threads) {
  return program_->Report(program_->SetNumThreads(num_threads));
}

void Interpreter::SetExternalContext(TfLiteExternalContextType type,
                                     TfLiteExternalContext* context) {
  TfLiteContext* primary = program_->primary().context();
  primary->SetExternalContext(primary, type, context);
}

void Interpreter::SetMemoryLimit(size_t bytes) { program_->budget.set_limit(bytes); }

void Interpreter::SetNodeProfiler(gearbox::NodeProfiler* profiler) {
  program_->profiler = profiler;
}

void Interpreter::SetProfiler(Profiler* profiler) { program_->event_profiler = profiler; }

Profiler* Interpreter::GetProfiler() const { return program_->event_profiler; }

void Interpreter::SetAllowFp16PrecisionForFp32(bool allow) {
  for (int index = 0; index < program_->subgraph_count(); ++index) {
    program_->subgraph(index)->context()->allow_fp32_relax_to_fp16 = allow;
  }
}

bool Interpreter::GetAllowFp16PrecisionForFp32() const {
  return program_->primary().context()->allow_fp32_relax_to_fp16;
}

TfLiteStatus Interpreter::Cancel() {
  program_->Cancel();
  return kTfLiteOk;
}

void Interpreter::SetCancellationFunction(void* data, bool (*is_cancelled)(void*)) {
  program_->cancellation_data = data;
  program_->is_cancelled = is_cancelled;
}

// Delegates.

TfLiteStatus Interpreter::ModifyGraphWithDelegate(TfLiteDelegate* delegate) {
  return program_->Report(program_->ApplyDelegate(AsClassic(delegate)));
}

TfLiteStatus Interpreter::ModifyGraphWithOwnedDelegate(std::shared_ptr<TfLiteDelegate> delegate) {
  TfLiteDelegate* borrowed = delegate.get();
  program_->KeepAlive(std::move(delegate));
  return ModifyGraphWithDelegate(borrowed);
}

TfLiteStatus Interpreter::RemoveAllDelegates() {
  return program_->Report(program_->RemoveAllDelegates());
}

bool Interpreter::HasDelegates() const { return program_->primary().delegation().HasDelegates(); }

bool Interpreter::IsFullyDelegated() const {
  return program_->primary().delegation().IsFullyDelegated();
}

TfLiteStatus Interpreter::InvokeWithCPUFallback() {
  if (!HasDelegates() || !program_->primary().is_allocated()) return Invoke();
  gearbox::core::StateSnapshot before(*program_);
  before.AddInputs(*program_);
  TF_LITE_ENSURE_STATUS(program_->Report(before.Save(*program_)));
  const TfLiteStatus status = Invoke();
  if (status == kTfLiteOk || status == kTfLiteCancelled) return status;
  TF_LITE_ENSURE_STATUS(RemoveAllDelegates());
  before.Restore(*program_);
  TF_LITE_ENSURE_STATUS(Invoke());
  return kTfLiteDelegateError;
}

TfLiteStatus Interpreter::SetBufferHandle(int tensor_index, TfLiteBufferHandle handle,
                                          TfLiteDelegate* delegate) {
  gearbox::core::TensorTable& tensors = program_->primary().tensors();
  TF_LITE_ENSURE_STATUS(program_->Report(tensors.CheckIndex(tensor_index)));
  TfLiteTensor& bound = tensors[tensor_index];
  delegate = AsClassic(delegate);
  if (delegate == nullptr || (bound.delegate != nullptr && bound.delegate != delegate)) {
    return program_->Report(gearbox::Invalid(
        tensors.Describe(tensor_index), delegate == nullptr ? " cannot be bound to a null delegate"
                                                            : " belongs to another delegate"));
  }
  if (bound.buffer_handle != handle) tensors.FreeBufferHandle(tensor_index);
  bound.delegate = delegate;
  bound.buffer_handle = handle;
  return kTfLiteOk;
}

TfLiteStatus Interpreter::GetBufferHandle(int tensor_index, TfLiteBufferHandle* handle,
                                          TfLiteDelegate** delegate) {
  TF_LITE_ENSURE_STATUS(program_->Report(program_->primary().tensors().CheckIndex(tensor_index)));
  *handle = tensor(tensor_index)->buffer_handle;
  *delegate = tensor(tensor_index)->delegate;
  return kTfLiteOk;
}

TfLiteStatus Interpreter::EnsureTensorDataIsReadable(int tensor_index) {
  gearbox::core::TensorTable& tensors = program_->primary().tensors();
  TF_LITE_ENSURE_STATUS(program_->Report(tensors.CheckIndex(tensor_index)));
  return program_->Report(tensors.CopyFromBufferHandleIfStale(tensor_index));
}

TfLiteStatus Interpreter::CopyTensorToBufferHandle(int tensor_index) {
  gearbox::core::TensorTable& tensors = program_->primary().tensors();
  TF_LITE_ENSURE_STATUS(program_->Report(tensors.CheckIndex(tensor_index)));
  return program_->Report(tensors.CopyToBufferHandle(tensor_index));
}

void Interpreter::SetAllowBufferHandleOutput(bool allow) {
  program_->allow_buffer_handle_output = allow;
}

// Tensors.

const std::vector<int>& Interpreter::inputs() const { return program_->primary().graph().inputs; }

const std::vector<int>& Interpreter::outputs() const { return program_->primary().graph().outputs; }

const std::vector<int>& Interpreter::variables() const {
  return program_->primary().graph().variables;
}

size_t Interpreter::tensors_size() const { return program_->primary().tensors().size(); }

TfLiteTensor* Interpreter::tensor(int subgraph_index, int tensor_index) const {
  const Subgraph* found = subgraph(subgraph_index);
  return found == nullptr ? nullptr : found->tensor(tensor_index);
}

TfLiteTensor* Interpreter::input_tensor(size_t position) const {
  return position < inputs().size() ? tensor(inputs()[position]) : nullptr;
}

TfLiteTensor* Interpreter::output_tensor(size_t position) const {
  return position < outputs().size() ? tensor(outputs()[position]) : nullptr;
}

const char* Interpreter::GetInputName(int position) const {
  const TfLiteTensor* input = input_tensor(position);
  return input == nullptr ? nullptr : input->name;
}

const char* Interpreter::GetOutputName(int position) const {
  const TfLiteTensor* output = output_tensor(position);
  return output == nullptr ? nullptr : output->name;
}

// Signatures.

std::vector<const std::string*> Interpreter::signature_keys() const {
  std::vector<const std::string*> keys;
  keys.reserve(program_->signatures.size());
  for (const Signature& signature : program_->signatures) keys.push_back(&signature.key);
  return keys;
}

SignatureRunner* Interpreter::GetSignatureRunner(const char* key) {
  const Signature* found = FindSignature(*program_, key);
  if (found == nullptr && key != nullptr) {
    program_->Report(gearbox::Invalid("the model has no signature '", key, "'"));
    return nullptr;
  }
  if (found != nullptr && !found->fault.ok()) {
    program_->Report(gearbox::At("signature '" + found->key + "'", found->fault));
    return nullptr;
  }
  program_->ApplyDefaultDelegates();
  std::unique_ptr<SignatureRunner>& runner = signature_runners_[found == nullptr ? "" : found->key];
  if (runner == nullptr) {
    Signature signature =
        found == nullptr ? SignatureFromTensorNames(program_->primary().graph()) : *found;
    runner.reset(new SignatureRunner(std::move(signature.key),
                                     *program_->subgraph(signature.subgraph_index),
                                     std::move(signature.inputs), std::move(signature.outputs)));
  }
  return runner.get();
}

int Interpreter::GetSubgraphIndexFromSignature(const char* key) const {
  const Signature* signature = FindSignature(*program_, key);
  return signature == nullptr ? -1 : signature->subgraph_index;
}

const std::map<std::string, uint32_t>& Interpreter::signature_inputs(const char* key) const {
  const Signature* signature = FindSignature(*program_, key);
  return signature == nullptr ? NoNames() : signature->inputs;
}

const std::map<std::string, uint32_t>& Interpreter::signature_outputs(const char* key) const {
  const Signature* signature = FindSignature(*program_, key);
  return signature == nullptr ? NoNames() : signature->outputs;
}

TfLiteTensor* Interpreter::input_tensor_by_signature(const char* name, const char* key) const {
  return tensor(GetSubgraphIndexFromSignature(key), IndexOf(name, signature_inputs(key)));
}

const TfLiteTensor* Interpreter::output_tensor_by_signature(const char* name,
                                                            const char* key) const {
  return tensor(GetSubgraphIndexFromSignature(key), IndexOf(name, signature_outputs(key)));
}

// Nodes.

Subgraph* Interpreter::subgraph(int subgraph_index) const {
  return program_->subgraph(subgraph_index);
}

size_t Interpreter::subgraphs_size() const { return program_->subgraph_count(); }

size_t Interpreter::nodes_size() const { return program_->primary().graph().nodes.size(); }

const std::vector<int>& Interpreter::execution_plan(int subgraph_index) const {
  static const auto* const kEmptyPlan = new std::vector<int>;
  const Subgraph* found = subgraph(subgraph_index);
  return found == nullptr ? *kEmptyPlan : found->execution_plan();
}

const Interpreter::NodeAndRegistration* Interpreter::node_and_registration(int subgraph_index,
                                                                           int node_index) const {
  const Subgraph* found = subgraph(subgraph_index);
  return found == nullptr ? nullptr : found->node_and_registration(node_index);
}

const TfLiteContext* Interpreter::subgraph_context(int subgraph_index) const {
  const Subgraph* found = subgraph(subgraph_index);
  return found == nullptr ? nullptr : found->context();
}

}  // namespace tflite
