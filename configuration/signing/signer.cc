#include "configuration/signing/signer.h"

#include <algorithm>
#include <array>

#include "base/status_macros.h"
#include "configuration/signing/signed_policy.h"
#include "sodium/core.h"
#include "sodium/crypto_sign_ed25519.h"
#include "sodium/randombytes.h"
#include "sodium/utils.h"

namespace gearbox::signing {
namespace {

// In libsodium's form.
struct KeyPair {
  explicit KeyPair(const PrivateKey& key) {
    crypto_sign_ed25519_seed_keypair(public_key.data(), secret.data(), key.seed.data());
  }
  ~KeyPair() { sodium_memzero(secret.data(), secret.size()); }

  PublicKey public_key;
  std::array<unsigned char, crypto_sign_ed25519_SECRETKEYBYTES> secret;
};

}  // namespace

absl::StatusOr<PrivateKey> GenerateKey() {
  if (sodium_init() < 0) return Unavailable("libsodium cannot start");
  PrivateKey key;
  randombytes_buf(key.seed.data(), key.seed.size());
  return key;
}

PublicKey PublicKeyOf(const PrivateKey& key) { return KeyPair(key).public_key; }

absl::StatusOr<std::string> Sign(const Settings& policy, const std::vector<PrivateKey>& keys) {
  if (policy.policy() == nullptr) {
    return Invalid("only a Policy can be signed, and this is ", SettingsTypeName(policy.type()));
  }
  GEARBOX_ASSIGN_OR_RETURN(SignedPolicy file, SignedPolicy::Split(policy.flatbuffer()));
  // Otherwise a part of the policy would lie outside what is signed.
  GEARBOX_RETURN_IF_ERROR(Settings::FromFlatBuffer(file.flatbuffer).status());
  for (const Signature& earlier : file.signatures) {
    if (!file.IsValid(earlier)) return Invalid("it was changed after it was last signed");
  }
  const std::vector<unsigned char> message = file.Message();
  for (const PrivateKey& key : keys) {
    const KeyPair pair(key);
    const auto is_own = [&](const Signature& other) { return other.key == pair.public_key; };
    if (std::any_of(file.signatures.begin(), file.signatures.end(), is_own)) continue;
    Signature& signature = file.signatures.emplace_back(Signature{pair.public_key});
    crypto_sign_ed25519_detached(signature.bytes.data(), nullptr, message.data(), message.size(),
                                 pair.secret.data());
  }
  std::string bytes = file.Join();
  // A device must be able to read it, signatures included.
  GEARBOX_RETURN_IF_ERROR(SignedPolicy::Split(bytes).status());
  GEARBOX_RETURN_IF_ERROR(Settings::FromFlatBuffer(bytes).status());
  return bytes;
}

}  // namespace gearbox::signing
