#include "configuration/settings_warnings.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "configuration/encoding/reading.h"
#include "configuration/policy_tables.h"
#include "configuration/policy_warnings.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

// The named XNNPackFlags, and the three that LiteRT's delegate defines without naming them there.
constexpr uint32_t kKnownXnnpackFlags = 0xFF | 0x200 | 0x400 | 0x800;

bool HasText(const flatbuffers::String* text) { return text != nullptr && text->size() > 0; }

bool IsLinked(absl::string_view plugin, const PluginRegistry& registry) {
  const std::vector<std::string> linked = registry.Names();
  return std::find(linked.begin(), linked.end(), plugin) != linked.end();
}

bool SetsNothing(const Settings& settings) {
  const std::vector<encoding::Field> fields =
      encoding::FieldsOf(encoding::TableTypeOf(settings.type()));
  return std::none_of(fields.begin(), fields.end(), [&](encoding::Field field) {
    return encoding::Values(encoding::RootOf(settings.flatbuffer()), field).present();
  });
}

// Of one TFLiteSettings, whose place is `prefix`.
class WarningCollector {
 public:
  WarningCollector(const tflite::TFLiteSettings& settings, std::string prefix,
                   std::vector<std::string>& warnings)
      : settings_(settings), prefix_(std::move(prefix)), warnings_(warnings) {}

  void Run(const PluginRegistry& registry) {
    const absl::StatusOr<std::string> plugin = PluginNameFor(settings_);
    CheckPlugin(plugin, registry);
    // A delegate in a library is given all the settings, and may use any of them.
    if (plugin.value_or("") == "StableDelegatePlugin") return;
    CheckUnusedBackEnds();
    CheckThreads();
    if (MayUseXnnpack()) CheckXnnpack();
  }

 private:
  void Warn(absl::string_view field, absl::string_view reason) {
    warnings_.push_back(absl::StrCat(prefix_, field, ": ", reason));
  }

  void CheckPlugin(const absl::StatusOr<std::string>& plugin, const PluginRegistry& registry) {
    if (!plugin.ok()) {
      Warn("delegate", plugin.status().message());
    } else if (!plugin->empty() && !IsLinked(*plugin, registry)) {
      Warn("delegate", absl::StrCat("these settings need ", *plugin, ", which this program lacks"));
    }
    const auto* loader = settings_.stable_delegate_loader_settings();
    if (loader != nullptr && !HasText(loader->delegate_path()) &&
        !HasText(loader->delegate_name())) {
      Warn("stable_delegate_loader_settings",
           "has no effect without delegate_path or delegate_name");
    }
  }

  bool MayUseXnnpack() const {
    return settings_.delegate() == tflite::Delegate_XNNPACK ||
           !settings_.disable_default_delegates();
  }

  void CheckUnusedBackEnds() {
    const struct {
      const char* name;
      const void* table;
      tflite::Delegate owner;
    } tables[] = {
        {"nnapi_settings", settings_.nnapi_settings(), tflite::Delegate_NNAPI},
        {"gpu_settings", settings_.gpu_settings(), tflite::Delegate_GPU},
        {"hexagon_settings", settings_.hexagon_settings(), tflite::Delegate_HEXAGON},
        {"xnnpack_settings", MayUseXnnpack() ? nullptr : settings_.xnnpack_settings(),
         tflite::Delegate_XNNPACK},
        {"coreml_settings", settings_.coreml_settings(), tflite::Delegate_CORE_ML},
        {"edgetpu_settings", settings_.edgetpu_settings(), tflite::Delegate_EDGETPU},
        {"google_edgetpu_settings", settings_.google_edgetpu_settings(), tflite::Delegate_EDGETPU},
        {"coral_settings", settings_.coral_settings(), tflite::Delegate_EDGETPU_CORAL},
        {"armnn_settings", settings_.armnn_settings(), tflite::Delegate_ARMNN},
        {"mtk_neuron_settings", settings_.mtk_neuron_settings(), tflite::Delegate_MTK_NEURON},
    };
    for (const auto& [name, table, owner] : tables) {
      if (table == nullptr || owner == settings_.delegate()) continue;
      Warn(name,
           absl::StrCat("has no effect unless delegate is ", tflite::EnumNameDelegate(owner)));
    }
    if (settings_.delegate() != tflite::Delegate_NONE &&
        settings_.delegate() != tflite::Delegate_XNNPACK) {
      return;
    }
    if (settings_.max_delegated_partitions() != 0) {
      Warn("max_delegated_partitions", "has no effect on XNNPACK or the CPU");
    }
    if (settings_.compilation_caching_settings() != nullptr) {
      Warn("compilation_caching_settings", "has no effect on XNNPACK or the CPU");
    }
  }

  void CheckThreads() {
    constexpr char kReason[] = "has no effect: give a positive number, or -1 for the default";
    if (settings_.cpu_settings() != nullptr && settings_.cpu_settings()->num_threads() < -1) {
      Warn("cpu_settings.num_threads", kReason);
    }
    if (settings_.xnnpack_settings() != nullptr &&
        settings_.xnnpack_settings()->num_threads() < -1) {
      Warn("xnnpack_settings.num_threads", kReason);
    }
  }

  void CheckXnnpack() {
    const tflite::XNNPackSettings* xnnpack = settings_.xnnpack_settings();
    if (xnnpack == nullptr) return;
    if (const uint32_t bits = static_cast<uint32_t>(xnnpack->flags()) & ~kKnownXnnpackFlags) {
      Warn("xnnpack_settings.flags",
           absl::StrCat("the bits 0x", absl::Hex(bits), " have no effect: they are unknown"));
    }
    if (xnnpack->runtime_flags() != 0) {
      Warn("xnnpack_settings.runtime_flags", "has no effect: they are not passed to XNNPACK");
    }
  }

  const tflite::TFLiteSettings& settings_;
  std::string prefix_;
  std::vector<std::string>& warnings_;
};

void CollectCandidateWarnings(const schema::Candidate& candidate, const std::string& place,
                              const PluginRegistry& registry, std::vector<std::string>& warnings) {
  const bool is_external = candidate.external() != nullptr;
  const absl::string_view plugin =
      is_external ? "ExternalDelegatePlugin" : View(candidate.plugin());
  if (!plugin.empty() && !IsLinked(plugin, registry)) {
    warnings.push_back(absl::StrCat(place, is_external ? ".external" : ".plugin",
                                    ": this program lacks ", plugin, "; it has ",
                                    absl::StrJoin(registry.Names(), ", ")));
  }
  const tflite::TFLiteSettings* settings = candidate.tflite_settings();
  if (settings == nullptr) {
    if (!plugin.empty() || View(candidate.name()) == kCpuCandidate ||
        View(candidate.name()) == "xnnpack")
      return;
    warnings.push_back(
        place +
        ": names no delegate, so it means XNNPACK; give it tflite_settings, external or plugin");
    return;
  }
  const std::string prefix = place + ".tflite_settings.";
  if (settings->fallback_settings() != nullptr) {
    warnings.push_back(prefix + "fallback_settings: has no effect: a policy always falls back");
  }
  if (plugin.empty()) WarningCollector(*settings, prefix, warnings).Run(registry);
}

void CollectPolicyWarnings(const schema::Policy& policy, const PluginRegistry& registry,
                           std::vector<std::string>& warnings) {
  for (size_t i = 0; i < All(policy.candidates()).size(); ++i) {
    CollectCandidateWarnings(*policy.candidates()->Get(i), absl::StrCat("candidates[", i, "]"),
                             registry, warnings);
  }
  for (std::string& warning : PolicyWarnings(policy, registry))
    warnings.push_back(std::move(warning));
}

void CollectComputeSettingsWarnings(const Settings& settings, const PluginRegistry& registry,
                                    std::vector<std::string>& warnings) {
  const tflite::ComputeSettings& compute = *settings.compute_settings();
  if (compute.preference() == tflite::ExecutionPreference_FORCE_CPU &&
      (settings.tflite_settings().delegate() != tflite::Delegate_NONE ||
       compute.settings_to_test_locally() != nullptr)) {
    warnings.emplace_back("preference: is FORCE_CPU, so no delegate is used");
  }
  WarningCollector(settings.tflite_settings(), "tflite_settings.", warnings).Run(registry);
  if (compute.settings_to_test_locally() == nullptr) return;
  int index = 0;
  for (const auto* each : All(compute.settings_to_test_locally()->settings_to_test())) {
    const std::string prefix =
        absl::StrCat("settings_to_test_locally.settings_to_test[", index++, "].");
    WarningCollector(*each, prefix, warnings).Run(registry);
  }
}

}  // namespace

std::vector<std::string> SettingsWarnings(const Settings& settings,
                                          const PluginRegistry& registry) {
  std::vector<std::string> warnings;
  // An empty file is valid protobuf, and is also what a failed export leaves.
  if (SetsNothing(settings)) warnings.emplace_back("the root: sets nothing, so the defaults apply");
  for (const std::string& field : settings.unknown_fields()) {
    warnings.push_back(field + (settings.policy() != nullptr
                                    ? ": is from a newer format"
                                    : ": has no effect: it is from a newer schema"));
  }
  if (settings.policy() != nullptr) {
    CollectPolicyWarnings(*settings.policy(), registry, warnings);
  } else if (settings.compute_settings() != nullptr) {
    CollectComputeSettingsWarnings(settings, registry, warnings);
  } else {
    WarningCollector(settings.tflite_settings(), "", warnings).Run(registry);
  }
  return warnings;
}

}  // namespace gearbox
