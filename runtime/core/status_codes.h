// Inside the runtime, failures travel as absl::Status, so that a caller can add the place, or try
// something else, before anything is reported. These are the codes that the public API tells apart.

#pragma once

#include "absl/status/status.h"
#include "runtime/c/types.h"

namespace gearbox::core {

inline constexpr absl::StatusCode kDelegateFailed = absl::StatusCode::kAborted;
inline constexpr absl::StatusCode kDelegateDoesNotFit = absl::StatusCode::kFailedPrecondition;
inline constexpr absl::StatusCode kMissingOps = absl::StatusCode::kNotFound;

// Whether a failure comes from the state of the process or the device, and says nothing against the
// model or the delegate. Such a code is kept all the way to the app.
inline bool IsCircumstantial(absl::StatusCode code) {
  return code == absl::StatusCode::kResourceExhausted || code == absl::StatusCode::kDataLoss ||
         code == absl::StatusCode::kUnavailable;
}

inline TfLiteStatus ToTfLiteStatus(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return kTfLiteOk;
    case absl::StatusCode::kCancelled:
      return kTfLiteCancelled;
    case kDelegateFailed:
      return kTfLiteDelegateError;
    case kDelegateDoesNotFit:
      return kTfLiteApplicationError;
    case kMissingOps:
      return kTfLiteUnresolvedOps;
    default:
      return kTfLiteError;
  }
}

}  // namespace gearbox::core
