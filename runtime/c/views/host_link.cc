#include "runtime/c/views/host_link.h"

#include <string>
#include <utility>

namespace gearbox {
namespace {

thread_local absl::StatusCode code_being_reported = absl::StatusCode::kOk;
thread_local const ReviewReceiver* innermost_receiver = nullptr;

}  // namespace

TfLiteStatus ReportStatus(TfLiteContext* context, const absl::Status& status) {
  if (status.ok()) return kTfLiteOk;
  if (absl::IsCancelled(status)) return kTfLiteCancelled;
  code_being_reported = status.code();
  context->ReportError(context, "%s", std::string(status.message()).c_str());
  code_being_reported = absl::StatusCode::kOk;
  return kTfLiteError;
}

absl::StatusCode CodeBeingReported() { return code_being_reported; }

bool IsOwnRuntime(const TfLiteContext* context) {
  return innermost_receiver != nullptr && innermost_receiver->context_ == context;
}

void RequestReview(TfLiteContext* context, RefusalReview review) {
  if (IsOwnRuntime(context)) innermost_receiver->receive_(std::move(review));
}

ReviewReceiver::ReviewReceiver(const TfLiteContext* context,
                               std::function<void(RefusalReview)> receive)
    : context_(context),
      receive_(std::move(receive)),
      outer_(std::exchange(innermost_receiver, this)) {}

ReviewReceiver::~ReviewReceiver() { innermost_receiver = outer_; }

}  // namespace gearbox
