#include "acceleration/validation/plan.h"

#include <algorithm>
#include <cstdint>

#include "schema/policy_generated.h"

namespace gearbox {
namespace {

std::optional<double> IfGiven(double bound) {
  return bound >= 0 ? std::optional(bound) : std::nullopt;
}

std::optional<std::chrono::milliseconds> Timeout(int64_t milliseconds) {
  if (milliseconds <= 0) return std::nullopt;
  return std::chrono::milliseconds(std::min<int64_t>(milliseconds, INT32_MAX));
}

void Read(const schema::Validation& validation, ValidationPlan& plan) {
  plan.validates = true;
  plan.timeout = Timeout(validation.timeout_ms());
  if (validation.seeded_inputs() >= 0) plan.seeded_inputs = validation.seeded_inputs();
  plan.in_process = validation.in_process();
  plan.tolerance = {IfGiven(validation.relative_tolerance()),
                    IfGiven(validation.absolute_tolerance())};
  if (validation.outputs() == nullptr) return;
  for (const schema::OutputTolerance* output : *validation.outputs()) {
    plan.outputs.push_back({flatbuffers::GetString(output->name()),
                            output->position(),
                            {IfGiven(output->relative_tolerance()),
                             IfGiven(output->absolute_tolerance()), output->ignore()}});
  }
}

void Read(const schema::Policy& policy, ValidationPlan& plan) {
  plan.validates = plan.picks_fastest = policy.selection() == schema::Selection_FASTEST;
  if (policy.validation() != nullptr) Read(*policy.validation(), plan);
  if (const schema::Timing* timing = policy.timing()) {
    plan.expected_runs = timing->expected_runs();
    plan.timing_budget = std::chrono::milliseconds(timing->budget_ms());
  }
}

void Read(const tflite::ComputeSettings& settings, ValidationPlan& plan) {
  const tflite::MinibenchmarkSettings* local = settings.settings_to_test_locally();
  if (local == nullptr || flatbuffers::VectorLength(local->settings_to_test()) == 0) return;
  plan.validates = plan.picks_fastest = true;
  if (local->storage_paths() != nullptr) {
    plan.event_file = flatbuffers::GetString(local->storage_paths()->storage_file_path());
  }
  if (local->validation_settings() != nullptr) {
    plan.timeout = Timeout(local->validation_settings()->per_test_timeout_ms());
  }
}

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

}  // namespace

ValidationPlan ValidationPlan::From(const Settings& settings) {
  ValidationPlan plan;
  if (settings.policy() != nullptr) Read(*settings.policy(), plan);
  if (settings.compute_settings() != nullptr) Read(*settings.compute_settings(), plan);
  return plan;
}

Tolerance ValidationPlan::ToleranceFor(size_t position, const std::string& name) const {
  for (const OutputRule& rule : outputs) {
    if (rule.Matches(position, name)) return rule.tolerance;
  }
  return tolerance;
}

Precision PrecisionOf(const Candidate& candidate) {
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
