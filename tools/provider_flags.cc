#include "tools/provider_flags.h"

#include <limits>
#include <map>

#include "absl/strings/match.h"
#include "configuration/delegate_provider.h"
#include "tools/text.h"

namespace gearbox::tools {

void ProviderFlags::AddTo(Command& command) {
  for (const DelegateProvider& provider : DelegateProviders()) {
    for (const ProviderFlag& source : provider.flags) {
      Flag& flag = flags_.emplace_back(Flag{source.name});
      Argument& argument = command.Add("--" + source.name, "TEXT", &flag.text, source.help);
      argument.group = "Delegate flags, in place of --settings or --delegate";
      if (const bool* truth = std::get_if<bool>(&source.default_value)) {
        argument.target = &flag.truth;
        if (*truth) argument.help += " (default: true)";
      } else if (std::holds_alternative<int>(source.default_value)) {
        argument.target = &flag.number;
        argument.value_name = "N";
        argument.Between(-1, std::numeric_limits<int>::max());
      }
    }
  }
}

std::string ProviderFlags::AnyGiven() const {
  for (const Flag& flag : flags_) {
    if (flag.truth || flag.number || flag.text) return "--" + flag.name;
  }
  return "";
}

absl::StatusOr<Settings> ProviderFlags::ToSettings() const {
  std::map<std::string, FlagValue> given;
  for (const Flag& flag : flags_) {
    if (flag.truth) given[flag.name] = *flag.truth;
    if (flag.number) given[flag.name] = *flag.number;
    if (flag.text) given[flag.name] = *flag.text;
  }
  for (const DelegateProvider& provider : DelegateProviders()) {
    const FlagValues values(provider.flags, given);
    if (values.AnyGiven())
      PrintMessage("note", provider.name + ": " + Printable(values.ToString()));
  }
  absl::StatusOr<Settings> settings = SettingsFromFlags(given);
  // A message that begins with a flag is about the command line, and any other about a file.
  const bool is_usage = absl::StartsWith(settings.status().message(), "--");
  return is_usage ? UsageError(settings.status().message()) : settings;
}

std::vector<std::string> BackEndNames() {
  std::vector<std::string> names = {"cpu"};
  for (const DelegateProvider& provider : DelegateProviders()) {
    if (provider.is_built_in) names.push_back(provider.name);
  }
  return names;
}

}  // namespace gearbox::tools
