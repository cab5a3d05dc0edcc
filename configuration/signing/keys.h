// Ed25519 keys as text: the PEM forms of RFC 8410, which OpenSSL reads and writes too.

#pragma once

#include <array>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gearbox::signing {

using PublicKey = std::array<unsigned char, 32>;

struct PrivateKey {
  std::array<unsigned char, 32> seed;
};

// Both also take the Base64 alone. Errors never quote the text.
absl::StatusOr<PublicKey> ParsePublicKey(std::string_view text);
absl::StatusOr<PrivateKey> ParsePrivateKey(std::string_view text);

std::string ToPem(const PublicKey& key);
std::string ToPem(const PrivateKey& key);
// The middle line of its PEM.
std::string ToLine(const PublicKey& key);

}  // namespace gearbox::signing
