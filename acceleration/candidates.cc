#include "acceleration/candidates.h"

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "configuration/delegate_registry.h"
#include "schema/configuration_generated.h"

namespace gearbox {
namespace {

constexpr char kXnnpackPlugin[] = "XNNPackPlugin";

Settings WithThreads(const tflite::TFLiteSettings& settings, int num_threads) {
  tflite::TFLiteSettingsT edited;
  settings.UnPackTo(&edited);
  if (!edited.cpu_settings) edited.cpu_settings = std::make_unique<tflite::CPUSettingsT>();
  edited.cpu_settings->num_threads = num_threads;
  if (edited.xnnpack_settings) edited.xnnpack_settings->num_threads = num_threads;
  return Settings::Pack(edited);
}

std::string KindOf(const absl::StatusOr<std::string>& plugin, tflite::Delegate delegate) {
  if (plugin.ok() && *plugin == "StableDelegatePlugin") return "stable";
  const std::string name = absl::AsciiStrToLower(tflite::EnumNameDelegate(delegate));
  return name.empty() ? "unknown" : name;
}

std::vector<Candidate> Order(const tflite::TFLiteSettings& settings) {
  std::vector<Candidate> order;
  const absl::StatusOr<std::string> plugin = PluginNameFor(settings);
  if (!plugin.ok() || !plugin->empty()) {
    order.push_back({KindOf(plugin, settings.delegate()), plugin});
  }
  if (!settings.disable_default_delegates() && plugin.value_or("") != kXnnpackPlugin) {
    order.push_back({"xnnpack", kXnnpackPlugin, /*is_default=*/true});
  }
  order.push_back({"cpu", ""});
  return order;
}

}  // namespace

CandidateList ListCandidates(const Settings& settings, std::optional<int> num_threads) {
  CandidateList list;
  list.settings = num_threads ? WithThreads(settings.tflite_settings(), *num_threads) : settings;
  const tflite::TFLiteSettings& bare = list.settings.tflite_settings();
  const tflite::ComputeSettings* compute = settings.compute_settings();
  if (compute != nullptr && compute->preference() == tflite::ExecutionPreference_FORCE_CPU) {
    list.candidates = {{"cpu", ""}};
  } else {
    list.candidates = Order(bare);
  }
  if (const tflite::FallbackSettings* fallback = bare.fallback_settings()) {
    list.fall_back_on_compilation_error = fallback->allow_automatic_fallback_on_compilation_error();
    list.fall_back_on_execution_error = fallback->allow_automatic_fallback_on_execution_error();
  }
  if (bare.cpu_settings() != nullptr) list.num_threads = bare.cpu_settings()->num_threads();
  return list;
}

absl::StatusOr<Settings> SettingsForBackEnd(absl::string_view name) {
  tflite::TFLiteSettingsT settings;
  settings.disable_default_delegates = true;
  if (name == "cpu") return Settings::Pack(settings);
  for (const tflite::Delegate delegate : tflite::EnumValuesDelegate()) {
    if (!absl::EqualsIgnoreCase(name, tflite::EnumNameDelegate(delegate))) continue;
    settings.delegate = delegate;
    return Settings::Pack(settings);
  }
  return Invalid("no back end is named '", name, "'");
}

}  // namespace gearbox
