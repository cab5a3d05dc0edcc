#include "acceleration/execution/delegated_interpreter.h"

#include <algorithm>
#include <utility>

#include "acceleration/execution/lenient_resolver.h"
#include "base/status_macros.h"
#include "runtime/interpreter_builder.h"
#include "schema/configuration_generated.h"

namespace gearbox {
namespace {

int ThreadCount(const Candidate& candidate) {
  const tflite::CPUSettings* cpu = candidate.settings.tflite_settings().cpu_settings();
  return cpu == nullptr ? -1 : std::max(cpu->num_threads(), -1);
}

}  // namespace

absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> DelegatedInterpreter::Create(
    const InterpreterParts& parts) {
  std::unique_ptr<DelegatedInterpreter> self(new DelegatedInterpreter);
  const LenientResolver resolver(*parts.resolver);
  tflite::InterpreterBuilder builder(*parts.model, resolver, &self->errors_);
  GEARBOX_RETURN_IF_ERROR(self->Check(builder(&self->interpreter_)));
  self->interpreter_->SetNodeProfiler(parts.profiler);
  return self;
}

absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> DelegatedInterpreter::Create(
    const InterpreterParts& parts, const Candidate& candidate) {
  GEARBOX_ASSIGN_OR_RETURN(std::unique_ptr<DelegatedInterpreter> self, Create(parts));
  GEARBOX_RETURN_IF_ERROR(self->Use(parts, candidate));
  return self;
}

absl::Status DelegatedInterpreter::Use(const InterpreterParts& parts, const Candidate& candidate) {
  GEARBOX_ASSIGN_OR_RETURN(
      delegate_, CandidateDelegate::Create(candidate, *parts.registry, parts.plugin_context));
  if (candidate.for_leftovers != nullptr) {
    // The app did not ask for it, so its absence is no failure.
    for_leftovers_ =
        CandidateDelegate::Create(*candidate.for_leftovers, *parts.registry, parts.plugin_context)
            .value_or(nullptr);
  }
  for (CandidateDelegate* delegate : {delegate_.get(), for_leftovers_.get()}) {
    if (delegate != nullptr) delegate->UseResources(parts.resources);
  }
  stop_ = parts.resources.stop;
  if (stop_ != nullptr) {
    interpreter_->SetCancellationFunction(this, [](void* self) {
      return static_cast<DelegatedInterpreter*>(self)->stop_->IsRequested();
    });
  }
  return Check(interpreter_->SetNumThreads(ThreadCount(candidate)));
}

absl::StatusOr<EntryPoint> DelegatedInterpreter::Find(const std::string& signature) {
  GEARBOX_ASSIGN_OR_RETURN(EntryPoint entry, FindEntryPoint(*interpreter_, signature));
  // A faulty signature tells why only when it is asked for.
  if (!signature.empty() && interpreter_->GetSignatureRunner(signature.c_str()) == nullptr) {
    return Check(kTfLiteError);
  }
  return entry;
}

absl::Status DelegatedInterpreter::ExposeTensors(const std::vector<int>& tensors) {
  if (tensors.empty()) return absl::OkStatus();
  std::vector<int> outputs = interpreter_->outputs();
  for (const int tensor : tensors) {
    if (std::count(outputs.begin(), outputs.end(), tensor) == 0) outputs.push_back(tensor);
  }
  if (interpreter_->SetOutputs(std::move(outputs)) == kTfLiteOk) return absl::OkStatus();
  return Invalid("the graph cannot be given more outputs");
}

absl::Status DelegatedInterpreter::Allocate(const EntryPoint& entry, const InputShapes& shapes) {
  tflite::SignatureRunner* signature = nullptr;
  if (!entry.signature.empty()) {
    signature = interpreter_->GetSignatureRunner(entry.signature.c_str());
    if (signature == nullptr) return Check(kTfLiteError);
    signatures_.resize(interpreter_->subgraphs_size());
    signatures_[entry.subgraph_index] = signature;
  }
  for (const auto& [position, dims] : shapes) {
    const Port& port = entry.inputs[position];
    GEARBOX_RETURN_IF_ERROR(Check(signature != nullptr
                                      ? signature->ResizeInputTensor(port.name.c_str(), dims)
                                      : interpreter_->ResizeInputTensor(port.tensor_index, dims)));
  }
  if (!std::exchange(applied_, true)) GEARBOX_RETURN_IF_ERROR(ApplyDelegates(entry));
  return Check(signature != nullptr ? signature->AllocateTensors()
                                    : interpreter_->AllocateTensors());
}

absl::Status DelegatedInterpreter::ApplyDelegates(const EntryPoint& entry) {
  if (delegate_ == nullptr) return absl::OkStatus();
  const TfLiteContext* subgraph = interpreter_->subgraph_context(entry.subgraph_index);
  GEARBOX_RETURN_IF_ERROR(
      Check(interpreter_->ModifyGraphWithDelegate(delegate_->ToApply(subgraph))));
  if (for_leftovers_ == nullptr) return absl::OkStatus();
  const TfLiteStatus status =
      interpreter_->ModifyGraphWithDelegate(for_leftovers_->ToApply(subgraph));
  // A delegate that does not fit the graph leaves it as it was.
  return Check(status == kTfLiteApplicationError ? kTfLiteOk : status);
}

absl::Status DelegatedInterpreter::Invoke(const EntryPoint& entry) {
  absl::Status status =
      Check(entry.signature.empty() ? interpreter_->Invoke()
                                    : signatures_[entry.subgraph_index]->Invoke());
  if (!absl::IsCancelled(status) || (stop_ != nullptr && stop_->IsRequested())) return status;
  return Invalid("it cancelled a run that the app had not");
}

void DelegatedInterpreter::TrimMemory() {
  for (CandidateDelegate* delegate : {delegate_.get(), for_leftovers_.get()}) {
    if (delegate != nullptr) delegate->TrimMemory();
  }
  // Any other delegate may have kept the addresses of tensors.
  if (!LeavesInputsIntact()) return;
  interpreter_->ReleaseNonPersistentMemory();
  is_trimmed_.assign(interpreter_->subgraphs_size(), true);
}

absl::Status DelegatedInterpreter::UndoTrim(const EntryPoint& entry) {
  if (is_trimmed_.empty() || !is_trimmed_[entry.subgraph_index]) return absl::OkStatus();
  absl::Status status = Allocate(entry, {});
  is_trimmed_[entry.subgraph_index] = !status.ok();
  return status;
}

Placement DelegatedInterpreter::placement(int subgraph_index) const {
  return FindPlacement(*interpreter_, delegate_ == nullptr ? nullptr : delegate_->own(),
                       subgraph_index);
}

int DelegatedInterpreter::CountLeftoversDelegated(int subgraph_index) const {
  if (for_leftovers_ == nullptr) return 0;
  size_t count = 0;
  for (const auto& nodes :
       FindPlacement(*interpreter_, for_leftovers_->own(), subgraph_index).partitions) {
    count += nodes.size();
  }
  return static_cast<int>(count);
}

PlacementReport DelegatedInterpreter::Report(int entry_subgraph) const {
  PlacementReport report = {placement(), CountLeftoversDelegated()};
  const Placement entry = entry_subgraph == 0 ? report.primary : placement(entry_subgraph);
  report.entry_nodes = entry.total_nodes;
  report.entry_delegated_nodes = entry.delegated_nodes + CountLeftoversDelegated(entry_subgraph);
  return report;
}

bool DelegatedInterpreter::IsIdle() const {
  for (size_t index = 0; index < interpreter_->subgraphs_size(); ++index) {
    if (!placement(static_cast<int>(index)).partitions.empty()) return false;
  }
  return delegate_ != nullptr;
}

bool DelegatedInterpreter::LeavesInputsIntact() const {
  return (delegate_ == nullptr || delegate_->leaves_inputs_intact()) &&
         (for_leftovers_ == nullptr || for_leftovers_->leaves_inputs_intact());
}

std::vector<bool> DelegatedInterpreter::NodesThatNeedOwnMemory(const EntryPoint& entry) const {
  std::vector<bool> nodes(FindPlacement(*interpreter_, nullptr, entry.subgraph_index).total_nodes);
  for (const CandidateDelegate* delegate : {delegate_.get(), for_leftovers_.get()}) {
    if (delegate == nullptr || delegate->updates_in_place()) continue;
    const Placement held = FindPlacement(*interpreter_, delegate->own(), entry.subgraph_index);
    for (const std::vector<int>& partition : held.partitions) {
      for (const int node : partition) nodes[node] = true;
    }
  }
  return nodes;
}

absl::Status DelegatedInterpreter::Check(TfLiteStatus status) {
  const std::string messages = errors_.Take();
  const auto code = static_cast<absl::StatusCode>(errors_.TakeCode());
  if (status == kTfLiteOk) return absl::OkStatus();
  if (status == kTfLiteCancelled) return absl::CancelledError("the run was cancelled");
  if (status == kTfLiteUnresolvedOps || code == absl::StatusCode::kUnimplemented) {
    return Unsupported(messages);
  }
  if (code == absl::StatusCode::kResourceExhausted || code == absl::StatusCode::kDataLoss) {
    return {code, messages};
  }
  return Invalid(messages.empty() ? "it failed without giving a reason" : messages);
}

}  // namespace gearbox
