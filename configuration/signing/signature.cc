#include "configuration/signing/signature.h"

#include "base/status_macros.h"
#include "configuration/signing/signed_policy.h"

namespace gearbox {
namespace {

absl::StatusOr<std::vector<signing::PublicKey>> ParseAll(const std::vector<std::string>& texts) {
  if (texts.empty()) return Invalid("the app requires a signature, but names no key");
  std::vector<signing::PublicKey> keys;
  for (const std::string& text : texts) {
    const absl::StatusOr<signing::PublicKey> key = signing::ParsePublicKey(text);
    if (!key.ok()) return At(absl::StrCat("the app's key ", keys.size() + 1), key.status());
    keys.push_back(*key);
  }
  return keys;
}

}  // namespace

std::function<absl::Status(const Settings&)> RequireSignature(
    const std::vector<std::string>& public_keys) {
  return [keys = ParseAll(public_keys)](const Settings& update) {
    return keys.ok() ? signing::Verify(update, *keys).status() : keys.status();
  };
}

}  // namespace gearbox
