// Inputs and outputs that stay on the GPU, through each API, as an app would use them.

#define CL_TARGET_OPENCL_VERSION 120
#define VK_NO_PROTOTYPES
#include <CL/cl.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "delegates/gpu/buffers.h"
#include "tests/delegates/on_gpu.h"

namespace gearbox::testing {
namespace {

using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using Floats = std::vector<float>;

constexpr size_t kValues = 128;  // Of each input and output.
constexpr size_t kBytes = kValues * sizeof(float);

// The app's own use of an API. It goes to the real library, past the one that counts.
class App {
 public:
  virtual ~App() = default;

  virtual GpuBuffer NewBuffer() = 0;
  virtual void Write(const GpuBuffer& buffer, const Floats& values) = 0;
  virtual Floats Read(const GpuBuffer& buffer) = 0;
  // Fences for a run on an input that other work on the device will fill.
  virtual GpuFences Produce(const GpuBuffer& buffer, const Floats& values) = 0;
  virtual void AwaitRun() = 0;
};

#define CL(name) library_->Find<decltype(cl##name)>("cl" #name)

class OpenClApp : public App {
 public:
  explicit OpenClApp(const GpuContext& gpu)
      : context_(gpu.device.As<cl_context>()),
        queue_(
            CL(CreateCommandQueue)(context_, gpu.physical_device.As<cl_device_id>(), 0, nullptr)) {}
  ~OpenClApp() override {
    for (cl_mem buffer : buffers_) CL(ReleaseMemObject)(buffer);
    CL(ReleaseCommandQueue)(queue_);
  }

  GpuBuffer NewBuffer() override {
    buffers_.push_back(CL(CreateBuffer)(context_, CL_MEM_READ_WRITE, kBytes, nullptr, nullptr));
    return {GpuBuffer::kOpenCl, buffers_.back(), kBytes};
  }
  void Write(const GpuBuffer& buffer, const Floats& values) override {
    CL(EnqueueWriteBuffer)(queue_, buffer.object.As<cl_mem>(), CL_TRUE, 0, kBytes, values.data(), 0,
                           nullptr, nullptr);
  }
  Floats Read(const GpuBuffer& buffer) override {
    Floats values(kValues);
    CL(EnqueueReadBuffer)(queue_, buffer.object.As<cl_mem>(), CL_TRUE, 0, kBytes, values.data(), 0,
                          nullptr, nullptr);
    return values;
  }
  // It writes only after the run has been started, which must therefore wait.
  GpuFences Produce(const GpuBuffer& buffer, const Floats& values) override {
    write_ = [=] { Write(buffer, values); };
    gate_ = CL(CreateUserEvent)(context_, nullptr);
    return {gate_, {}, {}, &done_};
  }
  void AwaitRun() override {
    write_();
    CL(SetUserEventStatus)(gate_, CL_COMPLETE);
    auto* const done = done_.As<cl_event>();
    CL(WaitForEvents)(1, &done);
    for (cl_event event : {gate_, done}) CL(ReleaseEvent)(event);
  }

 private:
  std::string error_;
  const std::unique_ptr<SharedLibrary> library_ = SharedLibrary::Open("libOpenCL.so.1", error_);
  cl_context context_;
  cl_command_queue queue_;
  std::vector<cl_mem> buffers_;
  std::function<void()> write_;
  cl_event gate_ = nullptr;
  GpuObject done_;
};

#define VK(name) reinterpret_cast<PFN_vk##name>(find_(gpu_.instance.As<VkInstance>(), "vk" #name))

class VulkanApp : public App {
 public:
  explicit VulkanApp(const GpuContext& gpu) : gpu_(gpu), device_(gpu.device.As<VkDevice>()) {}
  ~VulkanApp() override {
    for (const auto& [buffer, memory] : memories_) {
      VK(DestroyBuffer)(device_, buffer, nullptr);
      VK(FreeMemory)(device_, memory, nullptr);
    }
  }

  GpuBuffer NewBuffer() override {
    const VkBufferCreateInfo info = {
        VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, kBytes,
        VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    const VkMemoryAllocateInfo size = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, kBytes};
    VkBuffer buffer = VK_NULL_HANDLE;
    VK(CreateBuffer)(device_, &info, nullptr, &buffer);
    VK(AllocateMemory)(device_, &size, nullptr, &memories_[buffer]);
    VK(BindBufferMemory)(device_, buffer, memories_[buffer], 0);
    VK(MapMemory)(device_, memories_[buffer], 0, kBytes, 0, &mapped_[buffer]);
    return {GpuBuffer::kVulkan, buffer, kBytes};
  }
  void Write(const GpuBuffer& buffer, const Floats& values) override {
    std::copy(values.begin(), values.end(), Mapped(buffer));
  }
  Floats Read(const GpuBuffer& buffer) override {
    return {Mapped(buffer), Mapped(buffer) + kValues};
  }

  GpuFences Produce(const GpuBuffer& buffer, const Floats& values) override {
    const VkSemaphoreCreateInfo semaphore = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0,
                                          gpu_.queue_family};
    VK(CreateSemaphore)(device_, &semaphore, nullptr, &ready_);
    VK(CreateSemaphore)(device_, &semaphore, nullptr, &finished_);
    VK(CreateFence)(device_, &fence, nullptr, &done_);
    VK(CreateCommandPool)(device_, &pool, nullptr, &pool_);
    const VkCommandBufferAllocateInfo one = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                             nullptr, pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBuffer commands = VK_NULL_HANDLE;
    VK(AllocateCommandBuffers)(device_, &one, &commands);
    VK(BeginCommandBuffer)(commands, &begin);
    VK(CmdUpdateBuffer)(commands, buffer.object.As<VkBuffer>(), 0, kBytes, values.data());
    VK(EndCommandBuffer)(commands);
    const VkSubmitInfo batch = {
        VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &commands, 1, &ready_};
    const std::lock_guard lock(*gpu_.queue_mutex);
    VK(QueueSubmit)(gpu_.queue.As<VkQueue>(), 1, &batch, VK_NULL_HANDLE);
    return {ready_, finished_, done_};
  }
  void AwaitRun() override {
    VK(WaitForFences)(device_, 1, &done_, VK_TRUE, UINT64_MAX);
    VK(DestroyCommandPool)(device_, pool_, nullptr);
    for (VkSemaphore semaphore : {ready_, finished_})
      VK(DestroySemaphore)(device_, semaphore, nullptr);
    VK(DestroyFence)(device_, done_, nullptr);
  }

 private:
  float* Mapped(const GpuBuffer& buffer) {
    return static_cast<float*>(mapped_[buffer.object.As<VkBuffer>()]);
  }

  std::string error_;
  PFN_vkGetInstanceProcAddr find_ =
      SharedLibrary::Open(std::getenv("TEST_VULKAN_LOADER"), error_)
          ->Find<std::remove_pointer_t<PFN_vkGetInstanceProcAddr>>("vkGetInstanceProcAddr");
  const GpuContext gpu_;
  VkDevice device_;
  std::map<VkBuffer, VkDeviceMemory> memories_;
  std::map<VkBuffer, void*> mapped_;
  VkSemaphore ready_ = VK_NULL_HANDLE;
  VkSemaphore finished_ = VK_NULL_HANDLE;
  VkFence done_ = VK_NULL_HANDLE;
  VkCommandPool pool_ = VK_NULL_HANDLE;
};

Floats Ramp(float first) {
  Floats values(kValues);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// The CPU's outputs, when every input is `input`.
std::vector<Floats> OnCpu(const std::string& model, const Floats& input) {
  const Loaded cpu(model);
  EXPECT_EQ(cpu->AllocateTensors(), kTfLiteOk);
  for (const int index : cpu->inputs())
    std::copy(input.begin(), input.end(), cpu->typed_tensor<float>(index));
  EXPECT_EQ(cpu->Invoke(), kTfLiteOk);
  std::vector<Floats> outputs;
  for (const int index : cpu->outputs()) {
    outputs.emplace_back(cpu->typed_tensor<float>(index),
                         cpu->typed_tensor<float>(index) + kValues);
  }
  return outputs;
}

auto IsNear(const Floats& values) { return Pointwise(FloatNear(0.01), values); }

class GpuBuffersTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    UsePocl();
    if (GetParam() == "opencl") return;
    if (!UseLavapipe()) GTEST_SKIP() << "lavapipe is not installed";
    driver().controls.poses_as_desktop = GetParam() == "card";
    driver().controls.poses_as_phone = GetParam() == "phone";
  }
  void TearDown() override {
    app_.reset();
    model_.reset();
    EXPECT_EQ(driver().live_objects, 0);
    EXPECT_EQ(std::exchange(driver().findings, ""), "");
  }

  static DriverState& driver() {
    return StateOf(GetParam() == "opencl" ? kOpenClLibrary : kVulkanLibrary);
  }
  tflite::Interpreter& interpreter() const { return **model_; }
  absl::Status Invoke(const GpuFences& fences = {}) const {
    return InvokeOnGpu(interpreter(), model_->delegate(), fences);
  }

  void Load(const std::string& bytes) {
    model_ = std::make_unique<OnGpu>(bytes);
    const GpuContext gpu = *GetGpuContext(model_->delegate());
    if (gpu.api == GpuApi::kOpenCl) {
      app_ = std::make_unique<OpenClApp>(gpu);
    } else {
      app_ = std::make_unique<VulkanApp>(gpu);
    }
  }

  GpuBuffer Bind(int tensor, const GpuBuffer& buffer) {
    handle_ = *ImportGpuBuffer(model_->delegate(), buffer);
    EXPECT_EQ(interpreter().SetBufferHandle(tensor, handle_, model_->delegate()), kTfLiteOk);
    return buffer;
  }
  GpuBuffer BindInput(int position = 0) {
    return Bind(interpreter().inputs()[position], app_->NewBuffer());
  }
  GpuBuffer BindOutput(int position = 0) {
    return Bind(interpreter().outputs()[position], app_->NewBuffer());
  }
  Floats HostOutput(int position) const {
    const float* values = interpreter().typed_output_tensor<float>(position);
    return {values, values + kValues};
  }

  std::unique_ptr<OnGpu> model_;
  std::unique_ptr<App> app_;
  TfLiteBufferHandle handle_ = kTfLiteNullBufferHandle;
};

INSTANTIATE_TEST_SUITE_P(Drivers, GpuBuffersTest, ::testing::Values("opencl", "phone", "card"),
                         [](const auto& info) { return info.param; });

TEST_P(GpuBuffersTest, SomeTensorsAreInBuffersAndOthersOnTheHost) {
  Load(Branching());
  const GpuBuffer input = BindInput(1);
  const GpuBuffer output = BindOutput(0);
  for (const float first : {-60.0F, 3.0F}) {
    const Floats ramp = Ramp(first);
    app_->Write(input, ramp);
    std::copy(ramp.begin(), ramp.end(), interpreter().typed_input_tensor<float>(0));
    ASSERT_EQ(Invoke(), absl::OkStatus()) << model_->TakeErrors();
    const std::vector<Floats> expected = OnCpu(Branching(), ramp);
    EXPECT_THAT(app_->Read(output), IsNear(expected[0]));
    EXPECT_THAT(HostOutput(0), IsNear(expected[0]));
    EXPECT_THAT(HostOutput(1), IsNear(expected[1]));
  }
}

TEST_P(GpuBuffersTest, ARunWithFencesReturnsAtOnceAndWaitsOnTheGpu) {
  Load(Convolutions(2));
  const GpuBuffer input = BindInput();
  const GpuBuffer output = BindOutput();
  interpreter().SetAllowBufferHandleOutput(true);
  for (const float first : {-60.0F, 3.0F}) {
    std::map<std::string, int>& calls = driver().controls.calls_by_function = {};
    ASSERT_EQ(Invoke(app_->Produce(input, Ramp(first))), absl::OkStatus()) << model_->TakeErrors();
    EXPECT_EQ(calls["clFinish"] + calls["clEnqueueReadBuffer"], 0);
    // Vulkan's second run makes sure that the first has ended.
    EXPECT_LE(calls["vkWaitForFences"], first < 0 ? 0 : 1);
    app_->AwaitRun();
    EXPECT_THAT(app_->Read(output), IsNear(OnCpu(Convolutions(2), Ramp(first))[0]));
  }
}

TEST_P(GpuBuffersTest, StateStaysOnTheGpuInOneBuffer) {
  Load(Convolutions());
  const GpuBuffer state = BindInput();
  interpreter().SetBufferHandle(interpreter().outputs()[0], handle_, model_->delegate());
  interpreter().SetAllowBufferHandleOutput(true);
  app_->Write(state, Ramp(0));
  for (int run = 0; run < 3; ++run) ASSERT_EQ(Invoke(), absl::OkStatus());
  ASSERT_EQ(interpreter().EnsureTensorDataIsReadable(interpreter().outputs()[0]), kTfLiteOk);
  EXPECT_THAT(HostOutput(0), IsNear(OnCpu(Convolutions(3), Ramp(0))[0]));
}

TEST_P(GpuBuffersTest, OpsOnTheCpuReadAndWriteTheBuffersToo) {
  ModelWriter writer;
  const int x = writer.Tensor({1, 4, 4, 8});
  const auto sum = [&writer](int values) {
    return writer.Op("CUMSUM", {values, writer.Constant<int32_t>({}, {1}, "type: INT32")},
                     Options("Cumsum", ""));
  };
  const std::string bytes = writer.EndSubgraph({x}, {sum(Pointwise8(writer, sum(x)))}).Finish();
  Load(bytes);
  const GpuBuffer input = BindInput();
  const GpuBuffer output = BindOutput();
  for (const float first : {-60.0F, 3.0F}) {
    app_->Write(input, Ramp(first));
    ASSERT_EQ(Invoke(), absl::OkStatus()) << model_->TakeErrors();
    EXPECT_THAT(app_->Read(output), IsNear(OnCpu(bytes, Ramp(first))[0]));
  }
}

TEST_P(GpuBuffersTest, SaysWhatIsWrong) {
  Load(Convolutions());
  const auto refusal = [this](const GpuBuffer& buffer) {
    return std::string(ImportGpuBuffer(model_->delegate(), buffer).status().message());
  };
  GpuBuffer buffer = app_->NewBuffer();
  const auto other = buffer.kind == GpuBuffer::kOpenCl ? GpuBuffer::kVulkan : GpuBuffer::kOpenCl;
  EXPECT_THAT(refusal({other, buffer.object, kBytes}), HasSubstr("the delegate uses"));
  EXPECT_THAT(refusal({buffer.kind, {}, kBytes}), HasSubstr("null"));
  EXPECT_THAT(refusal({buffer.kind, buffer.object, 1 << 20}), HasSubstr("bytes, not 1048576"));
  TfLiteDelegate foreign = {};
  EXPECT_THAT(GetGpuContext(&foreign).status().message(), HasSubstr("not one that GpuPlugin made"));

  buffer.bytes -= 4;
  Bind(interpreter().inputs()[0], buffer);
  EXPECT_FALSE(Invoke().ok());
  EXPECT_THAT(model_->TakeErrors(), HasSubstr("its GPU buffer has only 508"));
  BindInput();
  EXPECT_NE(interpreter().Invoke(), kTfLiteOk);
  EXPECT_THAT(model_->TakeErrors(), HasSubstr("run the model with InvokeOnGpu"));
  EXPECT_EQ(ReleaseGpuBuffer(model_->delegate(), handle_), absl::OkStatus());
  EXPECT_FALSE(Invoke().ok());
  EXPECT_THAT(model_->TakeErrors(), HasSubstr("no GPU buffer has the handle"));
}

TEST_P(GpuBuffersTest, AFailingCallFailsOnlyItsOwnRun) {
  Load(Convolutions());
  const GpuBuffer input = BindInput();
  BindOutput();
  app_->Write(input, Ramp(0));
  DriverControls& controls = driver().controls;
  for (int64_t failing = 1;; ++failing) {
    controls.failing_call = controls.calls + failing;
    const bool works = Invoke().ok();
    if (controls.calls < std::exchange(controls.failing_call, 0)) break;
    EXPECT_FALSE(works) << controls.failed_function;
    ASSERT_EQ(Invoke(), absl::OkStatus()) << controls.failed_function;
    EXPECT_THAT(HostOutput(0), IsNear(OnCpu(Convolutions(), Ramp(0))[0]));
  }
}

TEST_P(GpuBuffersTest, OnlyAPhoneTakesHardwareBuffers) {
  Load(Convolutions());
  static FakeHardwareBuffer input;
  static FakeHardwareBuffer output;
  if (GetParam() != "phone") {
    EXPECT_FALSE(
        ImportGpuBuffer(model_->delegate(), {GpuBuffer::kHardwareBuffer, &input, kBytes}).ok());
    return;
  }
  Bind(interpreter().inputs()[0], {GpuBuffer::kHardwareBuffer, &input, kBytes});
  Bind(interpreter().outputs()[0], {GpuBuffer::kHardwareBuffer, &output, kBytes});
  std::iota(input.values, input.values + kValues, 0.0F);
  ASSERT_EQ(Invoke(), absl::OkStatus());
  EXPECT_THAT(Floats(output.values, output.values + kValues),
              IsNear(OnCpu(Convolutions(), Ramp(0))[0]));
}

}  // namespace
}  // namespace gearbox::testing
