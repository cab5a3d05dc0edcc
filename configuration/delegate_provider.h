// Lets each back end bring its own command-line flags, so that a tool need name none.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "configuration/settings.h"
#include "schema/policy_generated.h"

namespace gearbox {

using FlagValue = std::variant<bool, int, std::string>;

struct ProviderFlag {
  std::string name;         // Without the dashes.
  FlagValue default_value;  // It also gives the type.
  std::string help;
};

// The values of one provider's flags. Ask only for those that it declared, by their own types.
class FlagValues {
 public:
  FlagValues(const std::vector<ProviderFlag>& flags, const std::map<std::string, FlagValue>& given)
      : flags_(flags), given_(given) {}

  bool IsGiven(const std::string& name) const { return given_.count(name) != 0; }
  bool AnyGiven() const;
  template <typename T>
  const T& Get(const std::string& name) const {
    return std::get<T>(Find(name));
  }
  // Every flag with its effective value: "--use_gpu=true --gpu_backend=".
  std::string ToString() const;

 private:
  const FlagValue& Find(const std::string& name) const;

  const std::vector<ProviderFlag>& flags_;
  const std::map<std::string, FlagValue>& given_;
};

// The settings that the providers fill in together.
struct SettingsDraft {
  tflite::TFLiteSettingsT& tflite() const { return *candidate.tflite_settings; }
  // Claims the one place for a delegate, on behalf of a flag.
  absl::Status Choose(const std::string& flag);

  schema::CandidateT candidate;
  std::string chosen_by;
};

struct DelegateProvider {
  // Providers are asked in this order.
  enum class Turn : uint8_t { kLoadsSettings, kOrdinary, kDefaultDelegate };

  std::string name;
  Turn turn = Turn::kOrdinary;
  // Whether it needs no flag, so that a tool can offer it by its name alone.
  bool is_built_in = false;
  std::vector<ProviderFlag> flags;
  // Called only if one of its flags is given.
  std::function<absl::Status(const FlagValues&, SettingsDraft&)> configure;
};

// Call it before main(), from a library with `alwayslink = True`. Returns true.
bool RegisterDelegateProvider(DelegateProvider provider);

// By turn, then by name.
const std::vector<DelegateProvider>& DelegateProviders();

// What the given flags ask for, with no fallback: a TFLiteSettings if one can say it, or else a
// strict Policy of one candidate.
absl::StatusOr<Settings> SettingsFromFlags(const std::map<std::string, FlagValue>& given);

}  // namespace gearbox
