// The publisher's side of signed policies. No device needs it.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "configuration/settings.h"
#include "configuration/signing/keys.h"

namespace gearbox::signing {

absl::StatusOr<PrivateKey> GenerateKey();
PublicKey PublicKeyOf(const PrivateKey& key);

// The file of a policy, with a signature by each key. Valid signatures that it has by others stay,
// so the holders of two keys can sign in turn. The same inputs always give the same file.
absl::StatusOr<std::string> Sign(const Settings& policy, const std::vector<PrivateKey>& keys);

}  // namespace gearbox::signing
