#include "acceleration/policy/back_ends.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "acceleration/policy/conditions.h"
#include "base/status_macros.h"
#include "configuration/delegate_registry.h"
#include "configuration/encoding/copying.h"
#include "configuration/encoding/reading.h"
#include "configuration/policy_tables.h"
#include "configuration/settings_reading.h"
#include "configuration/variables.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

constexpr char kXnnpackPlugin[] = "XNNPackPlugin";
constexpr char kOwnKernels[] = "own_kernels";
constexpr char kExternalPlugin[] = "ExternalDelegatePlugin";

// Phones seldom have more fast cores than this.
constexpr int kMostThreadsForLatency = 4;

std::optional<std::string> KindOfPlugin(absl::string_view plugin) {
  if (plugin == kXnnpackPlugin) return "xnnpack";
  if (plugin == kExternalPlugin) return "external";
  if (plugin == "GpuPlugin") return "gpu";
  if (plugin == "StableDelegatePlugin") return "stable";
  return std::nullopt;
}

std::string KindOfDelegate(tflite::Delegate delegate) {
  const std::string name = absl::AsciiStrToLower(tflite::EnumNameDelegate(delegate));
  return name.empty() ? "unknown" : name;
}

Candidate Make(const std::string& kind, absl::StatusOr<std::string> plugin, Settings settings) {
  return {kind, kind, std::move(plugin), std::move(settings)};
}

int ThreadsForLatency(const DecisionInputs& inputs) {
  const auto count = [&](const char* variable) {
    uint32_t cores = 0;
    return absl::SimpleAtoi(ValueOf(variable, inputs).value_or(""), &cores) ? int64_t{cores} : 0;
  };
  // A little core adds a quarter of a big one at best, and costs a share of every barrier.
  return static_cast<int>(
      std::clamp<int64_t>(count(kCpuCores) - count(kCpuLittleCores), 1, kMostThreadsForLatency));
}

// Fills in only what the settings leave open, and nothing that changes results.
void ApplyPreference(bool low_power, const DecisionInputs& inputs,
                     const tflite::TFLiteSettings& settings, std::vector<encoding::Edit>& edits) {
  if (settings.cpu_settings() == nullptr || settings.cpu_settings()->num_threads() <= 0) {
    edits.push_back({"cpu_settings", "num_threads", low_power ? 1 : ThreadsForLatency(inputs)});
  }
  if (settings.delegate() != tflite::Delegate_NNAPI) return;
  const tflite::NNAPISettings* nnapi = settings.nnapi_settings();
  if (nnapi != nullptr &&
      nnapi->execution_preference() != tflite::NNAPIExecutionPreference_UNDEFINED) {
    return;
  }
  edits.push_back({"nnapi_settings", "execution_preference",
                   low_power ? tflite::NNAPIExecutionPreference_NNAPI_LOW_POWER
                             : tflite::NNAPIExecutionPreference_NNAPI_FAST_SINGLE_ANSWER});
}

void CapThreads(int most, const tflite::TFLiteSettings& settings,
                std::vector<encoding::Edit>& edits) {
  if (most <= 0) return;
  for (encoding::Edit& edit : edits) {
    if (edit.field == "num_threads") edit.value = std::min(edit.value, most);
  }
  // Of two edits, the later counts.
  if (settings.cpu_settings() != nullptr && settings.cpu_settings()->num_threads() > most) {
    edits.insert(edits.begin(), {"cpu_settings", "num_threads", most});
  }
  if (settings.xnnpack_settings() != nullptr && settings.xnnpack_settings()->num_threads() > most) {
    edits.insert(edits.begin(), {"xnnpack_settings", "num_threads", most});
  }
}

Settings Adjusted(const tflite::TFLiteSettings& settings, tflite::ExecutionPreference preference,
                  const DecisionInputs& inputs) {
  std::vector<encoding::Edit> edits;
  const bool low_power = preference == tflite::ExecutionPreference_LOW_POWER;
  if (low_power || preference == tflite::ExecutionPreference_LOW_LATENCY) {
    ApplyPreference(low_power, inputs, settings, edits);
  }
  if (inputs.num_threads) {
    edits.push_back({"cpu_settings", "num_threads", *inputs.num_threads});
    if (settings.xnnpack_settings() != nullptr) {
      edits.push_back({"xnnpack_settings", "num_threads", *inputs.num_threads});
    }
  }
  CapThreads(inputs.max_threads, settings, edits);
  encoding::Reading copy;
  copy.type = SettingsType::kTFLiteSettings;
  copy.flatbuffer = encoding::CopyOf(reinterpret_cast<const flatbuffers::Table&>(settings),
                                     encoding::TableTypeOf(copy.type), edits);
  return *SettingsFrom(std::move(copy));
}

Candidate BackEndOf(const schema::Candidate& source, Settings settings) {
  if (View(source.name()) == kCpuCandidate) return CpuCandidate(std::move(settings));
  if (const schema::External* external = source.external()) {
    Candidate candidate = Make("external", kExternalPlugin, std::move(settings));
    candidate.options["path"] = View(external->path());
    candidate.options["options"] = View(external->options());
    return candidate;
  }
  const std::string plugin(View(source.plugin()));
  if (plugin.empty()) return RequestedCandidate(std::move(settings));
  return Make(KindOfPlugin(plugin).value_or(plugin), plugin, std::move(settings));
}

}  // namespace

absl::StatusOr<Settings> SettingsForBackEnd(absl::string_view name) {
  tflite::TFLiteSettingsT settings;
  settings.disable_default_delegates = true;
  if (name == kCpuCandidate) return Settings::Pack(settings);
  for (const tflite::Delegate delegate : tflite::EnumValuesDelegate()) {
    if (!absl::EqualsIgnoreCase(name, tflite::EnumNameDelegate(delegate))) continue;
    settings.delegate = delegate;
    return Settings::Pack(settings);
  }
  return Invalid("no back end is named '", name, "'");
}

Settings PluginSettings(const Settings& settings, const DecisionInputs& inputs) {
  // Not copied field by field, so that a newer delegate gets the fields that only it knows.
  if (settings.type() == SettingsType::kTFLiteSettings && !inputs.num_threads) {
    std::vector<encoding::Edit> edits;
    CapThreads(inputs.max_threads, settings.tflite_settings(), edits);
    if (edits.empty()) return settings;
  }
  const tflite::ComputeSettings* compute = settings.compute_settings();
  return Adjusted(settings.tflite_settings(),
                  compute != nullptr ? compute->preference() : tflite::ExecutionPreference_ANY,
                  inputs);
}

std::vector<Settings> SettingsToTest(const Settings& settings, const DecisionInputs& inputs) {
  std::vector<Settings> all;
  const tflite::ComputeSettings* compute = settings.compute_settings();
  if (compute == nullptr || compute->settings_to_test_locally() == nullptr) return all;
  for (const auto* each : All(compute->settings_to_test_locally()->settings_to_test())) {
    all.push_back(Adjusted(*each, compute->preference(), inputs));
  }
  return all;
}

Candidate CpuCandidate(Settings settings) { return Make(kCpuCandidate, "", std::move(settings)); }

Candidate DefaultCandidate(Settings settings) {
  Candidate candidate = Make("xnnpack", kXnnpackPlugin, std::move(settings));
  candidate.is_default = true;
  candidate.reason = "the default delegate";
  return candidate;
}

Candidate RequestedCandidate(Settings settings) {
  const tflite::TFLiteSettings& bare = settings.tflite_settings();
  absl::StatusOr<std::string> plugin = PluginNameFor(bare);
  if (plugin.ok() && plugin->empty()) {
    return bare.disable_default_delegates() ? CpuCandidate(std::move(settings))
                                            : DefaultCandidate(std::move(settings));
  }
  const std::string kind =
      KindOfPlugin(plugin.value_or("")).value_or(KindOfDelegate(bare.delegate()));
  return Make(kind, std::move(plugin), std::move(settings));
}

Candidate PolicyCandidate(const schema::Candidate& source, const DecisionInputs& inputs) {
  const tflite::TFLiteSettings* own = source.tflite_settings();
  Candidate candidate =
      BackEndOf(source, own != nullptr ? Adjusted(*own, tflite::ExecutionPreference_ANY, inputs)
                                       : PluginSettings(Settings(), inputs));
  candidate.name = View(source.name());
  candidate.cache_directory = View(source.cache_directory());
  // A newer kind of isolation must not be taken for none.
  candidate.needs_isolation = source.isolation() != schema::Isolation_AFTER_CRASH;
  for (const schema::PluginOption* option : All(source.options())) {
    candidate.options.emplace(View(option->key()), View(option->value()));
  }
  return candidate;
}

std::vector<Candidate> NamedCandidates(const Settings& settings) {
  std::vector<Candidate> named;
  if (const schema::Policy* policy = settings.policy()) {
    for (const auto* source : All(policy->candidates()))
      named.push_back(PolicyCandidate(*source, {}));
    return named;
  }
  for (Settings& each : SettingsToTest(settings, {})) {
    named.push_back(RequestedCandidate(std::move(each)));
  }
  named.push_back(RequestedCandidate(PluginSettings(settings, {})));
  return named;
}

absl::Status CheckLinked(const Candidate& candidate, const PluginRegistry& registry) {
  GEARBOX_ASSIGN_OR_RETURN(const std::string plugin, candidate.plugin);
  if (plugin.empty() || registry.TraitsOf(plugin)) return absl::OkStatus();
  return registry.Create(plugin, candidate.settings.tflite_settings()).status();
}

std::optional<Candidate> WithoutOwnKernels(Candidate candidate, const std::vector<Candidate>& all) {
  const auto chooses = [](const Candidate& one) { return one.options.count(kOwnKernels) != 0; };
  if (std::any_of(all.begin(), all.end(), chooses)) return std::nullopt;
  candidate.options[kOwnKernels] = "off";
  absl::StrAppend(&candidate.name, "+own_kernels=off");
  return candidate;
}

bool WantsLeftoversTaken(const Candidate& candidate) {
  return !candidate.is_cpu() && !IsXnnpack(candidate) &&
         !candidate.settings.tflite_settings().disable_default_delegates();
}

std::optional<std::string> ExclusionReason(const Candidate& candidate,
                                           const DecisionInputs& inputs) {
  if (candidate.is_cpu()) return std::nullopt;
  // History first, since it costs no probe.
  if (inputs.is_barred) {
    if (std::optional<std::string> reason = inputs.is_barred(candidate)) return reason;
  }
  if (candidate.kind == "gpu" &&
      absl::EqualsIgnoreCase(ValueOf(kGpuStatus, inputs).value_or(""), "UNSUPPORTED")) {
    return "the compatibility database lists this device's GPU as UNSUPPORTED";
  }
  return std::nullopt;
}

}  // namespace gearbox
