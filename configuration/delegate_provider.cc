#include "configuration/delegate_provider.h"

#include <algorithm>
#include <memory>
#include <tuple>
#include <utility>

#include "absl/base/no_destructor.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

// The flags that are no one back end's.
DelegateProvider CommonProvider() {
  DelegateProvider provider{"delegates"};
  provider.flags = {
      {"max_delegated_partitions", 0,
       "The most partitions to delegate; 0 leaves it to the delegate"},
      {"delegate_serialize_dir", std::string(), "A folder for the delegate's compiled programs"},
      {"delegate_serialize_token", std::string(), "The model's name in that folder"}};
  provider.configure = [](const FlagValues& values, SettingsDraft& draft) {
    if (values.IsGiven("max_delegated_partitions")) {
      draft.tflite().max_delegated_partitions = values.Get<int>("max_delegated_partitions");
    }
    if (const auto& folder = values.Get<std::string>("delegate_serialize_dir"); !folder.empty()) {
      auto caching = std::make_unique<tflite::CompilationCachingSettingsT>();
      caching->cache_dir = folder;
      caching->model_token = values.Get<std::string>("delegate_serialize_token");
      draft.tflite().compilation_caching_settings = std::move(caching);
    }
    return absl::OkStatus();
  };
  return provider;
}

std::vector<DelegateProvider>& Registered() {
  static absl::NoDestructor<std::vector<DelegateProvider>> providers(std::vector{CommonProvider()});
  return *providers;
}

std::string TextOf(const FlagValue& value) {
  if (const bool* truth = std::get_if<bool>(&value)) return *truth ? "true" : "false";
  if (const int* number = std::get_if<int>(&value)) return absl::StrCat(*number);
  return std::get<std::string>(value);
}

}  // namespace

bool FlagValues::AnyGiven() const {
  return std::any_of(flags_.begin(), flags_.end(),
                     [this](const ProviderFlag& flag) { return IsGiven(flag.name); });
}

const FlagValue& FlagValues::Find(const std::string& name) const {
  if (IsGiven(name)) return given_.at(name);
  const auto is_named = [&name](const ProviderFlag& flag) { return flag.name == name; };
  return flags_.at(std::find_if(flags_.begin(), flags_.end(), is_named) - flags_.begin())
      .default_value;
}

std::string FlagValues::ToString() const {
  std::string text;
  for (const ProviderFlag& flag : flags_) {
    absl::StrAppend(&text, text.empty() ? "--" : " --", flag.name, "=", TextOf(Find(flag.name)));
  }
  return text;
}

absl::Status SettingsDraft::Choose(const std::string& flag) {
  if (!chosen_by.empty()) {
    return Invalid("--", chosen_by, " and --", flag, " each choose a delegate: give only one");
  }
  chosen_by = flag;
  return absl::OkStatus();
}

bool RegisterDelegateProvider(DelegateProvider provider) {
  std::vector<DelegateProvider>& all = Registered();
  const auto place = std::find_if(all.begin(), all.end(), [&](const DelegateProvider& other) {
    return std::tie(provider.turn, provider.name) < std::tie(other.turn, other.name);
  });
  all.insert(place, std::move(provider));
  return true;
}

const std::vector<DelegateProvider>& DelegateProviders() { return Registered(); }

absl::StatusOr<Settings> SettingsFromFlags(const std::map<std::string, FlagValue>& given) {
  SettingsDraft draft;
  draft.candidate.tflite_settings = std::make_unique<tflite::TFLiteSettingsT>();
  for (const DelegateProvider& provider : DelegateProviders()) {
    const FlagValues values(provider.flags, given);
    if (values.AnyGiven()) GEARBOX_RETURN_IF_ERROR(provider.configure(values, draft));
  }
  // Only a candidate has a place for what these providers set, and they name it.
  if (draft.candidate.name.empty()) return Settings::Pack(draft.tflite());
  schema::PolicyT policy;
  policy.policy_version = 1;
  policy.strict = true;
  policy.candidates.push_back(std::make_unique<schema::CandidateT>(std::move(draft.candidate)));
  return Settings::Pack(policy);
}

}  // namespace gearbox
