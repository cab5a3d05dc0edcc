// gearbox settings keygen, sign and verify

#include <algorithm>
#include <ctime>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "configuration/delegate_registry.h"
#include "configuration/expiry.h"
#include "configuration/policy_check.h"
#include "configuration/policy_tables.h"
#include "configuration/settings_file.h"
#include "configuration/settings_warnings.h"
#include "configuration/signing/signed_policy.h"
#include "configuration/signing/signer.h"
#include "schema/policy_generated.h"
#include "tools/subcommands.h"
#include "tools/text.h"
#include "tools/update_flags.h"

namespace gearbox::tools {
namespace {

struct Flags {
  std::string name;
  std::string input;
  std::string output;
  std::vector<std::string> keys;
};

// Never over another file: a private key that is lost cannot be made again.
absl::Status WriteNewFile(const std::string& path, const std::string& text, File::Mode mode) {
  const File file = File::Open(path, mode);
  if (!file) return FileError(path, "create");
  if (file.Write(text) && file.Sync()) return absl::OkStatus();
  absl::Status error = FileError(path, "write");
  RemoveFile(path);
  return error;
}

absl::Status Keygen(const Flags& flags) {
  const std::string private_path = flags.name + ".key", public_path = flags.name + ".pub";
  GEARBOX_ASSIGN_OR_RETURN(const signing::PrivateKey key, signing::GenerateKey());
  const signing::PublicKey public_key = signing::PublicKeyOf(key);
  GEARBOX_RETURN_IF_ERROR(WriteNewFile(private_path, ToPem(key), File::Mode::kCreatePrivate));
  absl::Status status =
      WriteNewFile(public_path, signing::ToPem(public_key), File::Mode::kCreateNew);
  if (!status.ok()) {
    RemoveFile(private_path);
    return status;
  }
  Print(absl::StrCat("Wrote the private key to ", Printable(private_path),
                     ". Keep it secret.\nWrote the public key, for the app, to ",
                     Printable(public_path), ":\n", signing::ToLine(public_key), "\n"));
  return absl::OkStatus();
}

std::string Describe(const schema::Policy& policy) {
  std::string text = absl::StrCat("revision ", policy.revision());
  if (!View(policy.name()).empty()) absl::StrAppend(&text, " of ", View(policy.name()));
  if (policy.rollout() != nullptr) {
    absl::StrAppend(&text, ", for ", 100 * policy.rollout()->share(), "% of devices");
  }
  if (!View(policy.expires()).empty()) absl::StrAppend(&text, ", until ", View(policy.expires()));
  return Printable(text);
}

// It has passed CheckPolicy.
bool HasExpired(const schema::Policy& policy) { return *ExpiryOf(policy) <= std::time(nullptr); }

absl::Status CheckFitToSign(const Settings& settings) {
  const schema::Policy* policy = settings.policy();
  if (policy == nullptr) return absl::OkStatus();  // Sign says why.
  GEARBOX_RETURN_IF_ERROR(CheckPolicy(*policy));
  if (policy->revision() == 0) {
    return Invalid("revision: is missing; without one, an old download can replace a newer one");
  }
  // It fails if reading the file has dropped a field.
  return SerializeSettings(settings, SettingsEncoding::kFlatBuffer).status();
}

absl::Status Sign(const Flags& flags) {
  if (flags.keys.empty()) return UsageError("--key is required");
  if (!absl::EndsWithIgnoreCase(flags.output, ".fb")) {
    return UsageError("a signed policy is a flatbuffer, so OUT must end in .fb");
  }
  std::vector<signing::PrivateKey> keys;
  for (const std::string& path : flags.keys) {
    GEARBOX_ASSIGN_OR_RETURN(keys.emplace_back(), LoadPrivateKey(path));
  }
  GEARBOX_ASSIGN_OR_RETURN(const Settings settings, LoadSettings(flags.input));
  GEARBOX_RETURN_IF_ERROR(At(flags.input, CheckFitToSign(settings)));
  const absl::StatusOr<std::string> bytes = signing::Sign(settings, keys);
  if (!bytes.ok()) return At(flags.input, bytes.status());
  for (const std::string& warning : SettingsWarnings(settings, PluginRegistry::Global())) {
    PrintMessage("warning", absl::StrCat(flags.input, ": ", warning));
  }
  if (HasExpired(*settings.policy())) {
    PrintMessage("warning", flags.input + ": expires: has passed, so no device takes this policy");
  }
  GEARBOX_RETURN_IF_ERROR(WriteFileAtomically(flags.output, *bytes));
  Print(absl::StrCat(Printable(flags.output), ": signed ", Describe(*settings.policy()), "\n"));
  return absl::OkStatus();
}

absl::Status CheckUnexpired(const schema::Policy& policy) {
  GEARBOX_RETURN_IF_ERROR(CheckPolicy(policy));
  if (!HasExpired(policy)) return absl::OkStatus();
  return Invalid("the signature is good, but the policy expired at ", View(policy.expires()));
}

absl::Status Verify(const Flags& flags) {
  if (flags.keys.empty()) return UsageError("--key is required");
  std::vector<signing::PublicKey> keys;
  for (const std::string& path : flags.keys) {
    GEARBOX_ASSIGN_OR_RETURN(keys.emplace_back(), LoadPublicKey(path));
  }
  GEARBOX_ASSIGN_OR_RETURN(const Settings settings, LoadSettings(flags.input));
  const absl::StatusOr<signing::PublicKey> signer = signing::Verify(settings, keys);
  GEARBOX_RETURN_IF_ERROR(At(flags.input, signer.status()));
  GEARBOX_RETURN_IF_ERROR(At(flags.input, CheckUnexpired(*settings.policy())));
  const auto position = std::find(keys.begin(), keys.end(), *signer) - keys.begin();
  Print(absl::StrCat(Printable(flags.input), ": ", Describe(*settings.policy()), ", signed by ",
                     Printable(flags.keys[position]), "\n"));
  return absl::OkStatus();
}

}  // namespace

void AddSigningCommands(Command& settings) {
  const auto flags = std::make_shared<Flags>();

  Command& keygen = settings.AddSubcommand("keygen", "Make an Ed25519 key for signing policies");
  keygen.Add("NAME", "", &flags->name, "Writes NAME.key, which is private, and NAME.pub");
  keygen.action = [flags] { return Keygen(*flags); };

  Command& sign = settings.AddSubcommand("sign", "Check a policy, and sign it for download");
  sign.Add("IN", "", &flags->input, "A policy with a revision; it may be signed already");
  sign.Add("OUT", "", &flags->output, "The .fb file to write").Output();
  sign.Add("--key", "FILE", &flags->keys, "A private key; give two while they are rotated");
  sign.footer = "Example:\n  gearbox settings sign policy.json policy.fb --key release.key";
  sign.action = [flags] { return Sign(*flags); };

  Command& verify = settings.AddSubcommand("verify", "Check a policy's signature and its expiry");
  verify.Add("FILE", "", &flags->input, "A signed policy");
  verify.Add("--key", "FILE", &flags->keys, "A public key; a signature by any one is enough");
  verify.action = [flags] { return Verify(*flags); };
}

}  // namespace gearbox::tools
