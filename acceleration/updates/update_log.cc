#include "acceleration/updates/update_log.h"

#include <algorithm>
#include <chrono>

#include "acceleration/experiments/event_log.h"
#include "acceleration/updates/revision.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "configuration/policy_check.h"

namespace gearbox {

absl::Status LogUpdate(const std::string& state_dir, const char* event, const Settings& update,
                       std::string_view reason) {
  using experiments::AddField;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  std::string fields;
  AddField(fields, "event", event);
  AddField(fields, "time_ms", now / std::chrono::milliseconds(1));
  AddField(fields, "policy_name", PolicyNameOf(update).substr(0, kMaxPolicyWordBytes));
  AddField(fields, "revision", std::max<int64_t>(RevisionOf(update), 0));
  AddField(fields, "policy_fingerprint", Fingerprint(update.flatbuffer()));
  AddField(fields, "gearbox_version", kVersion);
  AddField(fields, "reason", reason);
  GEARBOX_ASSIGN_OR_RETURN(
      experiments::EventLog log,
      experiments::EventLog::Lock(UpdateLogIn(state_dir), std::chrono::seconds(2)));
  return log.Append(fields);
}

}  // namespace gearbox
