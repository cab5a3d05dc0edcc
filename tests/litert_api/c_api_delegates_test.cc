// Delegates and settings, through LiteRT's C API.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <cstring>
#include <memory>
#include <string>

#include "base/file.h"
#include "base/system.h"
#include "configuration/settings.h"
#include "tensorflow/lite/acceleration/configuration/delegate_registry.h"
#include "tensorflow/lite/delegates/external/external_delegate.h"
#include "tensorflow/lite/delegates/gpu/delegate.h"
#include "tensorflow/lite/delegates/nnapi/nnapi_delegate_c_api.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"
#include "tests/litert_api/c_api_fixture.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

#if UINTPTR_MAX == UINT64_MAX
// As LiteRT's headers lay them out.
static_assert(sizeof(TfLiteXNNPackDelegateOptions) == 64);
static_assert(offsetof(TfLiteXNNPackDelegateOptions, flags) == 8);
static_assert(offsetof(TfLiteXNNPackDelegateOptions, weight_cache_file_path) == 32);
static_assert(sizeof(TfLiteGpuDelegateOptionsV2) == 56);
static_assert(offsetof(TfLiteGpuDelegateOptionsV2, experimental_flags) == 24);
static_assert(offsetof(TfLiteGpuDelegateOptionsV2, serialization_dir) == 40);
static_assert(sizeof(TfLiteExternalDelegateOptions) == 4120);
static_assert(sizeof(TfLiteNnapiDelegateOptions) == 56);
static_assert(sizeof(TfLiteRegistration_V1) == 64 && sizeof(TfLiteRegistration_V3) == 80);
#endif

// Delegates.

TEST_F(CApi, FallsBackPastDelegatesThatTheDeviceLacks) {
  const TfLiteExternalDelegateOptions vendor = TfLiteExternalDelegateOptionsDefault("no-such.so");
  TfLiteDelegate* all[] = {TfLiteNnapiDelegateCreate(nullptr), TfLiteGpuDelegateV2Create(nullptr),
                           TfLiteExternalDelegateCreate(&vendor)};
  for (TfLiteDelegate* delegate : all) TfLiteInterpreterOptionsAddDelegate(options, delegate);
  TfLiteInterpreterOptionsSetUseNNAPI(options, true);
  ASSERT_TRUE(Create(OneOp("ADD")));
  EXPECT_NE(TfLiteTensorData(input()), nullptr);
  EXPECT_THAT(Run({1, 2}), ElementsAre(2, 4));
  EXPECT_THAT(Record(), HasSubstr(R"(["nnapi","nnapi-2","gpu","external","xnnpack","cpu"])"));
  EXPECT_EQ(Candidate(), "xnnpack");
  TfLiteNnapiDelegateDelete(all[0]);
  TfLiteGpuDelegateV2Delete(all[1]);
  TfLiteExternalDelegateDelete(all[2]);
}

TEST_F(CApi, PassesXnnpackItsOptions) {
  std::string cache = ::testing::TempDir() + "/weights";
  TfLiteXNNPackDelegateOptions given = TfLiteXNNPackDelegateOptionsDefault();
  given.num_threads = 2;
  given.weight_cache_file_path = cache.c_str();
  TfLiteDelegate* xnnpack = TfLiteXNNPackDelegateCreate(&given);
  cache.back() = '!';
  EXPECT_THAT(TfLiteXNNPackDelegateGetOptions(xnnpack)->weight_cache_file_path,
              ::testing::EndsWith("/weights"));
  TfLiteInterpreterOptionsAddCustomOp(options, "Threads", &kThreadsOp, 1, 1);
  ASSERT_TRUE(Create(OneOp("Threads", 1)));
  ASSERT_THAT(Run({0}), ElementsAre(-1));
  ASSERT_EQ(TfLiteInterpreterModifyGraphWithDelegate(interpreter, xnnpack), kTfLiteOk);
  EXPECT_THAT(Run({0}), ElementsAre(2));
  TfLiteXNNPackDelegateDelete(xnnpack);
}

TEST_F(CApi, PassesTheGpuItsOptions) {
  static Settings seen;
  PluginRegistry::Global().Register("GpuPlugin", [](const tflite::TFLiteSettings& settings) {
    seen = Settings::CopyOf(settings);
    return nullptr;
  });
  const auto settings_for = [this](const TfLiteGpuDelegateOptionsV2& given) {
    TfLiteDelegate* gpu = TfLiteGpuDelegateV2Create(&given);
    EXPECT_TRUE(Create(OneOp("ADD")));
    EXPECT_EQ(TfLiteInterpreterModifyGraphWithDelegate(interpreter, gpu), kTfLiteOk);
    TfLiteGpuDelegateV2Delete(gpu);
    return seen.tflite_settings().gpu_settings();
  };
  TfLiteGpuDelegateOptionsV2 given = TfLiteGpuDelegateOptionsV2Default();
  given.inference_priority1 = TFLITE_GPU_INFERENCE_PRIORITY_MIN_LATENCY;
  given.serialization_dir = "cache";
  const tflite::GPUSettings* gpu = settings_for(given);
  EXPECT_EQ(gpu->inference_priority1(), tflite::GPUInferencePriority_GPU_PRIORITY_MIN_LATENCY);
  EXPECT_TRUE(gpu->enable_quantized_inference());
  EXPECT_EQ(gpu->cache_directory(), nullptr);
  EXPECT_EQ(seen.tflite_settings().max_delegated_partitions(), 1);

  given.is_precision_loss_allowed = 0;
  given.experimental_flags = TFLITE_GPU_EXPERIMENTAL_FLAGS_ENABLE_SERIALIZATION;
  gpu = settings_for(given);
  EXPECT_EQ(gpu->inference_priority1(), tflite::GPUInferencePriority_GPU_PRIORITY_AUTO);
  EXPECT_FALSE(gpu->is_precision_loss_allowed() || gpu->enable_quantized_inference());
  EXPECT_EQ(gpu->cache_directory()->str(), "cache");
}

TEST_F(CApi, ReadsOnlyTheThreadsOfAnOlderXnnpackStruct) {
  // What lies after the 24 bytes that the binding allocates.
  TfLiteXNNPackDelegateOptions memory;
  std::memset(&memory, 0xAB, sizeof memory);
  std::memset(&memory, 0, 24);
  memory.num_threads = 3;
  TfLiteDelegate* xnnpack = TfLiteXNNPackDelegateCreate(&memory);
  EXPECT_EQ(TfLiteXNNPackDelegateGetOptions(xnnpack)->num_threads, 3);
  EXPECT_EQ(TfLiteXNNPackDelegateGetFlags(xnnpack), TfLiteXNNPackDelegateOptionsDefault().flags);
  TfLiteXNNPackDelegateDelete(xnnpack);
}

TEST_F(CApi, RefusesExternalOptionsThatWouldBeMisread) {
  for (const auto& [key, value] : {std::pair("a:b", "c"), {"a", "b;c:d"}, {" ", "b"}}) {
    TfLiteExternalDelegateOptions vendor = TfLiteExternalDelegateOptionsDefault("vendor.so");
    ASSERT_EQ(vendor.insert(&vendor, key, value), kTfLiteOk);
    EXPECT_EQ(TfLiteExternalDelegateCreate(&vendor), nullptr) << key;
  }
  TfLiteExternalDelegateOptions full = TfLiteExternalDelegateOptionsDefault("vendor.so");
  full.count = kExternalDelegateMaxOptions;
  EXPECT_EQ(TfLiteExternalDelegateOptionsInsert(&full, "a", "b"), kTfLiteError);
  EXPECT_EQ(TfLiteExternalDelegateCreate(&full), nullptr);
  EXPECT_EQ(TfLiteExternalDelegateCreate(nullptr), nullptr);
}

TEST_F(CApi, AppliesTheAppsOwnDelegateOnce) {
  TfLiteInterpreterOptionsAddDelegate(options, toy.get());
  ASSERT_TRUE(Create(OneOp("ADD")));
  EXPECT_THAT(Run({1, 2}), ElementsAre(2, 4));
  EXPECT_EQ(toy.times_applied, 1);
  EXPECT_EQ(toy.kernel_invokes, 1);
  EXPECT_EQ(Candidate(), "app");

  toy.fault = ToyDelegate::Fault::kInvoke;
  EXPECT_THAT(Run({3, 4}), ElementsAre(6, 8));
  EXPECT_EQ(Candidate(), "xnnpack");
  EXPECT_EQ(toy.live_kernels, 0);
}

// It takes every node, and answers 9.
TfLiteDelegate NinesDelegate() {
  TfLiteDelegate delegate = TfLiteDelegateCreate();
  delegate.flags = kDynamic;
  delegate.Prepare = [](TfLiteContext* context, TfLiteDelegate* self) {
    TfLiteIntArray* plan = nullptr;
    context->GetExecutionPlan(context, &plan);
    const TfLiteRegistration kernel = {nullptr, nullptr, PrepareLikeInput, Fill<9>};
    return context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, plan, self);
  };
  return delegate;
}

TEST_F(CApi, WithholdsTheWrongAnswersOfTheAppsOwnDelegate) {
  static TfLiteDelegate nines = NinesDelegate();
  TfLiteInterpreterOptionsAddDelegate(options, &nines);
  ASSERT_TRUE(Create(OneOp("ADD")));
  EXPECT_EQ(Candidate(), "app");
  EXPECT_THAT(Run({1, 2}), ElementsAre(2, 4));
  EXPECT_EQ(Candidate(), "xnnpack");
}

TEST_F(CApi, TheAppsOwnDelegateMayTakeAnOpThatHasNoKernel) {
  static TfLiteDelegate nines = NinesDelegate();
  TfLiteInterpreterOptionsAddDelegate(options, &nines);
  ASSERT_TRUE(Create(OneOp("compiled-for-an-npu", 1)));
  EXPECT_THAT(Run({1, 2}), ElementsAre(9, 9)) << errors;
}

// Settings.

constexpr char kLiarFirst[] = R"({"policy_version": 1, "candidates": [
  {"name": "liar", "plugin": "FaultPlugin", "options": [{"key": "fault", "value": "lie"}]},
  {"name": "phone", "tflite_settings": {"delegate": "XNNPACK"}},
  {"name": "tablet", "tflite_settings": {"delegate": "XNNPACK"}}],
  "rules": [{"when": [{"variable": "app.form", "equals": "tablet"}], "deny": ["phone"]}]})";

TEST_F(CApi, TheEnvironmentGivesAPolicy) {
  const std::string path = ::testing::TempDir() + "/policy.json";
  ASSERT_TRUE(WriteFileAtomically(path, kLiarFirst).ok());
  ChangeEnvironment("GEARBOX_SETTINGS", path);
  ASSERT_TRUE(Create(OneOp("ADD")));
  EXPECT_THAT(Run({1, 2}), ElementsAre(2, 4));
  EXPECT_EQ(Candidate(), "phone");
  EXPECT_THAT(Record(), HasSubstr(R"("outcome":"wrong")"));

  ChangeEnvironment("GEARBOX_SETTINGS", path + ".missing");
  EXPECT_FALSE(Create(OneOp("ADD")));
  EXPECT_THAT(errors, HasSubstr("GEARBOX_SETTINGS: "));
  EXPECT_THAT(errors, HasSubstr("policy.json.missing"));
}

TEST_F(CApi, ACallBeatsTheEnvironment) {
  ChangeEnvironment("GEARBOX_SETTINGS", "missing.json");
  ASSERT_EQ(SetSettings(kLiarFirst), kTfLiteOk);
  ASSERT_EQ(GearboxInterpreterOptionsSet(options, "app.form", "tablet"), kTfLiteOk);
  ASSERT_TRUE(Create(OneOp("ADD")));
  EXPECT_THAT(Run({1}), ElementsAre(2));
  EXPECT_EQ(Candidate(), "tablet");
}

TEST_F(CApi, TheAppsThreadsCountUnlessTheSettingsHaveSome) {
  TfLiteInterpreterOptionsSetNumThreads(options, 2);
  TfLiteInterpreterOptionsAddCustomOp(options, "Threads", &kThreadsOp, 1, 1);
  const auto threads = [this] { return Create(OneOp("Threads", 1)) ? Run({0}) : Floats(); };
  EXPECT_THAT(threads(), ElementsAre(2));
  ASSERT_EQ(SetSettings(R"({"delegate": "XNNPACK"})"), kTfLiteOk);
  EXPECT_THAT(threads(), ElementsAre(2));
  ASSERT_EQ(SetSettings(R"({"cpu_settings": {"num_threads": 3}})"), kTfLiteOk);
  EXPECT_THAT(threads(), ElementsAre(3));
}

TEST_F(CApi, FaultySettingsMakeNoInterpreter) {
  EXPECT_EQ(SetSettings(R"({"delegat": "GPU"})"), kTfLiteError);
  EXPECT_EQ(GearboxInterpreterOptionsSet(options, "signature", "other"), kTfLiteError);
  errors.clear();
  EXPECT_FALSE(Create(OneOp("ADD")));
  EXPECT_THAT(errors, HasSubstr(R"(did you mean "delegate")"));
}

}  // namespace
}  // namespace gearbox::testing
