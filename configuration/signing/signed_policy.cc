#include "configuration/signing/signed_policy.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "sodium/crypto_sign_ed25519.h"

namespace gearbox::signing {
namespace {

// It ends each signature. It also begins the message, so that nothing else that a key has signed
// can pass for a policy.
constexpr std::string_view kTag = "GBXPSIG1";

static_assert(sizeof(Signature) == crypto_sign_ed25519_PUBLICKEYBYTES + crypto_sign_ed25519_BYTES);
constexpr size_t kBlockBytes = sizeof(Signature) + kTag.size();

}  // namespace

absl::StatusOr<SignedPolicy> SignedPolicy::Split(std::string_view file) {
  SignedPolicy policy = {file};
  while (policy.flatbuffer.size() > kBlockBytes && absl::EndsWith(policy.flatbuffer, kTag)) {
    if (policy.signatures.size() == kMaxSignatures) {
      return OverLimit("the policy has more than the limit of ", kMaxSignatures, " signatures");
    }
    policy.flatbuffer.remove_suffix(kBlockBytes);
    Signature& signature = *policy.signatures.emplace(policy.signatures.begin());
    std::memcpy(&signature, &file[policy.flatbuffer.size()], sizeof signature);
  }
  return policy;
}

std::string SignedPolicy::Join() const {
  std::string file(flatbuffer);
  for (const Signature& signature : signatures) {
    file.append(reinterpret_cast<const char*>(&signature), sizeof signature).append(kTag);
  }
  return file;
}

std::vector<unsigned char> SignedPolicy::Message() const {
  std::vector<unsigned char> message(kTag.begin(), kTag.end());
  message.insert(message.end(), flatbuffer.begin(), flatbuffer.end());
  return message;
}

// sodium_init is not called. It seeds the random numbers and picks vector code for other
// primitives, and would link them all. Verifying uses neither.
bool SignedPolicy::IsValid(const Signature& signature) const {
  const std::vector<unsigned char> message = Message();
  return crypto_sign_ed25519_verify_detached(signature.bytes.data(), message.data(), message.size(),
                                             signature.key.data()) == 0;
}

absl::StatusOr<PublicKey> Verify(const Settings& settings, const std::vector<PublicKey>& trusted) {
  GEARBOX_ASSIGN_OR_RETURN(const SignedPolicy policy, SignedPolicy::Split(settings.flatbuffer()));
  if (settings.policy() == nullptr || policy.signatures.empty()) {
    return Invalid("the update is not signed, or its signature has been cut off");
  }
  bool is_tampered = false;
  for (const Signature& signature : policy.signatures) {
    if (std::find(trusted.begin(), trusted.end(), signature.key) == trusted.end()) continue;
    if (policy.IsValid(signature)) return signature.key;
    is_tampered = true;
  }
  if (is_tampered) {
    return Invalid("the signature does not match: the update was changed after it was signed");
  }
  return Invalid("the update is not signed by a trusted key, but by ",
                 ToLine(policy.signatures.front().key),
                 policy.signatures.size() > 1 ? " and others" : "");
}

}  // namespace gearbox::signing
