#include "delegates/cpu/plugin.h"

#include <memory>
#include <utility>

#include "base/status_macros.h"
#include "configuration/delegate_registry.h"
#include "delegates/cpu/back_end.h"
#include "delegates/cpu/engine_plugin.h"
#include "schema/configuration_generated.h"

namespace gearbox {
namespace cpu {
namespace {

class Plugin : public EnginePlugin {
 public:
  Plugin(const tflite::TFLiteSettings& settings, PluginContext context)
      : context_(std::move(context)) {
    if (settings.cpu_settings() != nullptr) threads_ = settings.cpu_settings()->num_threads();
    options_status_ = precisions_.Read(context_);
  }

  tflite::TfLiteDelegatePtr Create() override {
    if (!CreateStatus().ok()) return NullDelegate();
    Options options;
    options.threads = threads_;
    options.profile = context_.profile_ops;
    options.precisions = precisions_;
    options.observer = context_.observer;
    options.weight_cache = graph::WeightCache::Create(
        "", {"cpu", reinterpret_cast<uintptr_t>(compute::BestKernels)}, context_);
    return graph::MakeDelegate(std::make_unique<BackEnd>(std::move(options)),
                               {"GearboxCpu", /*follows_resizes=*/true, context_.observer});
  }
  absl::Status CreateStatus() const override {
    if (compute::BestKernels() != nullptr) return options_status_;
    return Unavailable("CpuPlugin needs a processor with AVX2 or 64-bit NEON");
  }
  int GetDelegateErrno(TfLiteDelegate* /*delegate*/) override { return 0; }

 private:
  PluginContext context_;
  int threads_ = 0;
  Precisions precisions_;
  absl::Status options_status_;
};

}  // namespace
}  // namespace cpu

void RegisterCpuPlugin() {
  [[maybe_unused]] static const bool kRegistered = PluginRegistry::Global().Register(
      "CpuPlugin",
      [](const tflite::TFLiteSettings& settings, const PluginContext& context) {
        return std::make_unique<cpu::Plugin>(settings, context);
      },
      {/*is_built_in_cpu=*/true, /*updates_in_place=*/true});
}

namespace {

[[maybe_unused]] const bool kRegisteredBeforeMain = (RegisterCpuPlugin(), true);

}  // namespace
}  // namespace gearbox
