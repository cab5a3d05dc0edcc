// What Gearbox's kernels and delegates tell Gearbox's runtime beyond what the C ABI can carry. It
// passes through the calling thread, so it survives wrappers around a delegate, and another host
// simply never hears it.

#pragma once

#include <functional>

#include "absl/status/status.h"
#include "runtime/c/common.h"

namespace gearbox {

// Gives a failure's message to the context's ReportError, and returns the matching TfLiteStatus.
TfLiteStatus ReportStatus(TfLiteContext* context, const absl::Status& status);
// For a host's ReportError: the code of the failure that is being reported, or kOk if it has none.
absl::StatusCode CodeBeingReported();

// For a delegate's Prepare: whether the host is Gearbox's runtime.
bool IsOwnRuntime(const TfLiteContext* context);

// Whether a delegate would take, at the current shapes, a node that it refused.
using RefusalReview = std::function<bool()>;

// For a delegate's Prepare: asks the host to call `review` after each resize, and to apply the
// delegate afresh when it is true.
void RequestReview(TfLiteContext* context, RefusalReview review);

// For the host: while it lives, it receives this thread's requests about one subgraph.
class ReviewReceiver {
 public:
  ReviewReceiver(const TfLiteContext* context, std::function<void(RefusalReview)> receive);
  ReviewReceiver(const ReviewReceiver&) = delete;
  ReviewReceiver& operator=(const ReviewReceiver&) = delete;
  ~ReviewReceiver();

 private:
  friend bool IsOwnRuntime(const TfLiteContext* context);
  friend void RequestReview(TfLiteContext* context, RefusalReview review);

  const TfLiteContext* context_;
  std::function<void(RefusalReview)> receive_;
  const ReviewReceiver* outer_;
};

}  // namespace gearbox
