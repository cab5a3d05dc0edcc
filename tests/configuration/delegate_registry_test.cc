#include "configuration/delegate_registry.h"

#include <atomic>
#include <thread>

#include "configuration/settings_file.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "schema/configuration_generated.h"

namespace gearbox {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::tflite::TFLiteSettings;
using ::tflite::delegates::DelegatePluginRegistry;

// Shows through its errno which settings it holds, and fails for GPU.
class EchoPlugin : public PluginRegistry::Plugin {
 public:
  explicit EchoPlugin(const TFLiteSettings& settings) : settings_(Settings::CopyOf(settings)) {}

  static std::unique_ptr<PluginRegistry::Plugin> New(const TFLiteSettings& settings) {
    return std::make_unique<EchoPlugin>(settings);
  }

  tflite::TfLiteDelegatePtr Create() override {
    if (!CreateStatus().ok()) return NullDelegate();
    return {new TfLiteDelegate{}, [](TfLiteDelegate* delegate) { delete delegate; }};
  }
  int GetDelegateErrno(TfLiteDelegate* /*from_delegate*/) override {
    return settings_.tflite_settings().xnnpack_settings()->num_threads();
  }
  absl::Status CreateStatus() const override {
    return settings_.tflite_settings().delegate() == tflite::Delegate_GPU
               ? absl::UnavailableError("no driver")
               : absl::OkStatus();
  }

 private:
  Settings settings_;
};

std::unique_ptr<PluginRegistry::Plugin> NewIfAllowed(const TFLiteSettings& settings,
                                                     const PluginContext& context) {
  return context.options.count("allow") != 0 ? EchoPlugin::New(settings) : nullptr;
}

TFLITE_REGISTER_DELEGATE_FACTORY_FUNCTION(Echo, EchoPlugin::New);
TFLITE_REGISTER_DELEGATE_FACTORY_FUNCTION_VNAME(Guarded, NewIfAllowed);

Settings Json(absl::string_view text) {
  return ParseSettings(text, SettingsEncoding::kJson).value();
}

std::string WhyNot(const PluginRegistry& registry, const std::string& name) {
  const absl::Status status = registry.Create(name, Settings().tflite_settings()).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kUnavailable);
  return std::string(status.message());
}

TEST(Registry, APluginRegisteredStaticallyOutlivesItsSettings) {
  const auto plugin = DelegatePluginRegistry::CreateByName(
      "Echo", Json("{xnnpack_settings: {num_threads: 7}}").tflite_settings());
  ASSERT_NE(plugin, nullptr);
  const tflite::delegates::TfLiteDelegatePtr delegate = plugin->Create();
  EXPECT_NE(delegate, nullptr);
  EXPECT_EQ(plugin->GetDelegateErrno(delegate.get()), 7);
}

TEST(Registry, AnUnknownNameGivesNull) {
  EXPECT_EQ(DelegatePluginRegistry::CreateByName("echo", Settings().tflite_settings()), nullptr);
}

TEST(Registry, TheSecondFactoryFormGetsTheContext) {
  PluginContext context;
  context.options["allow"] = "";
  EXPECT_TRUE(
      PluginRegistry::Global().Create("Guarded", Settings().tflite_settings(), context).ok());
  EXPECT_THAT(WhyNot(PluginRegistry::Global(), "Guarded"), HasSubstr("made no plugin"));
}

TEST(Registry, AMissingPluginComesWithItsRemedy) {
  PluginRegistry registry;
  registry.Register("Mine", EchoPlugin::New);
  EXPECT_THAT(WhyNot(registry, "XNNPackPlugin"), HasSubstr("add @gearbox//:xnnpack_plugin"));
  EXPECT_THAT(WhyNot(registry, "NnapiPlugin"), HasSubstr("NnapiPlugin is unavailable"));
  EXPECT_THAT(WhyNot(registry, "mine"), HasSubstr("(registered: Mine)"));
}

TEST(Registry, TheNewestFactoryWinsAndTheDuplicateIsReported) {
  PluginRegistry registry;
  EXPECT_TRUE(registry.Register("B", PluginRegistry::Factory()));
  EXPECT_TRUE(registry.Register("A", EchoPlugin::New));
  EXPECT_THAT(WhyNot(registry, "B"), HasSubstr("made no plugin"));
  EXPECT_FALSE(registry.Register("B", EchoPlugin::New));
  EXPECT_TRUE(registry.Create("B", Settings().tflite_settings()).ok());
  EXPECT_THAT(registry.Names(), ElementsAre("A", "B"));
}

TEST(Registry, AStaticDuplicateIsReportedOnStderr) {
  testing::internal::CaptureStderr();
  const DelegatePluginRegistry::Register again("Echo", EchoPlugin::New);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("Echo is registered again"));
}

TEST(Registry, AFactoryMayReplaceItselfWhileItRuns) {
  PluginRegistry registry;
  registry.Register("A", [&registry, name = std::string(100, 'B')](const TFLiteSettings& settings) {
    registry.Register("A", EchoPlugin::New);
    registry.Register(name, EchoPlugin::New);
    return *registry.Create(name, settings);
  });
  EXPECT_TRUE(registry.Create("A", Settings().tflite_settings()).ok());
}

TEST(Registry, ThreadsRegisterAndCreateAtOnce) {
  PluginRegistry registry;
  const Settings settings;
  std::atomic<int> created = 0;
  const auto work = [&](int thread) {
    for (int i = 0; i < 200; ++i) {
      registry.Register("Shared", EchoPlugin::New);
      registry.Register(std::to_string((thread * 200) + i), EchoPlugin::New);
      if (registry.Create("Shared", settings.tflite_settings()).ok()) ++created;
    }
  };
  std::thread threads[] = {std::thread(work, 0), std::thread(work, 1), std::thread(work, 2)};
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(created, 600);
  EXPECT_EQ(registry.Names().size(), 601U);
}

TEST(Registry, ANullDelegateBecomesThePluginsReason) {
  EchoPlugin failing(Json("{delegate: GPU}").tflite_settings());
  EXPECT_EQ(CreateDelegate(failing).status(), absl::UnavailableError("no driver"));
  EchoPlugin working(Settings().tflite_settings());
  EXPECT_NE(CreateDelegate(working).value(), nullptr);
}

TEST(Registry, SettingsNameTheirPlugin) {
  const std::pair<const char*, const char*> cases[] = {
      {"{}", ""},
      {"{stable_delegate_loader_settings: {delegate_path: ''}}", ""},
      {"{delegate: XNNPACK}", "XNNPackPlugin"},
      {"{delegate: GPU}", "GpuPlugin"},
      {"{stable_delegate_loader_settings: {delegate_path: 'a.so'}}", "StableDelegatePlugin"},
      {"{delegate: GPU, stable_delegate_loader_settings: {delegate_path: 'a.so'}}",
       "GpuModulePlugin"},
      {"{delegate: GPU, stable_delegate_loader_settings: {delegate_name: 'a'}}",
       "StableDelegatePlugin"},
      {"{delegate: ARMNN}", "error"},
      {"{delegate: 99}", "error"},
  };
  for (const auto& [text, name] : cases) {
    EXPECT_EQ(PluginNameFor(Json(text).tflite_settings()).value_or("error"), name) << text;
  }
}

}  // namespace
}  // namespace gearbox
