#include "delegates/xnnpack/plugin.h"

#include <memory>
#include <string>
#include <utility>

#include "base/status_macros.h"
#include "configuration/delegate_registry.h"
#include "delegates/cpu/engine_plugin.h"
#include "delegates/graph/back_end.h"
#include "delegates/graph/cache/weight_cache.h"
#include "delegates/xnnpack/allocator.h"
#include "delegates/xnnpack/back_end.h"
#include "delegates/xnnpack/options.h"
#include "runtime/c/default_delegate.h"
#include "schema/configuration_generated.h"

namespace gearbox {
namespace xnnpack {
namespace {

absl::Status Initialize() {
  if (xnn_initialize(PrefaultingAllocator()) == xnn_status_success) return absl::OkStatus();
  return Unavailable("XNNPACK does not support this processor");
}

tflite::TfLiteDelegatePtr NewDelegate(const Options& options,
                                      std::shared_ptr<graph::WeightCache> weight_cache,
                                      std::shared_ptr<DelegateObserver> observer) {
  if (!Initialize().ok()) return NullDelegate();
  const bool follows_resizes = !options.Has(kNoReshaping);
  auto back_end = std::make_unique<BackEnd>(options, std::move(weight_cache), observer);
  return graph::MakeDelegate(std::move(back_end),
                             {"XNNPACK", follows_resizes, std::move(observer)});
}

absl::Status ReadOwnKernels(const PluginContext& context, OwnKernels& choice) {
  const auto found = context.options.find("own_kernels");
  if (found == context.options.end() || found->second == "auto") return absl::OkStatus();
  if (found->second != "off" && found->second != "all") {
    return Invalid("the option own_kernels is '", found->second, "'; it must be auto, off or all");
  }
  choice = found->second == "off" ? OwnKernels::kOff : OwnKernels::kAll;
  return absl::OkStatus();
}

class Plugin : public cpu::EnginePlugin {
 public:
  Plugin(const tflite::TFLiteSettings& settings, const PluginContext& context) : context_(context) {
    options_.profile = context.profile_ops;
    options_status_ = ReadOwnKernels(context, options_.own_kernels);
    options_status_.Update(options_.precisions.Read(context));
    if (const tflite::XNNPackSettings* own = settings.xnnpack_settings()) {
      options_.threads = own->num_threads();
      weight_cache_path_ = flatbuffers::GetString(own->weight_cache_file_path());
      // As in LiteRT, any flag replaces all the defaults.
      if (own->flags() != 0) options_.flags = own->flags();
    }
    if (options_.threads <= 0 && settings.cpu_settings() != nullptr) {
      options_.threads = settings.cpu_settings()->num_threads();
    }
  }

  tflite::TfLiteDelegatePtr Create() override {
    if (!options_status_.ok()) return NullDelegate();
    const graph::Packer packer = {absl::StrCat(options_.flags),
                                  reinterpret_cast<uintptr_t>(xnn_initialize)};
    return NewDelegate(options_, graph::WeightCache::Create(weight_cache_path_, packer, context_),
                       context_.observer);
  }
  absl::Status CreateStatus() const override {
    return options_status_.ok() ? Initialize() : options_status_;
  }

  int GetDelegateErrno(TfLiteDelegate* delegate) override {
    return delegate == nullptr ? 0 : static_cast<BackEnd&>(graph::BackEndOf(delegate)).last_error();
  }

 private:
  Options options_;
  absl::Status options_status_;
  PluginContext context_;
  std::string weight_cache_path_;
};

}  // namespace
}  // namespace xnnpack

void RegisterXnnpackPlugin() {
  [[maybe_unused]] static const bool kRegistered = [] {
    SetDefaultDelegateFactory(
        [](TfLiteContext*) { return xnnpack::NewDelegate({}, nullptr, nullptr); });
    return PluginRegistry::Global().Register(
        "XNNPackPlugin",
        [](const tflite::TFLiteSettings& settings, const PluginContext& context) {
          return std::make_unique<xnnpack::Plugin>(settings, context);
        },
        {/*is_built_in_cpu=*/true, /*updates_in_place=*/true});
  }();
}

namespace {

[[maybe_unused]] const bool kRegisteredBeforeMain = (RegisterXnnpackPlugin(), true);

}  // namespace
}  // namespace gearbox
