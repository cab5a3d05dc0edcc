#include "configuration/signing/keys.h"

#include <algorithm>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"

namespace gearbox::signing {
namespace {

using KeyBytes = std::array<unsigned char, 32>;

// In DER, all that comes before the key's own bytes is fixed.
struct Form {
  const char* kind;
  const char* label;
  std::string_view prefix;
};
constexpr Form kPublic = {
    "public", "PUBLIC KEY", {"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00", 12}};
constexpr Form kPrivate = {
    "private",
    "PRIVATE KEY",
    {"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20", 16}};

constexpr char kDashes[] = "-----";

absl::StatusOr<KeyBytes> Parse(std::string_view text, const Form& form, const Form& other) {
  // What comes before, the first label, the Base64, the last label, and what comes after.
  const std::vector<std::string_view> parts = absl::StrSplit(text, kDashes);
  if (parts.size() > 5) return Invalid("this holds more than one key; give each by itself");
  std::string der;
  if (!absl::Base64Unescape(parts.size() == 5 ? parts[2] : text, &der)) der.clear();
  KeyBytes key;
  if (absl::StartsWith(der, other.prefix)) {
    return Invalid("this is a ", other.kind, " key, and the ", form.kind, " one is needed");
  }
  if (!absl::StartsWith(der, form.prefix) || der.size() != form.prefix.size() + key.size()) {
    return Invalid("this is not an unencrypted Ed25519 ", form.kind,
                   " key in PEM, as 'gearbox settings keygen' writes");
  }
  std::copy(der.end() - static_cast<int>(key.size()), der.end(), key.begin());
  return key;
}

std::string Line(const KeyBytes& key, const Form& form) {
  return absl::Base64Escape(std::string(form.prefix).append(key.begin(), key.end()));
}

std::string Pem(const KeyBytes& key, const Form& form) {
  return absl::StrCat(kDashes, "BEGIN ", form.label, kDashes, "\n", Line(key, form), "\n", kDashes,
                      "END ", form.label, kDashes, "\n");
}

}  // namespace

absl::StatusOr<PublicKey> ParsePublicKey(std::string_view text) {
  return Parse(text, kPublic, kPrivate);
}

absl::StatusOr<PrivateKey> ParsePrivateKey(std::string_view text) {
  GEARBOX_ASSIGN_OR_RETURN(const KeyBytes seed, Parse(text, kPrivate, kPublic));
  return PrivateKey{seed};
}

std::string ToPem(const PublicKey& key) { return Pem(key, kPublic); }

std::string ToPem(const PrivateKey& key) { return Pem(key.seed, kPrivate); }

std::string ToLine(const PublicKey& key) { return Line(key, kPublic); }

}  // namespace gearbox::signing
