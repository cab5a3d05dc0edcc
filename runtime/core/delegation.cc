// The state machine for a subgraph's delegates. Each is in one of two ordered lists:
//
//   Apply:    new     -> applied, or waiting if the graph cannot be prepared yet
//   Suspend:  applied -> waiting, for all at once; the original plan returns
//   Resume:   waiting -> applied, in their first order
//   Drop:     suspends all, and then forgets some
//
// One delegate cannot be undone alone, because later ones chose their nodes from the plan that it
// left. So all that delegates may change is saved once, before the first is applied. Removing a
// delegate, or following a resize that it cannot handle, restores that copy and applies the others
// again. Delegates only append nodes, so the original nodes and their kernels are still there.

#include "runtime/core/delegation.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "runtime/core/program.h"
#include "runtime/core/status_codes.h"
#include "runtime/core/subgraph.h"

namespace gearbox::core {
namespace {

bool IsStatic(const TfLiteDelegate* delegate) {
  return (delegate->flags & kTfLiteDelegateFlagsAllowDynamicTensors) == 0;
}

bool ChoosesFromPreparedGraph(const TfLiteDelegate* delegate) {
  return (delegate->flags & kGearboxDelegateFlagsChooseFromPreparedGraph) != 0;
}

bool NeedsShapes(const TfLiteDelegate* delegate) {
  return IsStatic(delegate) || ChoosesFromPreparedGraph(delegate);
}

bool Contains(const std::vector<TfLiteDelegate*>& delegates, const TfLiteDelegate* delegate) {
  return std::find(delegates.begin(), delegates.end(), delegate) != delegates.end();
}

}  // namespace

absl::Status Delegation::DelegateFailed(const absl::Status& cause) const {
  return subgraph_.program().DelegateFailed(At("a delegate failed", cause));
}

bool Delegation::HasStaticDelegate() const {
  return std::any_of(applied_.begin(), applied_.end(), IsStatic);
}

bool Delegation::IsFullyDelegated() const {
  const Graph& graph = subgraph_.graph();
  return !graph.plan.empty() &&
         std::all_of(graph.plan.begin(), graph.plan.end(),
                     [&graph](int index) { return graph.nodes[index].first.delegate != nullptr; });
}

absl::Status Delegation::CheckNoDynamicTensors() const {
  const int dynamic = subgraph_.executor().FindDynamicTensor();
  if (dynamic < 0) return absl::OkStatus();
  return {kDelegateDoesNotFit, absl::StrCat("a delegate needs all shapes in advance, but ",
                                            subgraph_.tensors().Describe(dynamic), " is dynamic")};
}

absl::Status Delegation::CheckFits(TfLiteDelegate* delegate) {
  const bool resumes = !waiting_.empty();
  absl::Status status = NeedsShapes(delegate) ? subgraph_.PrepareWithDelegates() : Resume();
  if (status.code() == kDelegateFailed) return status;
  if (status.ok() && resumes && HasStaticDelegate()) subgraph_.Allocate().IgnoreError();
  if (!IsStatic(delegate)) return absl::OkStatus();
  if (status.ok()) return CheckNoDynamicTensors();
  // Another subgraph may get workable shapes only from its caller; the delegate will wait for that.
  return subgraph_.index() == 0 ? status : absl::OkStatus();
}

absl::Status Delegation::Apply(TfLiteDelegate* delegate) {
  if (Contains(applied_, delegate) || Contains(waiting_, delegate)) return absl::OkStatus();
  if (!waiting_.empty() || !subgraph_.CheckStructure().ok() ||
      (NeedsShapes(delegate) && !subgraph_.PrepareShapes().ok())) {
    waiting_.push_back(delegate);
    subgraph_.Invalidate();
    return absl::OkStatus();
  }
  const bool was_allocated = subgraph_.is_allocated();
  GEARBOX_RETURN_IF_ERROR(ApplyNow(delegate));
  if (!was_allocated && !HasStaticDelegate()) return absl::OkStatus();
  const absl::Status status = subgraph_.Allocate();
  // A later delegate may yet take the nodes that have no kernel.
  if (status.ok() || status.code() == kMissingOps) return absl::OkStatus();
  return DelegateFailed(status);
}

absl::Status Delegation::ApplyNow(TfLiteDelegate* delegate) {
  OpenSession();
  applied_.push_back(delegate);
  const ReviewReceiver receiver(
      context_.get(), [this](RefusalReview review) { reviews_.push_back(std::move(review)); });
  absl::Status status = context_.Call([&] { return delegate->Prepare(context_.get(), delegate); });
  status.Update(session_->status());
  CloseSession();
  if (!status.ok()) return DelegateFailed(status);
  if (!HasStaticDelegate()) return absl::OkStatus();
  status = subgraph_.PrepareShapes();
  return status.ok() ? CheckNoDynamicTensors() : DelegateFailed(status);
}

void Delegation::OpenSession() {
  session_.emplace(subgraph_);
  if (original_) return;
  const Graph& graph = subgraph_.graph();
  Original& original = original_.emplace(Original{graph.plan});
  for (const Node& node : graph.nodes) {
    original.inputs.emplace_back(TfLiteIntArrayCopy(node.first.inputs));
  }
  for (int index = 0; index < graph.tensors.size(); ++index) {
    original.allocation_types.push_back(graph.tensors[index].allocation_type);
  }
  resized_since_applied_ = false;
  resized_since_review_ = false;
}

void Delegation::Suspend() {
  if (!original_) return;
  RestoreOriginal();
  waiting_.insert(waiting_.begin(), applied_.begin(), applied_.end());
  applied_.clear();
  subgraph_.Invalidate();
}

void Delegation::RestoreOriginal() {
  Original original = *std::exchange(original_, std::nullopt);
  Graph& graph = subgraph_.graph();
  // What only a delegate holds must come back while its kernels still exist.
  for (int index = 0; index < graph.tensors.size(); ++index) {
    graph.tensors.CopyFromBufferHandleIfStale(index).IgnoreError();
    TfLiteTensor& tensor = graph.tensors[index];
    tensor.data_is_stale = false;
    if (tensor.buffer_handle == kTfLiteNullBufferHandle) tensor.delegate = nullptr;
  }
  reviews_.clear();
  subgraph_.DestroyNodesFrom(original.inputs.size());
  graph.plan = std::move(original.plan);
  for (size_t index = 0; index < original.inputs.size(); ++index) {
    TfLiteNode& node = graph.nodes[index].first;
    TfLiteIntArrayFree(std::exchange(node.inputs, original.inputs[index].release()));
    for (const int output : AsSpan(node.outputs)) {
      if (graph.tensors[output].allocation_type == kTfLiteCustom) continue;
      graph.tensors.SetAllocationType(output, original.allocation_types[output]);
    }
  }
}

absl::Status Delegation::Resume() {
  while (!waiting_.empty()) {
    TfLiteDelegate* delegate = waiting_.front();
    GEARBOX_RETURN_IF_ERROR(NeedsShapes(delegate) ? subgraph_.PrepareShapes()
                                                  : subgraph_.CheckStructure());
    waiting_.erase(waiting_.begin());
    if (const absl::Status misfit = IsStatic(delegate) ? CheckNoDynamicTensors() : absl::OkStatus();
        !misfit.ok()) {
      subgraph_.program().Report(At("continuing without a delegate", misfit));
      continue;
    }
    const absl::Status status = ApplyNow(delegate);
    if (status.ok()) continue;
    Drop([](TfLiteDelegate*) { return true; });
    return subgraph_.program().DelegateFailed(
        {status.code(), absl::StrCat(status.message(), "; all delegates were removed")});
  }
  return absl::OkStatus();
}

void Delegation::Drop(const std::function<bool(TfLiteDelegate*)>& is_unwanted) {
  const auto should_drop = [&](TfLiteDelegate* delegate) {
    return delegate != subgraph_.program().flex() && is_unwanted(delegate);
  };
  Suspend();
  waiting_.erase(std::remove_if(waiting_.begin(), waiting_.end(), should_drop), waiting_.end());
  TensorTable& tensors = subgraph_.tensors();
  for (int index = 0; index < tensors.size(); ++index) {
    if (tensors[index].delegate == nullptr || !should_drop(tensors[index].delegate)) continue;
    tensors.CopyFromBufferHandleIfStale(index).IgnoreError();
    tensors.FreeBufferHandle(index);
    tensors[index].delegate = nullptr;
  }
}

void Delegation::OnResize() {
  resized_since_applied_ = true;
  resized_since_review_ = true;
  if (HasStaticDelegate()) Suspend();
}

bool Delegation::ReviewRefusals() {
  // A loop may pass through a declined shape in every run, and must not pack its weights each time.
  constexpr int kMostChoicesInRuns = 4;
  const bool is_running = subgraph_.program().is_running();
  if (!std::exchange(resized_since_review_, false) ||
      (is_running && choices_in_runs_ == kMostChoicesInRuns) ||
      std::none_of(reviews_.begin(), reviews_.end(), [](const auto& review) { return review(); })) {
    return false;
  }
  if (is_running) ++choices_in_runs_;
  return true;
}

bool Delegation::MayChooseAgain(const TfLiteDelegate* delegate) const {
  return resized_since_applied_ && delegate != nullptr && ChoosesFromPreparedGraph(delegate);
}

}  // namespace gearbox::core
