// A signed policy is its flatbuffer with signatures appended. A flatbuffer's readers ignore what
// follows it, so it loads as any policy does, and its Settings carry the signatures along.
// docs/stored-formats.md has the layout.

#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "configuration/settings.h"
#include "configuration/signing/keys.h"

namespace gearbox::signing {

inline constexpr size_t kMaxSignatures = 16;

struct Signature {
  PublicKey key;
  std::array<unsigned char, 64> bytes;
};

struct SignedPolicy {
  // Borrows `file`. An unsigned policy has no signatures.
  static absl::StatusOr<SignedPolicy> Split(std::string_view file);
  std::string Join() const;

  // What is signed.
  std::vector<unsigned char> Message() const;
  bool IsValid(const Signature& signature) const;

  std::string_view flatbuffer;
  std::vector<Signature> signatures;
};

// One of `trusted` that has signed these very settings.
absl::StatusOr<PublicKey> Verify(const Settings& settings, const std::vector<PublicKey>& trusted);

}  // namespace gearbox::signing
