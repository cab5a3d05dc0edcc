// The command-line flag of stable delegates, as benchmark_model spells it.

#include "base/status_macros.h"
#include "configuration/delegate_provider.h"
#include "configuration/settings_file.h"

namespace gearbox {
namespace {

constexpr char kFlag[] = "stable_delegate_settings_file";

absl::Status Configure(const FlagValues& values, SettingsDraft& draft) {
  const auto& path = values.Get<std::string>(kFlag);
  if (path.empty()) return absl::OkStatus();
  GEARBOX_ASSIGN_OR_RETURN(const Settings loaded,
                           LoadSettings(path, SettingsType::kTFLiteSettings));
  loaded.tflite_settings().UnPackTo(&draft.tflite());
  const auto& loader = draft.tflite().stable_delegate_loader_settings;
  if (!loader || (loader->delegate_path.empty() && loader->delegate_name.empty())) {
    return Invalid(path, ": it needs stable_delegate_loader_settings.delegate_path");
  }
  return draft.Choose(kFlag);
}

[[maybe_unused]] const bool kRegistered = RegisterDelegateProvider(
    {"stable",
     DelegateProvider::Turn::kLoadsSettings,
     /*is_built_in=*/false,
     {{kFlag, std::string(), "Use the stable delegate that these TFLiteSettings name"}},
     Configure});

}  // namespace
}  // namespace gearbox
