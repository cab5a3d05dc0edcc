// What is particular to the GPU delegate on Vulkan. It runs on lavapipe under the validation
// layers, through a library that counts calls and objects and fails when told to.

#include <unistd.h>

#include <set>
#include <thread>

#include "base/file.h"
#include "tests/delegates/on_gpu.h"

namespace gearbox::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;

constexpr int kOutOfHostMemory = -1;

PluginContext WithApi(const std::string& api) { return {{{"api", api}}}; }

class VulkanTest : public ::testing::Test {
 protected:
  void SetUp() override {
    UsePocl();
    if (!UseLavapipe()) GTEST_SKIP() << "lavapipe is not installed";
  }
  void TearDown() override {
    EXPECT_EQ(state_.live_objects, 0);
    EXPECT_EQ(std::exchange(state_.findings, ""), "");
  }

  int TakeCalls(const std::string& function) {
    return std::exchange(vulkan_.calls_by_function[function], 0);
  }

  DriverState& state_ = StateOf(kVulkanLibrary);
  DriverControls& vulkan_ = state_.controls;
  DriverControls& opencl_ = StateOf(kOpenClLibrary).controls;
  const std::string cached_ =
      Gpu("cache_directory: '" + ::testing::TempDir() +
          ::testing::UnitTest::GetInstance()->current_test_info()->name() + "'");
};

TEST_F(VulkanTest, MissingBarriersWouldBeNoticed) {
  vulkan_.poses_as_desktop = true;
  vulkan_.drops_barriers = true;
  OnGpu(Convolutions(2)).Run();
  EXPECT_THAT(std::exchange(state_.findings, ""),
              AllOf(HasSubstr("READ_AFTER_WRITE"), HasSubstr("between two dispatches")));
}

TEST_F(VulkanTest, SaysWhyItIsUnavailable) {
  const auto reason = [] {
    const absl::Status status = OnGpu(Convolutions()).create_status();
    EXPECT_TRUE(absl::IsUnavailable(status)) << status;
    return std::string(status.message());
  };
  setenv("GEARBOX_VULKAN_DEVICE", "", 1);
  EXPECT_THAT(reason(), AllOf(HasSubstr("is not a GPU"), HasSubstr("GEARBOX_VULKAN_DEVICE=any")));
  setenv("GEARBOX_VULKAN_DEVICE", "no such device", 1);
  EXPECT_THAT(reason(), HasSubstr("no Vulkan device matches"));
  setenv("VK_DRIVER_FILES", "missing.json", 1);
  EXPECT_THAT(reason(), HasSubstr("no driver is installed"));
  setenv("GEARBOX_VULKAN_LIBRARY", "libm.so.6", 1);
  EXPECT_THAT(reason(), HasSubstr("it lacks vkGetInstanceProcAddr"));
  setenv("GEARBOX_GPU_API", "", 1);
  setenv("GEARBOX_OPENCL_DEVICE", "", 1);
  EXPECT_THAT(reason(), AllOf(HasSubstr("OpenCL has no GPU"), HasSubstr("libm.so.6")));
}

TEST_F(VulkanTest, TakesTheFirstApiWithAGpuUnlessOneIsNamed) {
  const auto used = [this](const std::string& json = "{}", const PluginContext& context = {}) {
    OnGpu(Convolutions(), json, context).ExpectRight();
    return TakeCalls("vkQueueSubmit") > 0 ? "vulkan" : "opencl";
  };
  EXPECT_STREQ(used(), "vulkan");
  EXPECT_STREQ(used("{}", WithApi("opencl")), "opencl");
  EXPECT_STREQ(used(Gpu("force_backend: OPENCL")), "opencl");
  setenv("GEARBOX_GPU_API", "", 1);
  EXPECT_STREQ(used(), "opencl");
  vulkan_.poses_as_phone = true;
  EXPECT_STREQ(used(), "vulkan");
  opencl_.poses_as_phone = true;
  EXPECT_STREQ(used(), "opencl");
  EXPECT_STREQ(used("{}", WithApi("vulkan")), "vulkan");
  opencl_.failing_call = opencl_.calls + 1;
  EXPECT_STREQ(used(), "vulkan");

  EXPECT_THAT(OnGpu(Convolutions(), "{}", WithApi("metal")).create_status().message(),
              HasSubstr("the option api is 'metal'"));
  EXPECT_TRUE(absl::IsInvalidArgument(
      OnGpu(Convolutions(), Gpu("force_backend: OPENCL"), WithApi("vulkan")).create_status()));
}

TEST_F(VulkanTest, StampsTheDriverWithoutLoadingItAndProbesItsFacts) {
  const Driver driver = PluginRegistry::Global().Drivers().at("Vulkan");
  const Driver plugin = PluginRegistry::Global().Drivers().at("GpuPlugin");
  const auto stamps = [&] {
    const Settings settings;
    return std::pair(driver.stamp(settings.tflite_settings(), {}),
                     plugin.stamp(settings.tflite_settings(), {}));
  };
  vulkan_.driver_version = "12.3";
  const DeviceFacts facts = *driver.probe();
  EXPECT_EQ(facts.at("gearbox.vulkan.driver_version"), "12.3");
  EXPECT_EQ(facts.at("gearbox.vulkan.vendor"), "Mesa");
  EXPECT_EQ(facts.at("gearbox.vulkan.device_type"), "cpu");

  vulkan_ = {};
  const std::string manifest = ::testing::TempDir() + "driver.json";
  const std::string library = ::testing::TempDir() + "driver.so";
  ASSERT_TRUE(WriteFileAtomically(manifest, R"({"ICD": {"library_path": "./driver.so"}})").ok());
  ASSERT_TRUE(WriteFileAtomically(library, "old").ok());
  setenv("VK_DRIVER_FILES", manifest.c_str(), 1);
  const auto before = stamps();
  EXPECT_EQ(stamps(), before);
  ASSERT_TRUE(WriteFileAtomically(library, "newer").ok());
  EXPECT_NE(stamps().first, before.first);
  EXPECT_NE(stamps().second, before.second);
  EXPECT_EQ(vulkan_.calls, 0);
}

TEST_F(VulkanTest, EveryFailingCallGivesACleanErrorAndLeaksNothing) {
  // A phone reads an image. A card copies, and a profile brings in the remaining calls.
  for (const bool is_card : {false, true}) {
    const std::string model = is_card ? Convolutions() : Convolutions(2);
    const PluginContext context = {{}, {}, /*profile_ops=*/is_card};
    vulkan_ = {};
    (is_card ? vulkan_.poses_as_desktop : vulkan_.poses_as_phone) = true;
    ASSERT_THAT(OnGpu(model, "{}", context).Run(), Not(IsEmpty()));
    for (int64_t calls = vulkan_.calls, failing = 1; failing <= calls; ++failing) {
      vulkan_.calls = 0;
      vulkan_.failing_call = failing;
      {
        OnGpu subject(model, "{}", context);
        EXPECT_THAT(subject.Run(), IsEmpty()) << vulkan_.failed_function;
        EXPECT_THAT(subject.TakeErrors(),
                    HasSubstr(vulkan_.failed_function + " failed with VK_ERROR_OUT_OF_HOST"));
        EXPECT_EQ(subject.error_code(), kOutOfHostMemory) << vulkan_.failed_function;
      }
      ASSERT_EQ(state_.live_objects, 0) << "call " << failing << ", " << vulkan_.failed_function;
      ASSERT_EQ(state_.findings, "") << "call " << failing << ", " << vulkan_.failed_function;
    }
  }
}

TEST_F(VulkanTest, RunsAgainAfterAFailedRunOrResize) {
  vulkan_.poses_as_desktop = true;
  OnGpu model(Convolutions());
  for (int batch = 2;; ++batch) {
    vulkan_.failing_call = vulkan_.calls + batch - 1;
    model->ResizeInputTensor(0, {batch, 4, 4, 8});
    const bool works = model->AllocateTensors() == kTfLiteOk && model->Invoke() == kTfLiteOk;
    if (works) break;
    ASSERT_EQ(model->AllocateTensors(), kTfLiteOk) << vulkan_.failed_function;
    model.ExpectRight();
  }
}

TEST_F(VulkanTest, ARunIsOneSubmissionOfWhatWasRecorded) {
  OnGpu model(Branching());
  model.ExpectRight();
  vulkan_.calls_by_function.clear();
  for (int run = 0; run < 100; ++run) ASSERT_EQ(model->Invoke(), kTfLiteOk);
  EXPECT_THAT(vulkan_.calls_by_function,
              ElementsAre(Pair("vkQueueSubmit", 100), Pair("vkResetFences", 100),
                          Pair("vkWaitForFences", 100)));
}

TEST_F(VulkanTest, ManyLayersShareAFewAllocationsAndOnePipeline) {
  OnGpu(Convolutions(200)).Run();
  EXPECT_LE(TakeCalls("vkAllocateMemory"), 4);
  EXPECT_EQ(TakeCalls("vkCreateComputePipelines"), 1);
}

// No size is a multiple of any tile's.
std::string Product(int rows) {
  constexpr int kDepth = 77;
  constexpr int kUnits = 134;
  std::vector<float> weights(size_t{kDepth} * kUnits);
  for (size_t index = 0; index < weights.size(); ++index) {
    weights[index] = static_cast<float>(index * 37 % 101) / 400 - 0.125F;
  }
  ModelWriter writer;
  const int input = writer.Tensor({rows, kDepth});
  const int output =
      writer.Op("FULLY_CONNECTED", {input, writer.Constant({kUnits, kDepth}, weights), -1},
                Options("FullyConnected", ""));
  return writer.EndSubgraph({input}, {output}).Finish();
}

bool HasMatrices() {
  // That depends on the build's compiler too.
  const DeviceFacts facts = *PluginRegistry::Global().Drivers().at("Vulkan").probe();
  return facts.at("gearbox.vulkan.cooperative_matrices") == "true";
}

TEST_F(VulkanTest, ACardMultipliesHalvesAsCooperativeMatrices) {
  vulkan_.poses_as_desktop = true;
  if (!HasMatrices()) GTEST_SKIP() << "the build's glslang has no cooperative matrices";
  OnGpu model(Product(37), Gpu("is_precision_loss_allowed: true"), {{}, {}, /*profile_ops=*/true});
  model.ExpectRight(0.01);
  EXPECT_THAT(model.heard().timed, ::testing::Contains(HasSubstr("multiply_matrices")));
}

TEST_F(VulkanTest, EveryFormOfTheProductThatTuningCanChooseIsRight) {
  if (std::getenv("TEST_ALL_GPU") == nullptr)
    GTEST_SKIP() << "it is slow, and left to ./dev test-gpu";
  vulkan_.poses_as_desktop = true;
  const OnGpu keeps_the_pipelines(Convolutions());
  const std::string settings = Gpu(std::string("is_precision_loss_allowed: true, ") + kSustained);
  std::set<std::string> kernels;
  for (int winner = 1, timed = 1; winner <= timed; ++winner) {
    vulkan_.fastest_recording = winner;
    OnGpu model(Product(131), settings, {{}, {}, /*profile_ops=*/true});
    timed = TakeCalls("vkCreateQueryPool");
    model.ExpectRight(0.01);
    for (const std::string& label : model.heard().timed)
      kernels.insert(label.substr(0, label.find('[')));
  }
  std::set<std::string> expected = {"multiply", "multiply_shared", "multiply_shuffled",
                                    "multiply_staged", "regroup"};
  if (HasMatrices()) expected.insert("multiply_matrices");
  EXPECT_EQ(kernels, expected);
}

TEST_F(VulkanTest, NeedsNoExtension) {
  vulkan_.poses_as_bare = true;
  OnGpu model(Branching(), Gpu("is_precision_loss_allowed: true"), {{}, {}, /*profile_ops=*/true});
  model.ExpectRight(0.02);
  EXPECT_EQ(model.heard().timed.size(), 4);
  EXPECT_EQ(TakeCalls("vkCreateQueryPool"), 0);
}

TEST_F(VulkanTest, ASecondLaunchSeedsItsPipelinesUnlessTheDriverChanged) {
  const auto hits = [this] {
    OnGpu model(Convolutions(), cached_);
    model.ExpectRight();
    return model.heard().hits.at("programs");
  };
  EXPECT_FALSE(hits());
  EXPECT_EQ(vulkan_.seeded_pipeline_caches, 0);
  EXPECT_TRUE(hits());
  EXPECT_EQ(vulkan_.seeded_pipeline_caches, 1);
  vulkan_.driver_version = "next";
  EXPECT_FALSE(hits());
  EXPECT_EQ(vulkan_.seeded_pipeline_caches, 1);
}

TEST_F(VulkanTest, ModelsShareOneDeviceAcrossThreads) {
  const OnGpu first(Branching());
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([bytes = Branching()] {
      for (int round = 0; round < 10; ++round) {
        auto model = std::make_unique<OnGpu>(bytes);
        std::thread([&model] { model->ExpectRight(); }).join();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(TakeCalls("vkCreateDevice"), 1);
}

}  // namespace
}  // namespace gearbox::testing

// lavapipe needs a newer libstdc++ than the system's, which only a new process can load.
int main(int argc, char** argv) {
  const std::string library = gearbox::testing::LavapipeFolder() + "/lib/libstdc++.so.6";
  if (std::getenv("LD_PRELOAD") == nullptr && access(library.c_str(), R_OK) == 0) {
    setenv("LD_PRELOAD", library.c_str(), 1);
    execv("/proc/self/exe", argv);
  }
  ::testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
