// What the tests of the GPU delegate share: a model under it, and some small models.

#pragma once

#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/folder.h"
#include "base/shared_library.h"
#include "configuration/delegate_registry.h"
#include "configuration/settings_json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/delegates/test_driver.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {

inline constexpr char kOpenClLibrary[] = "tests/delegates/libtest_opencl.so";
inline constexpr char kVulkanLibrary[] = "tests/delegates/libtest_vulkan.so";
inline constexpr char kSustained[] =
    "inference_preference: GPU_INFERENCE_PREFERENCE_SUSTAINED_SPEED";

struct Recorder : DelegateObserver {
  void OnNodeRefused(const TfLiteContext*, int node, std::string_view reason) override {
    refusals[node] = reason;
  }
  void OnOpTimed(const TfLiteContext*, std::string_view name, std::chrono::nanoseconds) override {
    timed.emplace_back(name);
  }
  void OnCacheUsed(std::string_view cache, bool hit) override { hits[std::string(cache)] = hit; }

  std::map<int, std::string> refusals;
  std::vector<std::string> timed;
  std::map<std::string, bool> hits;
};

inline std::string Gpu(const std::string& fields) { return "{gpu_settings: {" + fields + "}}"; }

// A model on the GPU, as far as that got.
class OnGpu {
 public:
  explicit OnGpu(const std::string& model, const std::string& json = "{}",
                 PluginContext context = {})
      : loaded_(model) {
    context.observer = recorder_;
    plugin_ = *PluginRegistry::Global().Create("GpuPlugin",
                                               ParseJsonSettings(json)->tflite_settings(), context);
    delegate_ = plugin_->Create();
    ready_ = delegate_ != nullptr &&
             loaded_->ModifyGraphWithDelegate(delegate_.get()) == kTfLiteOk &&
             loaded_->AllocateTensors() == kTfLiteOk;
  }

  tflite::Interpreter* operator->() const { return loaded_.interpreter.get(); }
  tflite::Interpreter& operator*() const { return *loaded_.interpreter; }
  TfLiteDelegate* delegate() const { return delegate_.get(); }
  const Recorder& heard() const { return *recorder_; }
  absl::Status create_status() const { return plugin_->CreateStatus(); }
  int error_code() const { return plugin_->GetDelegateErrno(delegate_.get()); }
  std::string TakeErrors() {
    return std::string(create_status().message()) + loaded_.errors.Take();
  }
  std::vector<float> Run(int seed = 0) const {
    return ready_ ? loaded_.Run(seed) : std::vector<float>();
  }

  void ExpectRight(float tolerance = 1e-4) {
    const Loaded reference(loaded_.bytes);
    for (const int input : reference->inputs()) {
      const TfLiteIntArray* dims = loaded_->tensor(input)->dims;
      reference->ResizeInputTensor(input, {dims->data, dims->data + dims->size});
    }
    ASSERT_EQ(reference->AllocateTensors(), kTfLiteOk);
    EXPECT_THAT(Run(1), ::testing::Pointwise(::testing::FloatNear(tolerance), reference.Run(1)))
        << TakeErrors();
  }

 private:
  std::shared_ptr<Recorder> recorder_ = std::make_shared<Recorder>();
  std::unique_ptr<PluginRegistry::Plugin> plugin_;
  tflite::TfLiteDelegatePtr delegate_ = NullDelegate();
  Loaded loaded_;
  bool ready_ = false;
};

inline int Pointwise8(ModelWriter& writer, int input) {
  std::vector<float> weights(64);
  for (int index = 0; index < 64; ++index) weights[index] = static_cast<float>(index % 7 - 3) / 9;
  return writer.Op("CONV_2D",
                   {input, writer.Constant({8, 1, 1, 8}, weights),
                    writer.Constant({8}, std::vector<float>(8, 0.5))},
                   Options("Conv2D", "stride_w: 1, stride_h: 1"));
}

inline std::string Convolutions(int count = 1) {
  ModelWriter writer;
  const int input = writer.Tensor({1, 4, 4, 8});
  int last = input;
  for (int layer = 0; layer < count; ++layer) last = Pointwise8(writer, last);
  return writer.EndSubgraph({input}, {last}).Finish();
}

// Two inputs, two outputs and two kernels.
inline std::string Branching() {
  ModelWriter writer;
  const int a = writer.Tensor({1, 4, 4, 8});
  const int b = writer.Tensor({1, 4, 4, 8});
  const int first = Pointwise8(writer, a);
  const int sum = writer.Op("ADD", {Pointwise8(writer, first), b}, Options("Add", ""));
  return writer.EndSubgraph({a, b}, {first, writer.Op("ABS", {sum})}).Finish();
}

inline DriverState& StateOf(const char* library) {
  std::string error;
  return *SharedLibrary::Open(library, error)->Find<DriverState*()>("TestDriverState")();
}

// Makes PoCL the default, behind libtest_opencl.so.
inline void UsePocl() {
  setenv("GEARBOX_GPU_API", "opencl", 1);
  setenv("GEARBOX_OPENCL_LIBRARY", kOpenClLibrary, 1);
  setenv("GEARBOX_OPENCL_DEVICE", "any", 1);
  setenv("POCL_CACHE_DIR", (::testing::TempDir() + "pocl").c_str(), 0);
  StateOf(kOpenClLibrary).controls = {};
}

// Where scripts/setup/gpu.sh puts it.
inline std::string LavapipeFolder() {
  const char* cache = std::getenv("GEARBOX_CACHE");
  return std::string(cache != nullptr ? cache : "") + "/lavapipe-26.2";
}

// Makes lavapipe the default, under the validation layers and behind libtest_vulkan.so. False if
// the set-up has not installed them.
inline bool UseLavapipe() {
  const std::string prefix = LavapipeFolder();
  if (ListFolder(prefix).empty()) return false;
  setenv("GEARBOX_GPU_API", "vulkan", 1);
  setenv("GEARBOX_VULKAN_LIBRARY", kVulkanLibrary, 1);
  setenv("GEARBOX_VULKAN_DEVICE", "any", 1);
  setenv("TEST_VULKAN_LOADER", (prefix + "/lib/libvulkan.so.1").c_str(), 1);
  setenv("VK_DRIVER_FILES", (prefix + "/share/vulkan/icd.d").c_str(), 1);
  setenv("VK_LAYER_PATH", (prefix + "/share/vulkan/explicit_layer.d").c_str(), 1);
  setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation", 1);
  setenv("VK_KHRONOS_VALIDATION_VALIDATE_SYNC", "true", 1);
  setenv("VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC", "true", 1);
  setenv("VK_LOADER_DISABLE_DYNAMIC_LIBRARY_UNLOADING", "1", 1);
  setenv("XDG_CACHE_HOME", ::testing::TempDir().c_str(), 1);
  StateOf(kVulkanLibrary).controls = {};
  return true;
}

}  // namespace gearbox::testing
