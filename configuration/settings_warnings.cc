#include "configuration/settings_warnings.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "configuration/encoding/reading.h"
#include "schema/configuration_generated.h"

namespace gearbox {
namespace {

// The named XNNPackFlags, and the three that LiteRT's delegate defines without naming them there.
constexpr uint32_t kKnownXnnpackFlags = 0xFF | 0x200 | 0x400 | 0x800;

bool HasText(const flatbuffers::String* text) { return text != nullptr && text->size() > 0; }

bool SetsNothing(const Settings& settings) {
  const std::vector<encoding::Field> fields =
      encoding::FieldsOf(encoding::TableTypeOf(settings.type()));
  return std::none_of(fields.begin(), fields.end(), [&](encoding::Field field) {
    return encoding::Values(encoding::RootOf(settings.flatbuffer()), field).present();
  });
}

class Review {
 public:
  Review(const Settings& settings, const PluginRegistry& registry)
      : settings_(settings.tflite_settings()) {
    // An empty file is valid protobuf, and is also what a failed export leaves.
    if (SetsNothing(settings)) Warn("the root", "sets nothing, so the defaults apply");
    for (const std::string& field : settings.unknown_fields()) {
      Warn(field, "has no effect: it is from a newer schema");
    }
    if (settings.compute_settings() != nullptr) {
      CheckComputeSettings(*settings.compute_settings());
      prefix_ = "tflite_settings.";
    }
    const absl::StatusOr<std::string> plugin = PluginNameFor(settings_);
    CheckPlugin(plugin, registry.Names());
    // A delegate in a library is given all the settings, and may use any of them.
    if (plugin.value_or("") == "StableDelegatePlugin") return;
    CheckUnusedBackEnds();
    CheckThreads();
    if (MayUseXnnpack()) CheckXnnpack();
  }

  std::vector<std::string> TakeWarnings() { return std::move(warnings_); }

 private:
  void Warn(absl::string_view field, absl::string_view reason) {
    warnings_.push_back(absl::StrCat(prefix_, field, ": ", reason));
  }

  void CheckComputeSettings(const tflite::ComputeSettings& compute) {
    if (compute.preference() != tflite::ExecutionPreference_ANY) {
      Warn("preference", "has no effect: tflite_settings.delegate chooses the back end");
    }
    if (compute.settings_to_test_locally() != nullptr) {
      Warn("settings_to_test_locally", "has no effect: these candidates are not tried");
    }
  }

  void CheckPlugin(const absl::StatusOr<std::string>& plugin,
                   const std::vector<std::string>& linked) {
    if (!plugin.ok()) {
      Warn("delegate", plugin.status().message());
    } else if (!plugin->empty() &&
               std::find(linked.begin(), linked.end(), *plugin) == linked.end()) {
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
    if (settings_.delegate() == tflite::Delegate_XNNPACK) return true;
    if (settings_.delegate() == tflite::Delegate_NONE)
      return !settings_.disable_default_delegates();
    const tflite::FallbackSettings* fallback = settings_.fallback_settings();
    return fallback != nullptr && (fallback->allow_automatic_fallback_on_compilation_error() ||
                                   fallback->allow_automatic_fallback_on_execution_error());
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
    if (HasText(xnnpack->weight_cache_file_path())) {
      Warn("xnnpack_settings.weight_cache_file_path",
           "has no effect: weights are packed in memory");
    }
    if (xnnpack->runtime_flags() != 0) {
      Warn("xnnpack_settings.runtime_flags", "has no effect: they are not passed to XNNPACK");
    }
  }

  const tflite::TFLiteSettings& settings_;
  std::string prefix_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<std::string> SettingsWarnings(const Settings& settings,
                                          const PluginRegistry& registry) {
  return Review(settings, registry).TakeWarnings();
}

}  // namespace gearbox
