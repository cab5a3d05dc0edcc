#include "acceleration/configured_model.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "runtime/interpreter_builder.h"

namespace gearbox {

const char* OutcomeName(Outcome outcome) {
  constexpr const char* kNames[] = {"ok", "unavailable", "compilation_error", "execution_error"};
  return kNames[static_cast<int>(outcome)];
}

ConfiguredModel::ConfiguredModel(std::string path, const tflite::OpResolver& resolver,
                                 const Settings& settings, Options options)
    : path_(std::move(path)),
      resolver_(resolver),
      options_(std::move(options)),
      list_(ListCandidates(settings, options_.num_threads)) {}

absl::StatusOr<std::unique_ptr<ConfiguredModel>> ConfiguredModel::Open(
    const std::string& path, const tflite::OpResolver& resolver, const Settings& settings,
    Options options) {
  std::unique_ptr<ConfiguredModel> self(
      new ConfiguredModel(path, resolver, settings, std::move(options)));
  self->model_ = tflite::FlatBufferModel::BuildFromFile(path.c_str(), &self->errors_);
  if (self->model_ == nullptr) return Invalid(self->errors_.Take());
  GEARBOX_RETURN_IF_ERROR(At(path, self->BuildInterpreter()));
  auto entry_point = FindEntryPoint(*self->interpreter_, self->options_.signature);
  if (!entry_point.ok()) return At(path, entry_point.status());
  self->entry_point_ = *std::move(entry_point);
  return self;
}

absl::Status ConfiguredModel::Prepare() {
  return TryRemaining(list_.fall_back_on_compilation_error);
}

absl::StatusOr<std::chrono::nanoseconds> ConfiguredModel::Run(
    absl::FunctionRef<absl::Status()> fill_inputs) {
  while (true) {
    GEARBOX_RETURN_IF_ERROR(fill_inputs());
    const auto start = std::chrono::steady_clock::now();
    const TfLiteStatus result =
        signature_ != nullptr ? signature_->Invoke() : interpreter_->Invoke();
    const std::chrono::nanoseconds duration = std::chrono::steady_clock::now() - start;
    const absl::Status status = Check(result);
    if (status.ok()) return duration;
    attempts_.back().outcome = Outcome::kExecutionError;
    attempts_.back().reason = std::string(status.message());
    if (!list_.fall_back_on_execution_error) return Failure();
    GEARBOX_RETURN_IF_ERROR(TryRemaining(/*past_failures=*/true));
  }
}

absl::Status ConfiguredModel::Check(TfLiteStatus status) {
  const std::string messages = errors_.Take();
  if (status == kTfLiteOk) return absl::OkStatus();
  return Invalid(messages.empty() ? "it failed without giving a reason" : messages);
}

absl::Status ConfiguredModel::BuildInterpreter() {
  signature_ = nullptr;
  interpreter_.reset();
  delegate_.reset();
  plugin_.reset();
  tflite::InterpreterBuilder builder(*model_, resolver_);
  return Check(builder(&interpreter_, std::max(list_.num_threads, -1)));
}

absl::Status ConfiguredModel::CreateDelegateFor(const Candidate& candidate) {
  GEARBOX_ASSIGN_OR_RETURN(const std::string name, candidate.plugin);
  if (name.empty()) return absl::OkStatus();
  GEARBOX_ASSIGN_OR_RETURN(
      plugin_,
      options_.registry->Create(name, list_.settings.tflite_settings(), options_.plugin_context));
  GEARBOX_ASSIGN_OR_RETURN(delegate_, CreateDelegate(*plugin_));
  return absl::OkStatus();
}

absl::Status ConfiguredModel::Allocate() {
  interpreter_->SetNodeProfiler(options_.profiler);
  if (!entry_point_.signature.empty()) {
    signature_ = interpreter_->GetSignatureRunner(entry_point_.signature.c_str());
    if (signature_ == nullptr) return Check(kTfLiteError);
  }
  for (const auto& [position, shape] : input_shapes_) {
    const Port& port = entry_point_.inputs[position];
    const std::vector<int> dims(shape.begin(), shape.end());
    GEARBOX_RETURN_IF_ERROR(Check(signature_ != nullptr
                                      ? signature_->ResizeInputTensor(port.name.c_str(), dims)
                                      : interpreter_->ResizeInputTensor(port.tensor_index, dims)));
  }
  if (delegate_ != nullptr) {
    GEARBOX_RETURN_IF_ERROR(Check(interpreter_->ModifyGraphWithDelegate(delegate_.get())));
  }
  return Check(signature_ != nullptr ? signature_->AllocateTensors()
                                     : interpreter_->AllocateTensors());
}

Attempt ConfiguredModel::Try(const Candidate& candidate) {
  if (const absl::Status status = CreateDelegateFor(candidate); !status.ok()) {
    const Outcome outcome =
        absl::IsUnavailable(status) ? Outcome::kUnavailable : Outcome::kCompilationError;
    return {candidate.name, outcome, std::string(status.message())};
  }
  if (const absl::Status status = Allocate(); !status.ok()) {
    return {candidate.name, Outcome::kCompilationError, std::string(status.message())};
  }
  const bool idle =
      delegate_ != nullptr &&
      FindPlacement(*interpreter_, delegate_.get(), entry_point_.subgraph_index).partitions.empty();
  return {candidate.name, Outcome::kOk, idle ? "it took no node of the graph" : ""};
}

absl::Status ConfiguredModel::TryRemaining(bool past_failures) {
  while (attempts_.size() < list_.candidates.size()) {
    // A failed back end may have left the graph in any state.
    if (!attempts_.empty()) GEARBOX_RETURN_IF_ERROR(At(path_, BuildInterpreter()));
    const Candidate& candidate = list_.candidates[attempts_.size()];
    const Outcome outcome = attempts_.emplace_back(Try(candidate)).outcome;
    if (outcome == Outcome::kOk) return absl::OkStatus();
    if (!past_failures && !(candidate.is_default && outcome == Outcome::kUnavailable)) break;
  }
  return Failure();
}

absl::Status ConfiguredModel::Failure() const {
  std::string message;
  for (const Attempt& attempt : attempts_) {
    absl::StrAppend(&message, message.empty() ? "" : "\n", path_, ": on ", attempt.candidate, ": ",
                    attempt.reason);
  }
  return attempts_.back().outcome == Outcome::kUnavailable ? Unavailable(message)
                                                           : Invalid(message);
}

}  // namespace gearbox
