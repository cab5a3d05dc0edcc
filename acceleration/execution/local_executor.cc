#include "acceleration/execution/local_executor.h"

#include <algorithm>
#include <utility>

#include "acceleration/execution/model_facts.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

bool HasVariables(tflite::Interpreter& interpreter) {
  for (size_t subgraph = 0; subgraph < interpreter.subgraphs_size(); ++subgraph) {
    const TfLiteContext& context = *interpreter.subgraph_context(static_cast<int>(subgraph));
    for (const TfLiteTensor& tensor : absl::MakeSpan(context.tensors, context.tensors_size)) {
      if (tensor.is_variable || tensor.type == kTfLiteResource) return true;
    }
  }
  return false;
}

std::atomic<const LocalModel::ChildSupport*> child_support{nullptr};

void RecordPlacement(DecisionLog& log, const Executor& executor) {
  PlacementReport report = executor.placement();
  log.EditRecord([&report](DecisionRecord& record) {
    record.entry_nodes = report.entry_nodes;
    record.entry_delegated_nodes = report.entry_delegated_nodes;
    record.total_nodes = report.primary.total_nodes;
    record.delegated_nodes = report.primary.delegated_nodes;
    record.default_delegate_nodes = report.leftovers_delegated;
    record.partitions = std::move(report.primary.partitions);
    record.is_isolated = report.is_isolated;
  });
}

}  // namespace

// Its crash marker covers every call into its interpreter, teardown too.
class LocalExecutor final : public Executor {
 public:
  LocalExecutor(LocalModel& model, DecisionLog& log, std::unique_ptr<CrashMarker> marker,
                std::unique_ptr<DelegatedInterpreter> interpreter, bool runs_may_be_undone)
      : model_(model),
        log_(log),
        marker_(std::move(marker)),
        interpreter_(std::move(interpreter)),
        runs_may_be_undone_(runs_may_be_undone) {}

  ~LocalExecutor() override {
    const CrashMarker::Scope scope = marker_->Enter(Stage::kTeardown);
    interpreter_.reset();
  }

  absl::Status CreateDelegates(const InterpreterParts& parts, const Candidate& candidate) {
    const CrashMarker::Scope scope = marker_->Enter(Stage::kSetUp);
    return interpreter_->Use(parts, candidate);
  }

  absl::Status Prepare(const Layout& layout) override {
    const CrashMarker::Scope scope = marker_->Enter(Stage::kSetUp);
    for (const auto& [entry, shapes] : layout) {
      GEARBOX_RETURN_IF_ERROR(interpreter_->Allocate(entry, shapes));
    }
    return absl::OkStatus();
  }

  bool IsIdle() const override { return interpreter_->IsIdle(); }

  absl::Status Bind() override {
    GEARBOX_RETURN_IF_ERROR(model_.current_->Fit(*interpreter_));
    model_.OnBound(log_, *this);
    return absl::OkStatus();
  }

  bool IsBound() const override { return model_.current_->Fits(*interpreter_); }

  absl::Status Run() override {
    const CrashMarker::Scope scope = marker_->Enter(Stage::kRun);
    GEARBOX_RETURN_IF_ERROR(interpreter_->UndoTrim(model_.current_->entry()));
    if (model_.carrier_ == nullptr) return model_.current_->Run(*interpreter_);
    return model_.carrier_->Run(*model_.current_, *interpreter_,
                                runs_may_be_undone_ || model_.may_be_stopped());
  }

  void TrimMemory() override {
    const CrashMarker::Scope scope = marker_->Enter(Stage::kSetUp);
    interpreter_->TrimMemory();
  }

  absl::Status Commit() override { return model_.current_->KeepVariableInputs(*interpreter_); }

  absl::Status SaveState() override {
    // Only a variable that lies in a delegate's own buffer is fetched by a call into the delegate.
    const auto save = [this] { return model_.state_.Save(interpreter_->interpreter()); };
    if (!model_.state_.has_variable_tensors()) return save();
    const CrashMarker::Scope scope = marker_->Enter(Stage::kRun);
    return At("the model's variables are lost until ResetState", save());
  }

  void RestoreState() override {
    // This may prepare a subgraph that control flow calls.
    const CrashMarker::Scope scope = marker_->Enter(Stage::kSetUp);
    model_.state_.Restore(interpreter_->interpreter());
  }

  PlacementReport placement() const override {
    return interpreter_->Report(model_.first_entry().entry().subgraph_index);
  }

 private:
  LocalModel& model_;
  DecisionLog& log_;
  const std::unique_ptr<CrashMarker> marker_;
  std::unique_ptr<DelegatedInterpreter> interpreter_;
  const bool runs_may_be_undone_;
};

LocalModel::LocalModel(InterpreterParts parts, std::unique_ptr<DelegatedInterpreter> first,
                       EntryPoint entry)
    : parts_(std::move(parts)),
      state_(first->interpreter()),
      current_(&entries_.emplace_back(*first, std::move(entry))),
      spare_(first.release()) {
  for (const std::string* key : spare_.load()->interpreter().signature_keys()) {
    signature_keys_.push_back(*key);
  }
  has_variables_ = HasVariables(spare_.load()->interpreter());
}

absl::StatusOr<std::unique_ptr<LocalModel>> LocalModel::Create(InterpreterParts parts,
                                                               const std::string& signature,
                                                               const InputShapes& shapes) {
  GEARBOX_ASSIGN_OR_RETURN(auto first, DelegatedInterpreter::Create(parts));
  GEARBOX_ASSIGN_OR_RETURN(EntryPoint entry, first->Find(signature));
  std::unique_ptr<LocalModel> self(
      new LocalModel(std::move(parts), std::move(first), std::move(entry)));
  for (const auto& [position, dims] : shapes) {
    GEARBOX_RETURN_IF_ERROR(self->first_entry().ResizeInput(position, dims));
  }
  return self;
}

absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> LocalModel::TakeInterpreter() {
  std::unique_ptr<DelegatedInterpreter> spare(spare_.exchange(nullptr));
  if (spare != nullptr) return spare;
  return DelegatedInterpreter::Create(parts_);
}

ModelFacts LocalModel::Describe() {
  absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> built = TakeInterpreter();
  // Without an interpreter no candidate can be set up either, and that reports the cause.
  if (!built.ok()) return {FileFingerprint(*parts_.model)};
  ModelFacts facts = DescribeModel(*parts_.model, (*built)->interpreter());
  delete spare_.exchange(built->release());
  return facts;
}

absl::StatusOr<IoBindings*> LocalModel::AddEntry(const std::string& signature) {
  // A fresh interpreter has the model's own shapes, whatever other entries have done.
  GEARBOX_ASSIGN_OR_RETURN(const auto fresh, DelegatedInterpreter::Create(parts_));
  GEARBOX_ASSIGN_OR_RETURN(EntryPoint entry, fresh->Find(signature));
  IoBindings bindings(*fresh, std::move(entry));
  bindings.SetAllocator(allocator_, /*replaces_memory=*/false);
  for (const auto& [position, dims] : bindings.shapes()) {
    GEARBOX_RETURN_IF_ERROR(bindings.ResizeInput(position, dims));
  }
  IoBindings& added = entries_.emplace_back(std::move(bindings));
  if (carrier_ != nullptr) GEARBOX_RETURN_IF_ERROR(carrier_->OnEntryAdded(added));
  return &added;
}

void LocalModel::ResetState() {
  state_.Clear();
  for (IoBindings& entry : entries_) entry.ResetVariableInputs();
  if (carrier_ != nullptr) carrier_->Reset();
}

absl::StatusOr<std::unique_ptr<Executor>> LocalModel::CreateExecutor(LaunchContext& launch,
                                                                     const Candidate& candidate) {
  GEARBOX_ASSIGN_OR_RETURN(auto interpreter, TakeInterpreter());
  const bool runs_may_be_undone = launch.decision().fall_back_on_execution_error ||
                                  launch.ProtectionOf(candidate).checks_runs();
  auto executor = std::make_unique<LocalExecutor>(*this, launch.log(), launch.Mark(candidate),
                                                  std::move(interpreter), runs_may_be_undone);
  InterpreterParts parts = parts_;
  parts.plugin_context.model.bytes = parts.model->bytes();
  parts.plugin_context = launch.ContextFor(std::move(parts.plugin_context));
  GEARBOX_RETURN_IF_ERROR(executor->CreateDelegates(parts, candidate));
  return executor;
}

void LocalModel::SetChildSupport(const ChildSupport& support) { child_support = &support; }

absl::StatusOr<std::unique_ptr<Executor>> LocalModel::CreateChildExecutor(
    LaunchContext& launch, const Candidate& candidate, const ChildOptions& options) {
  const ChildSupport* const support = child_support;
  if (support == nullptr) return Unavailable("this program does not link @gearbox//:isolation");
  return support->create(*this, launch, candidate, options);
}

// Once an entry has been bound the app may hold pointers to its memory, which then stays.
void LocalModel::ExpectChild() {
  const ChildSupport* const support = child_support;
  if (support == nullptr) return;
  allocator_ = support->allocate;
  for (IoBindings& entry : entries_) entry.SetAllocator(allocator_, in_use_.empty());
}

void LocalModel::OnBound(DecisionLog& log, const Executor& executor) {
  RecordPlacement(log, executor);
  in_use_.erase(std::remove(in_use_.begin(), in_use_.end(), current_), in_use_.end());
  in_use_.insert(in_use_.begin(), current_);
}

absl::StatusOr<ReferenceModel> LocalModel::ReferenceFor(const EntryShapes& graph) {
  return ReferenceModel{{parts_.model, parts_.resolver, parts_.registry}, graph};
}

Layout LocalModel::WithBoundEntries(Layout layout) const {
  for (const IoBindings* bound : in_use_) {
    const auto same_subgraph = [bound](const EntryShapes& other) {
      return other.entry.subgraph_index == bound->entry().subgraph_index;
    };
    if (std::none_of(layout.begin(), layout.end(), same_subgraph)) {
      layout.push_back({bound->entry(), *bound->fitted_shapes()});
    }
  }
  return layout;
}

Layout LocalModel::layout() const {
  return WithBoundEntries({{current_->entry(), current_->shapes()}});
}

Layout LocalModel::bound_layout() const { return WithBoundEntries({}); }

RunTensors LocalModel::last_run() const {
  return {current_->entry(), current_->inputs(), current_->outputs(), &state_,
          carrier_ == nullptr ? absl::Span<const CacheWrite>() : carrier_->CacheWrites()};
}

void LocalModel::OnSelected(LaunchContext& launch, const Candidate& candidate, Executor& executor) {
  RecordPlacement(launch.log(), executor);
  launch.log().OnSelected(candidate, executor.IsIdle() ? kTookNoNode : "");
}

}  // namespace gearbox
