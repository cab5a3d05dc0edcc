// The GPU back end's command-line flags, as benchmark_model spells them.

#include <memory>

#include "base/status_macros.h"
#include "configuration/delegate_provider.h"

namespace gearbox {
namespace {

absl::Status Configure(const FlagValues& values, SettingsDraft& draft) {
  if (!values.Get<bool>("use_gpu")) return absl::OkStatus();
  auto gpu = std::make_unique<tflite::GPUSettingsT>();
  gpu->is_precision_loss_allowed = values.Get<bool>("gpu_precision_loss_allowed");
  gpu->enable_quantized_inference = values.Get<bool>("gpu_experimental_enable_quant");
  if (values.Get<bool>("gpu_inference_for_sustained_speed")) {
    gpu->inference_preference = tflite::GPUInferenceUsage_GPU_INFERENCE_PREFERENCE_SUSTAINED_SPEED;
  }
  if (const auto& api = values.Get<std::string>("gpu_backend"); api == "cl" || api == "gl") {
    gpu->force_backend = api == "cl" ? tflite::GPUBackend_OPENCL : tflite::GPUBackend_OPENGL;
  } else if (!api.empty()) {
    return Invalid("--gpu_backend: '", api, "' is not one of cl, gl");
  }
  draft.tflite().delegate = tflite::Delegate_GPU;
  draft.tflite().gpu_settings = std::move(gpu);
  return draft.Choose("use_gpu");
}

[[maybe_unused]] const bool kRegistered = RegisterDelegateProvider(
    {"gpu",
     DelegateProvider::Turn::kOrdinary,
     /*is_built_in=*/true,
     {{"use_gpu", false, "Use the GPU"},
      {"gpu_precision_loss_allowed", true, "Let it use float16"},
      {"gpu_experimental_enable_quant", true, "Let it take quantised ops"},
      {"gpu_inference_for_sustained_speed", false, "Favour speed over a quick start"},
      {"gpu_backend", std::string(), "cl for OpenCL; gl is unavailable"}},
     Configure});

}  // namespace
}  // namespace gearbox
