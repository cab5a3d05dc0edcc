// Reads the input in every encoding. Whatever is accepted must convert to every encoding and back.
// It is also read as a device file, a compatibility database and a key.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "acceleration/compatibility/database.h"
#include "acceleration/policy/decision.h"
#include "acceleration/updates/confinement.h"
#include "acceleration/updates/revision.h"
#include "configuration/settings_file.h"
#include "configuration/settings_warnings.h"
#include "configuration/signing/signed_policy.h"
#include "configuration/variables.h"
#include "schema/policy_generated.h"
#include "tools/device_file.h"

namespace gearbox {
namespace {

constexpr SettingsEncoding kEncodings[] = {SettingsEncoding::kJson, SettingsEncoding::kTextProto,
                                           SettingsEncoding::kProtobuf,
                                           SettingsEncoding::kFlatBuffer};

void Require(bool condition, const std::string& failure) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", failure.c_str());
  std::abort();
}

// Equal for settings that mean the same. Null if that would be over the limit on size.
std::optional<std::string> Meaning(const Settings& settings) {
  auto bytes = SerializeSettings(settings, SettingsEncoding::kProtobuf, UnknownFields::kDrop);
  return bytes.ok() ? std::optional(*bytes) : std::nullopt;
}

bool Verifies(SettingsType type, flatbuffers::Verifier& verifier) {
  if (type == SettingsType::kPolicy) return schema::VerifyPolicyBuffer(verifier);
  return type == SettingsType::kComputeSettings ? verifier.VerifyBuffer<tflite::ComputeSettings>()
                                                : verifier.VerifyBuffer<tflite::TFLiteSettings>();
}

void CheckDecision(const Settings& settings) {
  DecisionInputs inputs;
  inputs.device_fact = [](const std::string& variable) {
    return variable.substr(variable.size() / 2);
  };
  inputs.model = ModelFacts{"0", {"ADD", "CONV_2D"}};
  inputs.unit_id = [] { return "unit"; };
  const absl::StatusOr<Decision> decision = Decide(settings, inputs);
  if (!decision.ok() || settings.policy() == nullptr || settings.policy()->strict()) return;
  Require(std::any_of(decision->candidates.begin(), decision->candidates.end(),
                      std::mem_fn(&Candidate::is_cpu)),
          "a policy that is not strict has lost the CPU");
}

void CheckAsUpdate(const Settings& settings) {
  Require(CheckPaths(settings, settings, {}).ok(), "settings refuse their own paths");
  CheckPaths(settings, Settings(), {{"lib"}, {"/"}}).IgnoreError();
  Require(CheckOrder(settings, settings, "").ok(), "settings cannot replace themselves");
  ExpiryOf(settings);
  const auto split = signing::SignedPolicy::Split(settings.flatbuffer());
  Require(!split.ok() || split->Join() == settings.flatbuffer(), "joining signatures differs");
}

void ReadAsKey(absl::string_view input) {
  const absl::StatusOr<signing::PublicKey> key = signing::ParsePublicKey(input);
  Require(!key.ok() || !signing::ParsePrivateKey(input).ok(), "a key is both public and private");
  Require(!key.ok() || signing::ParsePublicKey(signing::ToPem(*key)) == key, "a key has changed");
}

void CheckAccepted(const Settings& settings) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(settings.flatbuffer().data()),
                                 settings.flatbuffer().size());
  Require(Verifies(settings.type(), verifier), "the generated verifier refuses what was accepted");
  SettingsWarnings(settings, PluginRegistry::Global());
  CheckDecision(settings);
  CheckAsUpdate(settings);

  const std::optional<std::string> meaning = Meaning(settings);
  const Settings copy = Settings::CopyOf(settings.tflite_settings());
  Require(settings.type() != SettingsType::kTFLiteSettings || Meaning(copy) == meaning,
          "a copy differs");
  for (const SettingsEncoding encoding : kEncodings) {
    const auto bytes = SerializeSettings(settings, encoding, UnknownFields::kDrop);
    if (absl::IsResourceExhausted(bytes.status())) continue;
    // A restriction from a newer format is never dropped.
    if (settings.policy() != nullptr && absl::IsUnimplemented(bytes.status())) continue;
    Require(bytes.ok(), bytes.status().ToString());
    const absl::StatusOr<Settings> back = ParseSettings(*bytes, encoding, settings.type());
    Require(back.ok(), back.status().ToString());
    Require(Meaning(*back) == meaning, "a round trip changed the settings");
  }
}

void ReadEveryWay(absl::string_view input) {
  const std::optional<SettingsType> types[] = {std::nullopt, SettingsType::kComputeSettings,
                                               SettingsType::kPolicy};
  for (const SettingsEncoding encoding : kEncodings) {
    for (const std::optional<SettingsType> type : types) {
      const absl::StatusOr<Settings> settings = ParseSettings(input, encoding, type);
      if (settings.ok()) CheckAccepted(*settings);
    }
  }
}

// All that the reader makes of the input, as text.
std::string DevicesIn(std::string input, size_t block_bytes) {
  std::FILE* const file = fmemopen(input.data(), input.size(), "rb");
  if (file == nullptr) return "";
  std::string found;
  const auto check = [&](const tools::Profile& profile) {
    absl::StrAppend(&found, profile.line, " ", profile.count, profile.unit_id.value_or(""), "\n");
    for (const auto& [variable, value] : profile.facts) {
      const std::string canonical = CanonicalValue(kGpuModel, value);
      Require(CanonicalValue(kGpuModel, canonical) == canonical, "canonicalising twice differs");
      absl::StrAppend(&found, variable, "=", value, "\n");
    }
    return absl::OkStatus();
  };
  const absl::Status status = tools::ReadProfiles("input", file, check, block_bytes);
  std::fclose(file);
  // Of two faults, one in the encoding and one in the JSON, either may be met first.
  return status.ok() ? found : "refused";
}

void ReadAsDevices(absl::string_view input) {
  Require(DevicesIn(std::string(input), 4) == DevicesIn(std::string(input), 1 << 16),
          "the size of the blocks changes what is read");
}

void ReadAsDatabase(absl::string_view input) {
  const auto database = CompatibilityDatabase::Parse("input", std::string(input));
  if (!database.ok()) return;
  const auto facts = [](const std::string& /*variable*/) { return "1"; };
  for (const auto& [variable, value] : (*database)->DeriveAll(facts)) {
    Require((*database)->Derive(variable, facts) == value, "walking fewer trees differs");
  }
}

}  // namespace
}  // namespace gearbox

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view input(reinterpret_cast<const char*>(data), size);
  gearbox::ReadEveryWay(input);
  gearbox::ReadAsDevices(input);
  gearbox::ReadAsDatabase(input);
  gearbox::ReadAsKey(input);
  return 0;
}
