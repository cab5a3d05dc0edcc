#include "delegates/gpu/plugin.h"

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/fork_safety.h"
#include "base/status_macros.h"
#include "configuration/delegate_registry.h"
#include "delegates/gpu/apis.h"
#include "delegates/gpu/back_end.h"
#include "schema/configuration_generated.h"

namespace gearbox {
namespace gpu {
namespace {

absl::StatusOr<Precision> ReadPrecision(const tflite::GPUSettings& settings) {
  constexpr auto kAuto = tflite::GPUInferencePriority_GPU_PRIORITY_AUTO;
  constexpr auto kPrecision = tflite::GPUInferencePriority_GPU_PRIORITY_MAX_PRECISION;
  const tflite::GPUInferencePriority order[] = {settings.inference_priority1(),
                                                settings.inference_priority2(),
                                                settings.inference_priority3()};
  for (int rank = 0; rank < 3; ++rank) {
    if (order[rank] == kAuto) continue;
    const std::string field = absl::StrCat("gpu_settings.inference_priority", rank + 1);
    if (order[rank] < kAuto || order[rank] > tflite::GPUInferencePriority_MAX) {
      return Invalid(field, " has the unknown value ", static_cast<int>(order[rank]));
    }
    for (int earlier = 0; earlier < rank; ++earlier) {
      if (order[earlier] == kAuto)
        return Invalid(field, " is set, but an earlier priority is AUTO");
      if (order[earlier] == order[rank]) return Invalid(field, " repeats an earlier priority");
    }
  }
  if (order[0] == kAuto ? !settings.is_precision_loss_allowed() : order[0] == kPrecision) {
    return Precision::kFloat;
  }
  // As in LiteRT, precision comes second after memory unless something else is named.
  const bool precision_is_second =
      order[1] == kAuto ? order[0] == tflite::GPUInferencePriority_GPU_PRIORITY_MIN_MEMORY_USAGE
                        : order[1] == kPrecision;
  return precision_is_second ? Precision::kHalfStorage : Precision::kHalfArithmetic;
}

absl::Status ReadOptions(const tflite::TFLiteSettings& settings, Options& options) {
  const auto take_folder = [&options](const flatbuffers::String* folder) {
    if (folder != nullptr && folder->size() > 0) options.cache_folder = folder->str();
  };
  if (const tflite::GPUSettings* own = settings.gpu_settings()) {
    if (own->force_backend() != tflite::GPUBackend_UNSET &&
        own->force_backend() != tflite::GPUBackend_OPENCL) {
      return Unsupported("gpu_settings.force_backend ",
                         own->force_backend() == tflite::GPUBackend_OPENGL ? "OPENGL " : "",
                         "is unsupported: Gearbox runs on GPUs through OpenCL and Vulkan");
    }
    if (own->force_backend() == tflite::GPUBackend_OPENCL) {
      if (options.api == "vulkan") {
        return Invalid("gpu_settings.force_backend is OPENCL, but the option api is vulkan");
      }
      if (options.api.empty()) options.api = "opencl";
    }
    GEARBOX_ASSIGN_OR_RETURN(options.precision, ReadPrecision(*own));
    options.quantized = own->enable_quantized_inference();
    options.tune = own->inference_preference() ==
                   tflite::GPUInferenceUsage_GPU_INFERENCE_PREFERENCE_SUSTAINED_SPEED;
    take_folder(own->cache_directory());
  }
  if (const auto* caching = settings.compilation_caching_settings())
    take_folder(caching->cache_dir());
  return absl::OkStatus();
}

class Plugin : public tflite::delegates::DelegatePluginInterface {
 public:
  Plugin(const tflite::TFLiteSettings& settings, const PluginContext& context)
      : max_partitions_(settings.max_delegated_partitions()) {
    environment_->observer = context.observer;
    environment_->options.profile = context.profile_ops;
    environment_->options.cache_folder = context.cache_directory;
    if (const auto api = context.options.find("api"); api != context.options.end()) {
      environment_->options.api = api->second;
    }
    settings_status_ = ReadOptions(settings, environment_->options);
  }

  tflite::TfLiteDelegatePtr Create() override {
    auto device = settings_status_.ok() ? OpenDevice(environment_->options.api) : settings_status_;
    const std::lock_guard lock(mutex_);
    create_status_ = environment_->Note(device.status());
    if (!device.ok()) return NullDelegate();
    return BackEnd::IntoDelegate(std::make_unique<BackEnd>(environment_, *std::move(device)),
                                 max_partitions_);
  }

  absl::Status CreateStatus() const override {
    const std::lock_guard lock(mutex_);
    return create_status_;
  }

  // The driver's last error, of this plugin or of any of its delegates.
  int GetDelegateErrno(TfLiteDelegate* /*delegate*/) override { return environment_->last_error; }

  bool LeavesInputsIntact() const override { return true; }

 private:
  const std::shared_ptr<Environment> environment_ = std::make_shared<Environment>();
  const int max_partitions_;
  absl::Status settings_status_;
  mutable ForkSafeMutex mutex_;
  absl::Status create_status_;
};

}  // namespace
}  // namespace gpu

void RegisterGpuPlugin() {
  [[maybe_unused]] static const bool kRegistered = [] {
    gpu::RegisterDrivers(PluginRegistry::Global(), "GpuPlugin");
    return PluginRegistry::Global().Register(
        "GpuPlugin", [](const tflite::TFLiteSettings& settings, const PluginContext& context) {
          return std::make_unique<gpu::Plugin>(settings, context);
        });
  }();
}

namespace {

[[maybe_unused]] const bool kRegisteredBeforeMain = (RegisterGpuPlugin(), true);

}  // namespace
}  // namespace gearbox
