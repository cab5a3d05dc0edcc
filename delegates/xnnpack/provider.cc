// XNNPACK's command-line flags, as benchmark_model spells them.

#include <memory>

#include "configuration/delegate_provider.h"
#include "delegates/xnnpack/options.h"

namespace gearbox {
namespace {

absl::Status Configure(const FlagValues& values, SettingsDraft& draft) {
  tflite::TFLiteSettingsT& settings = draft.tflite();
  const bool wanted = values.Get<bool>("use_xnnpack");
  if (values.IsGiven("use_xnnpack")) settings.disable_default_delegates = !wanted;
  // Beside another delegate, it takes the nodes that that one leaves.
  if (wanted && draft.chosen_by.empty()) settings.delegate = tflite::Delegate_XNNPACK;
  const bool in_float16 = values.Get<bool>("xnnpack_force_fp16");
  const auto& cache = values.Get<std::string>("xnnpack_weight_cache_file_path");
  if ((in_float16 || !cache.empty()) && !settings.xnnpack_settings) {
    settings.xnnpack_settings = std::make_unique<tflite::XNNPackSettingsT>();
  }
  if (!cache.empty()) settings.xnnpack_settings->weight_cache_file_path = cache;
  if (in_float16) {
    // Any flag replaces the defaults.
    settings.xnnpack_settings->flags =
        static_cast<tflite::XNNPackFlags>(xnnpack::Options().flags | xnnpack::kForceFloat16);
  }
  return absl::OkStatus();
}

[[maybe_unused]] const bool kRegistered = RegisterDelegateProvider(
    {"xnnpack",
     DelegateProvider::Turn::kDefaultDelegate,
     /*is_built_in=*/true,
     {{"use_xnnpack", true, "Use XNNPACK, for the nodes that no other delegate takes"},
      {"xnnpack_force_fp16", false, "Compute float32 ops in float16"},
      {"xnnpack_weight_cache_file_path", std::string(), "A file that keeps packed weights"}},
     Configure});

}  // namespace
}  // namespace gearbox
