#pragma once

#include <deque>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/c/common.h"
#include "runtime/c/views/int_array.h"
#include "runtime/core/partitioner.h"

namespace gearbox::core {

class Subgraph;

// What a delegate may do to one subgraph while its Prepare runs. Everything lent to the delegate
// lasts as long as the session.
class DelegateSession {
 public:
  explicit DelegateSession(Subgraph& subgraph) : subgraph_(subgraph) {}
  DelegateSession(const DelegateSession&) = delete;
  DelegateSession& operator=(const DelegateSession&) = delete;
  ~DelegateSession();

  TfLiteIntArray* CopyOfPlan();
  absl::Status Preview(absl::Span<const int> nodes, TfLiteDelegateParams** partitions, int* count);
  absl::Status Replace(absl::Span<const int> nodes, const TfLiteRegistration& kernel,
                       TfLiteDelegate* delegate);

  // Opens a session on another subgraph, until it is released or this session ends.
  absl::Status Acquire(int subgraph_index, TfLiteContext** context);
  void Release(int subgraph_index);

  // The first failure of Replace, which counts even if the delegate ignores it.
  const absl::Status& status() const { return status_; }

 private:
  absl::Status CheckNodeIndices(absl::Span<const int> nodes) const;
  absl::Status ReplaceChecked(absl::Span<const int> nodes, const TfLiteRegistration& kernel,
                              TfLiteDelegate* delegate);
  absl::Status AddPartitionNode(const Partition& partition, const TfLiteRegistration& kernel,
                                TfLiteDelegate* delegate);
  TfLiteIntArray* Lend(const std::vector<int>& values);

  Subgraph& subgraph_;
  std::vector<IntArrayPtr> lent_arrays_;
  std::deque<std::vector<TfLiteDelegateParams>> lent_previews_;
  std::vector<Subgraph*> acquired_;
  absl::Status status_;
  bool replacing_ = false;
};

}  // namespace gearbox::core
