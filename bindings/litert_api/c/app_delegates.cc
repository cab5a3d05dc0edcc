#include "bindings/litert_api/c/app_delegates.h"

#include <utility>

namespace gearbox::litert_api {
namespace {

thread_local int open_scopes = 0;

class AppDelegatePlugin : public PluginRegistry::Plugin {
 public:
  explicit AppDelegatePlugin(TfLiteDelegate* delegate) : delegate_(delegate) {
    idle_.Prepare = [](TfLiteContext*, TfLiteDelegate*) { return kTfLiteOk; };
    idle_.flags = kTfLiteDelegateFlagsAllowDynamicTensors;
  }

  tflite::TfLiteDelegatePtr Create() override {
    return {open_scopes > 0 ? delegate_ : &idle_, [](TfLiteDelegate*) {}};
  }
  int GetDelegateErrno(TfLiteDelegate* /*delegate*/) override { return 0; }

 private:
  TfLiteDelegate* const delegate_;
  TfLiteDelegate idle_ = {};
};

}  // namespace

std::unique_ptr<PluginRegistry> CopyGlobalRegistry() {
  const PluginRegistry& global = PluginRegistry::Global();
  auto copy = std::make_unique<PluginRegistry>();
  for (const std::string& name : global.Names()) {
    const auto create = [name](const tflite::TFLiteSettings& settings,
                               const PluginContext& context) {
      return PluginRegistry::Global().Create(name, settings, context).value_or(nullptr);
    };
    copy->Register(name, create, global.TraitsOf(name).value_or(PluginTraits()));
  }
  for (auto& [name, driver] : global.Drivers()) copy->RegisterDriver(name, std::move(driver));
  return copy;
}

void RegisterAppDelegate(PluginRegistry& registry, const std::string& plugin,
                         TfLiteDelegate* delegate) {
  registry.Register(plugin, [delegate](const tflite::TFLiteSettings& /*settings*/) {
    return std::make_unique<AppDelegatePlugin>(delegate);
  });
}

AppThreadScope::AppThreadScope() { ++open_scopes; }

AppThreadScope::~AppThreadScope() { --open_scopes; }

}  // namespace gearbox::litert_api
