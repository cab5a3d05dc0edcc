#include "bindings/event_log/log_event.h"

#include "absl/strings/str_cat.h"
#include "base/platform.h"
#include "base/printable.h"

namespace gearbox {

void LogEvent(const Event& event, bool verbose) {
  using Kind = Event::Kind;
  const char* verb = nullptr;
  switch (event.kind) {
    case Kind::kExcluded:
      if (verbose) verb = "excluded ";
      break;
    case Kind::kSelected:
      if (verbose) verb = "using ";
      break;
    case Kind::kFailed:
      verb = "leaving ";
      break;
    case Kind::kCrashFound:
      verb = "suspecting ";
      break;
    case Kind::kQuarantined:
      verb = "quarantined ";
      break;
    case Kind::kWarning:
      verb = "warning";
      break;
    default:
      break;
  }
  if (verb == nullptr) return;
  platform::Log(event.reason.empty() ? platform::Severity::kInfo : platform::Severity::kWarning,
                Printable(absl::StrCat(verb, event.candidate, event.reason.empty() ? "" : ": ",
                                       event.reason)));
}

}  // namespace gearbox
