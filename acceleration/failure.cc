#include "acceleration/failure.h"

#include "base/status_macros.h"

namespace gearbox {

absl::Status CombineFailures(const std::vector<Exclusion>& excluded,
                             const std::vector<Failure>& failures) {
  std::string message;
  const auto add = [&message](const auto&... pieces) {
    absl::StrAppend(&message, message.empty() ? "" : "\n", pieces...);
  };
  for (const auto& [candidate, reason] : excluded) add("not on ", candidate, ": ", reason);
  bool all_unavailable = true;
  for (const Failure& failure : failures) {
    add("on ", failure.candidate, ": ", failure.cause.message());
    all_unavailable &= failure.outcome == Outcome::kUnavailable;
  }
  if (message.empty()) add("the settings leave no candidate");
  if (all_unavailable) return Unavailable(message);
  const absl::Status& last = failures.back().cause;
  return absl::IsUnavailable(last) ? Invalid(message) : absl::Status(last.code(), message);
}

}  // namespace gearbox
