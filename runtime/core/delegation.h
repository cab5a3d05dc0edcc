#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "runtime/c/common.h"
#include "runtime/c/views/host_link.h"
#include "runtime/c/views/int_array.h"
#include "runtime/core/delegate_session.h"
#include "runtime/core/subgraph_context.h"

namespace gearbox::core {

// The delegates of one subgraph, and the way back to its original plan. docs/runtime.md states the
// rules. A delegate is either applied, or waiting to be applied when shapes allow.
class Delegation {
 public:
  Delegation(Subgraph& subgraph, SubgraphContext& context)
      : subgraph_(subgraph), context_(context) {}

  // Applies waiting delegates, and fails with kDelegateDoesNotFit if the new one is static and
  // there are dynamic tensors.
  absl::Status CheckFits(TfLiteDelegate* delegate);
  // After a failure the plan is unsound until the caller drops the delegate.
  absl::Status Apply(TfLiteDelegate* delegate);

  // Restores the original plan, and makes the applied delegates wait.
  void Suspend();
  // Applies the waiting delegates. If the graph itself cannot be prepared they go on waiting; if
  // one of them fails, all are dropped.
  absl::Status Resume();
  // Forgets some delegates, never Flex, and makes the others wait.
  void Drop(const std::function<bool(TfLiteDelegate*)>& is_unwanted);

  // Whether a delegate runs this subgraph itself, and has asked that it be offered to none.
  bool skipped() const { return skipped_; }
  void set_skipped(bool skipped) { skipped_ = skipped; }

  void OnResize();
  // Whether a delegate that chose its nodes by their shapes has seen those shapes change since.
  bool MayChooseAgain(const TfLiteDelegate* delegate) const;
  // Whether a resize has made a delegate willing to take a node that it refused. Shapes must be
  // known. It asks once for each resize.
  bool ReviewRefusals();

  bool HasDelegates() const { return !applied_.empty() || !waiting_.empty(); }
  bool HasStaticDelegate() const;
  bool IsFullyDelegated() const;
  // An original node's inputs before any delegate edited them. Needs an applied delegate.
  TfLiteIntArray* OriginalInputs(int node_index) const {
    return original_->inputs[node_index].get();
  }

  DelegateSession* session() { return session_ ? &*session_ : nullptr; }
  void OpenSession();
  void CloseSession() { session_.reset(); }

 private:
  // All that delegates may change.
  struct Original {
    std::vector<int> plan;
    std::vector<IntArrayPtr> inputs;                     // By node.
    std::vector<TfLiteAllocationType> allocation_types;  // By tensor.
  };

  absl::Status DelegateFailed(const absl::Status& cause) const;
  absl::Status CheckNoDynamicTensors() const;
  absl::Status ApplyNow(TfLiteDelegate* delegate);
  void RestoreOriginal();

  Subgraph& subgraph_;
  SubgraphContext& context_;
  std::vector<TfLiteDelegate*> applied_;
  std::vector<TfLiteDelegate*> waiting_;
  std::optional<Original> original_;
  std::optional<DelegateSession> session_;
  std::vector<RefusalReview> reviews_;  // Of the applied delegates.
  bool resized_since_applied_ = false;
  bool resized_since_review_ = false;
  int choices_in_runs_ = 0;
  bool skipped_ = false;
};

}  // namespace gearbox::core
