// Applies delegates to all subgraphs together, and decides what the failure of one means. That
// depends on who asked for it.
//
// If the app's own delegate fails, all delegates are removed and the app gets an error. The default
// delegate is applied at the first allocation, and takes the nodes that are left. The app never
// asked for it, so its failure is only reported, and the model runs without it. If it had worked
// before, or failed only for lack of a resource, it is paused and offered again after the next
// resize. Flex is never removed, since its nodes have no other kernels.

#include "runtime/core/program.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/core/missing_ops.h"
#include "runtime/core/status_codes.h"
#include "runtime/kernels/framework/registration.h"

namespace gearbox::core {
namespace {

// LiteRT's mini-benchmark embeds reference computations under this name, which must stay on the
// CPU.
bool MayBeDelegated(Subgraph& subgraph) {
  // The loader leaves a composite's decomposition empty.
  if (subgraph.index() > 0 && subgraph.tensors().size() == 0) return false;
  return !subgraph.delegation().skipped() && !absl::StartsWith(subgraph.name(), "VALIDATION:");
}

// Such an op seldom runs its subgraph, but only looks at what it computes.
bool HasRegion(const Node& node) {
  return node.second.builtin_code == kTfLiteBuiltinStablehloScatter ||
         node.second.builtin_code == kTfLiteBuiltinStablehloReduceWindow;
}

// Gearbox's own kernels for TensorFlow's ops give way to Flex, since the two cannot share a list.
bool WantsFlex(const Node& node) {
  const char* name = node.second.custom_name;
  return name != nullptr && absl::StartsWith(name, "Flex") &&
         (IsUnresolvedFlexOp(node) || kernels::SignatureOf(node.second) != nullptr);
}

bool MakesFlexHandle(const std::unique_ptr<Subgraph>& subgraph) {
  for (const Node& node : subgraph->graph().nodes) {
    for (const int output : AsSpan(node.first.outputs)) {
      if (subgraph->tensors()[output].type == kTfLiteResource && IsUnresolvedFlexOp(node))
        return true;
    }
  }
  return false;
}

// TensorFlow's resource handles are not integers, and Flex keeps them only for dynamic tensors.
void MakeHandlesDynamic(TensorTable& tensors) {
  for (int index = 0; index < tensors.size(); ++index) {
    if (tensors[index].type == kTfLiteResource &&
        tensors[index].allocation_type == kTfLiteArenaRw) {
      tensors.SetAllocationType(index, kTfLiteDynamic);
    }
  }
}

}  // namespace

Program::Program(tflite::ErrorReporter* reporter)
    : reporter_(reporter == nullptr ? tflite::DefaultErrorReporter() : reporter) {
  AddSubgraph();
}

Program::~Program() = default;

Subgraph& Program::AddSubgraph() {
  Subgraph& added = *subgraphs_.emplace_back(std::make_unique<Subgraph>(*this, subgraph_count()));
  added.context()->recommended_num_threads = primary().context()->recommended_num_threads;
  return added;
}

Subgraph* Program::subgraph(int index) const {
  return index >= 0 && index < subgraph_count() ? subgraphs_[index].get() : nullptr;
}

TfLiteStatus Program::Report(const absl::Status& status) const {
  if (status.ok()) return kTfLiteOk;
  const bool names_cause = status.code() == kDelegateFailed && IsCircumstantial(delegate_failure_);
  const absl::Status told =
      names_cause ? absl::Status(delegate_failure_, status.message()) : status;
  reporter_->Report("%s", std::string(told.message()).c_str());
  reporter_->NoteCode(told.raw_code());
  return ToTfLiteStatus(status);
}

absl::Status Program::DelegateFailed(const absl::Status& cause) {
  if (cause.code() != kDelegateFailed) delegate_failure_ = cause.code();
  return {kDelegateFailed, cause.message()};
}

absl::Status Program::CheckModelFile() const {
  return model_file == nullptr ? absl::OkStatus() : At("the model's file", model_file->Check());
}

absl::Status Program::AllocateTensors(Subgraph& entry) {
  GEARBOX_RETURN_IF_ERROR(CheckModelFile());
  absl::Status status = AllocateWithDefaultDelegates(entry);
  GEARBOX_RETURN_IF_ERROR(CheckModelFile());
  return status;
}

absl::Status Program::AllocateWithDefaultDelegates(Subgraph& entry) {
  const bool was_prepared = entry.is_prepared();
  if (!was_prepared) {
    for (TfLiteDelegate* delegate : std::exchange(paused_defaults_, {})) {
      OfferDefaultDelegate(delegate);
    }
  }
  ApplyDefaultDelegates();
  if (was_prepared) return entry.Allocate();

  absl::Status status = entry.Allocate();
  const auto default_failed = [this](const auto& part) {
    return IsDefault(part->failed_delegate());
  };
  if (!status.ok() && std::any_of(subgraphs_.begin(), subgraphs_.end(), default_failed)) {
    // The app never asked for this delegate, so its failure must not stop the model.
    Report(At("continuing without the default delegate", status));
    // What stopped it may pass with these shapes.
    if (defaults_have_worked_ || IsCircumstantial(status.code())) {
      paused_defaults_ = std::exchange(active_defaults_, {});
    }
    status = DropDelegates([this](TfLiteDelegate* delegate) { return IsDefault(delegate); });
    if (status.ok()) status = entry.Allocate();
  } else if (status.ok()) {
    defaults_have_worked_ = true;
  }
  if (status.code() == kDelegateFailed) RemoveAllDelegates().IgnoreError();
  if (status.ok()) entry.ResetVariables();
  // Say everything that is missing, not just the first thing.
  if (!status.ok()) GEARBOX_RETURN_IF_ERROR(CheckAllOpsCanRun(entry));
  return status;
}

absl::Status Program::Invoke(Subgraph& entry) {
  cancel_requested_ = false;
  GEARBOX_RETURN_IF_ERROR(CheckModelFile());
  is_running_ = true;
  const absl::Status status = entry.Invoke();
  is_running_ = false;
  GEARBOX_RETURN_IF_ERROR(CheckModelFile());
  GEARBOX_RETURN_IF_ERROR(status);
  if (allow_buffer_handle_output) return absl::OkStatus();
  for (const int output : entry.graph().outputs) {
    GEARBOX_RETURN_IF_ERROR(entry.tensors().CopyFromBufferHandleIfStale(output));
  }
  return absl::OkStatus();
}

absl::Status Program::ApplyDelegate(TfLiteDelegate* delegate) {
  GEARBOX_RETURN_IF_ERROR(CheckModelFile());
  if (delegate == nullptr) return DelegateFailed(Invalid("the delegate is null"));
  if (delegate->Prepare == nullptr) {
    return {kDelegateDoesNotFit, "the delegate has no Prepare function"};
  }
  for (const auto& subgraph : subgraphs_) {
    if (!MayBeDelegated(*subgraph)) continue;
    const absl::Status status = subgraph->delegation().CheckFits(delegate);
    if (status.code() == kDelegateFailed) RemoveAllDelegates().IgnoreError();
    if (status.code() == kDelegateDoesNotFit) primary().Allocate().IgnoreError();
    GEARBOX_RETURN_IF_ERROR(status);
  }
  absl::Status status = OfferToSubgraphs(delegate);
  if (status.ok()) return status;
  // The first failure is the one to report. If the original plan fails too, Invoke will say so.
  RemoveAllDelegates().IgnoreError();
  return {status.code(), absl::StrCat(status.message(), "; all delegates were removed")};
}

absl::Status Program::OfferToSubgraphs(TfLiteDelegate* delegate) {
  for (const auto& subgraph : subgraphs_) {
    if (MayBeDelegated(*subgraph)) GEARBOX_RETURN_IF_ERROR(subgraph->delegation().Apply(delegate));
  }
  return absl::OkStatus();
}

void Program::KeepAlive(std::shared_ptr<TfLiteDelegate> delegate) {
  owned_delegates_.push_back(std::move(delegate));
}

void Program::SetDefaultDelegates(std::vector<DelegateCreator> creators) {
  default_creators_ = std::move(creators);
}

void Program::ApplyDefaultDelegates() {
  for (const DelegateCreator& create : std::exchange(default_creators_, {})) {
    if (primary().delegation().IsFullyDelegated()) return;
    tflite::TfLiteDelegatePtr delegate = create(primary().context());
    if (delegate == nullptr) continue;
    TfLiteDelegate* borrowed = default_delegates_.emplace_back(std::move(delegate)).get();
    OfferDefaultDelegate(borrowed);
  }
}

void Program::OfferDefaultDelegate(TfLiteDelegate* delegate) {
  if (!primary().delegation().CheckFits(delegate).ok()) return;
  const absl::Status status = OfferToSubgraphs(delegate);
  if (status.ok()) return active_defaults_.push_back(delegate);
  Report(At("continuing without the default delegate", status));
  if (defaults_have_worked_ || IsCircumstantial(delegate_failure_)) {
    paused_defaults_.push_back(delegate);
  }
  DropDelegates([delegate](TfLiteDelegate* other) { return other == delegate; }).IgnoreError();
}

bool Program::IsDefault(const TfLiteDelegate* delegate) const {
  return std::any_of(default_delegates_.begin(), default_delegates_.end(),
                     [delegate](const auto& owned) { return owned.get() == delegate; });
}

absl::Status Program::RemoveAllDelegates() {
  active_defaults_.clear();
  paused_defaults_.clear();
  GEARBOX_RETURN_IF_ERROR(DropDelegates([](TfLiteDelegate*) { return true; }));
  return primary().Allocate();
}

bool Program::NeedsFlex() const {
  return std::any_of(subgraphs_.begin(), subgraphs_.end(), [](const auto& subgraph) {
    const auto& nodes = subgraph->graph().nodes;
    return std::any_of(nodes.begin(), nodes.end(), WantsFlex);
  });
}

absl::Status Program::ApplyFlex(tflite::TfLiteDelegatePtr delegate) {
  flex_ = std::move(delegate);
  if (flex_->Prepare == nullptr) {
    return DelegateFailed(Invalid("the Flex delegate has no Prepare function"));
  }
  const bool has_handles = std::any_of(subgraphs_.begin(), subgraphs_.end(), MakesFlexHandle);
  for (const auto& subgraph : subgraphs_) {
    if (has_handles) MakeHandlesDynamic(subgraph->tensors());
    GEARBOX_RETURN_IF_ERROR(At("Flex", subgraph->delegation().Apply(flex_.get())));
  }
  return absl::OkStatus();
}

absl::Status Program::DropDelegates(const std::function<bool(TfLiteDelegate*)>& should_drop) {
  std::vector<Subgraph*> allocated;
  for (const auto& subgraph : subgraphs_) {
    if (subgraph->is_allocated()) allocated.push_back(subgraph.get());
    subgraph->delegation().Drop(should_drop);
    subgraph->delegation().set_skipped(false);
  }
  absl::Status status;
  for (Subgraph* subgraph : allocated) status.Update(subgraph->Allocate());
  return status;
}

absl::Status Program::CheckAllOpsCanRun(Subgraph& entry) const {
  MissingOps missing;
  std::vector<bool> seen(subgraphs_.size());
  std::vector<Subgraph*> to_visit = {&entry};
  seen[entry.index()] = true;
  while (!to_visit.empty()) {
    Subgraph& current = *to_visit.back();
    to_visit.pop_back();
    missing.AddFrom(current.graph(), current.context());
    for (const int index : current.graph().plan) {
      if (HasRegion(current.graph().nodes[index])) continue;
      for (const int callee : CalledSubgraphs(current.graph().nodes[index])) {
        if (subgraph(callee) == nullptr || seen[callee]) continue;
        seen[callee] = true;
        to_visit.push_back(subgraph(callee));
      }
    }
  }
  return missing.ToStatus(why_no_flex);
}

absl::Status Program::SetNumThreads(int count) {
  if (count < -1) return Invalid("the thread count is ", count, ", but must be -1 or more");
  for (const auto& subgraph : subgraphs_) {
    subgraph->context()->recommended_num_threads = count == 0 ? 1 : count;
  }
  for (TfLiteExternalContext* external : external_contexts) {
    if (external != nullptr && external->Refresh != nullptr) external->Refresh(primary().context());
  }
  return absl::OkStatus();
}

}  // namespace gearbox::core
