#include "acceleration/policy/precision.h"

#include "absl/strings/match.h"
#include "schema/configuration_generated.h"

namespace gearbox {
namespace {

bool AllowsHalf(const tflite::GPUSettings& gpu) {
  if (gpu.inference_priority1() == tflite::GPUInferencePriority_GPU_PRIORITY_AUTO) {
    return gpu.is_precision_loss_allowed();
  }
  return gpu.inference_priority1() != tflite::GPUInferencePriority_GPU_PRIORITY_MAX_PRECISION;
}

template <typename Table>
bool AllowsHalf(const Table* vendor) {
  return vendor != nullptr && vendor->allow_fp16_precision_for_fp32();
}

// The lowest that the CPU back end's options name. The plugin checks their syntax.
Precision InOptions(const Candidate& candidate) {
  Precision lowest = Precision::kSingle;
  for (const auto& [key, value] : candidate.options) {
    if (key != "precision" && key != "layer_precisions") continue;
    if (absl::StrContains(value, "int8") || absl::StrContains(value, "int16") ||
        absl::StrContains(value, "bfloat16")) {
      return Precision::kCoarse;
    }
    if (absl::StrContains(value, "float16")) lowest = Precision::kHalf;
  }
  return lowest;
}

}  // namespace

Precision PrecisionOf(const Candidate& candidate) {
  if (!candidate.is_cpu() && candidate.kind != "gpu") {
    if (const Precision named = InOptions(candidate); named != Precision::kSingle) return named;
  }
  const tflite::TFLiteSettings& settings = candidate.settings.tflite_settings();
  const tflite::GPUSettings* gpu = settings.gpu_settings();
  const tflite::XNNPackSettings* xnnpack = settings.xnnpack_settings();
  const bool half_gpu = gpu != nullptr && AllowsHalf(*gpu);
  const bool half_xnnpack =
      xnnpack != nullptr &&
      (xnnpack->flags() & tflite::XNNPackFlags_TFLITE_XNNPACK_DELEGATE_FLAG_FORCE_FP16) != 0;
  bool is_half = false;
  if (candidate.kind == "gpu") {
    is_half = half_gpu;
  } else if (candidate.kind == "xnnpack") {
    is_half = half_xnnpack;
  } else if (!candidate.is_cpu()) {
    // Another's delegate may read any of the tables.
    is_half = half_gpu || half_xnnpack || settings.delegate() == tflite::Delegate_CORE_ML ||
              AllowsHalf(settings.nnapi_settings()) ||
              AllowsHalf(settings.google_edgetpu_settings()) ||
              AllowsHalf(settings.mtk_neuron_settings());
  }
  if (is_half) return Precision::kHalf;
  return candidate.for_leftovers ? PrecisionOf(*candidate.for_leftovers) : Precision::kSingle;
}

}  // namespace gearbox
