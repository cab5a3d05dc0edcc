#include "acceleration/updates/revision.h"

#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "configuration/encoding/copying.h"
#include "configuration/encoding/reading.h"
#include "configuration/expiry.h"
#include "configuration/policy_tables.h"
#include "schema/policy_generated.h"

namespace gearbox {

int64_t RevisionOf(const Settings& settings) {
  return settings.policy() != nullptr ? settings.policy()->revision() : 0;
}

std::string_view PolicyNameOf(const Settings& settings) {
  return settings.policy() != nullptr ? View(settings.policy()->name()) : "";
}

int64_t ExpiryOf(const Settings& settings) {
  if (settings.policy() == nullptr) return kNeverExpires;
  return ExpiryOf(*settings.policy()).value_or(kNeverExpires);
}

std::string ContentOf(const Settings& settings) {
  return Fingerprint(encoding::CopyOf(encoding::RootOf(settings.flatbuffer()),
                                      encoding::TableTypeOf(settings.type()), {}));
}

absl::Status CheckOrder(const Settings& update, const Settings& held, const char* description) {
  const int64_t offered = RevisionOf(update), known = RevisionOf(held);
  if (offered > known || known == 0 || ContentOf(update) == ContentOf(held)) {
    return absl::OkStatus();
  }
  if (offered == known) {
    return Invalid("revision ", offered, " differs from ", description,
                   " of the same revision; raise the revision with every change");
  }
  return Invalid(offered == 0 ? "an update without a revision" : absl::StrCat("revision ", offered),
                 " is stale: ", description, " has revision ", known,
                 "; to go back, publish the old policy under a higher revision");
}

}  // namespace gearbox
