#include "delegates/gpu/plugin.h"

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/fork_safety.h"
#include "base/status_macros.h"
#include "configuration/delegate_registry.h"
#include "delegates/gpu/cl/context.h"
#include "delegates/gpu/execution/kernel.h"
#include "delegates/gpu/lowering/lowering.h"
#include "delegates/graph/back_end.h"
#include "schema/configuration_generated.h"

namespace gearbox {
namespace gpu {
namespace {

constexpr char kFactsPrefix[] = "gearbox.opencl.";

class Compiler : public graph::Compiler {
 public:
  Compiler(std::shared_ptr<Environment> environment, Queue queue)
      : environment_(std::move(environment)), queue_(std::move(queue)) {}

  absl::Status Check(const graph::Node& node) override { return LowerAlone(node).status(); }
  int64_t Work(const graph::Node& node) override { return LowerAlone(node).work(); }

  std::unique_ptr<graph::PartitionKernel> CreateKernel(graph::Partition partition) override {
    return std::make_unique<Kernel>(*environment_, queue_, std::move(partition));
  }

 private:
  Builder LowerAlone(const graph::Node& node) const {
    Builder builder(queue_.context->info(), environment_->options);
    LowerNode(node, builder);
    return builder;
  }

  std::shared_ptr<Environment> environment_;
  Queue queue_;
};

class BackEnd : public graph::BackEnd {
 public:
  BackEnd(std::shared_ptr<Environment> environment, std::shared_ptr<cl::Context> context)
      : environment_(std::move(environment)), context_(std::move(context)) {}

  absl::StatusOr<std::unique_ptr<graph::Compiler>> NewCompiler(TfLiteContext* /*host*/) override {
    GEARBOX_RETURN_IF_ERROR(cl::EnterDriver());
    const cl::Api& api = context_->api();
    const bool is_timed = environment_->options.tune || environment_->options.profile;
    auto queue =
        cl::Create("clCreateCommandQueue", api.CreateCommandQueue, api.ReleaseCommandQueue,
                   context_->get(), context_->device(), is_timed ? CL_QUEUE_PROFILING_ENABLE : 0);
    GEARBOX_RETURN_IF_ERROR(environment_->Note(queue.status()));
    return std::make_unique<Compiler>(environment_, Queue{context_, *std::move(queue)});
  }

 private:
  std::shared_ptr<Environment> environment_;
  std::shared_ptr<cl::Context> context_;
};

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
  return order[1] == kPrecision ? Precision::kHalfStorage : Precision::kHalfArithmetic;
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
                         "is unsupported: Gearbox runs on GPUs through OpenCL only");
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
    settings_status_ = ReadOptions(settings, environment_->options);
  }

  tflite::TfLiteDelegatePtr Create() override {
    auto context = settings_status_.ok() ? cl::Context::Shared() : settings_status_;
    const std::lock_guard lock(mutex_);
    create_status_ = environment_->Note(context.status());
    if (!context.ok()) return NullDelegate();
    return graph::MakeDelegate(std::make_unique<BackEnd>(environment_, *std::move(context)),
                               {"GPU", true, environment_->observer, max_partitions_});
  }

  absl::Status CreateStatus() const override {
    const std::lock_guard lock(mutex_);
    return create_status_;
  }

  // The last OpenCL error of this plugin or of any of its delegates.
  int GetDelegateErrno(TfLiteDelegate* /*delegate*/) override { return environment_->last_error; }

  bool LeavesInputsIntact() const override { return true; }

 private:
  const std::shared_ptr<Environment> environment_ = std::make_shared<Environment>();
  const int max_partitions_;
  absl::Status settings_status_;
  mutable ForkSafeMutex mutex_;
  absl::Status create_status_;
};

absl::StatusOr<DeviceFacts> Probe() {
  const absl::StatusOr<cl::Device> device = cl::FindDevice();
  cl::TakeLastError();
  GEARBOX_RETURN_IF_ERROR(device.status());
  const DeviceInfo& info = device->info;
  DeviceFacts facts;
  const auto add = [&facts](const char* name, const absl::AlphaNum& value) {
    facts[absl::StrCat(kFactsPrefix, name)] = absl::StrCat(value);
  };
  add("device_name", info.name);
  add("vendor", info.vendor);
  add("driver_version", info.driver_version);
  add("version", info.version);
  add("device_type", info.is_cpu ? "cpu" : info.is_gpu ? "gpu" : "other");
  add("fp16", info.has_half_arithmetic ? "true" : "false");
  add("compute_units", info.compute_units);
  add("max_work_group_size", info.max_group_size);
  add("memory_mb", info.global_memory_bytes >> 20);
  return facts;
}

}  // namespace
}  // namespace gpu

void RegisterGpuPlugin() {
  [[maybe_unused]] static const bool kRegistered = [] {
    const auto stamp = [](const tflite::TFLiteSettings&, const PluginContext&) {
      return gpu::cl::DriverStamp();
    };
    PluginRegistry::Global().RegisterDriver("GpuPlugin", {stamp, gpu::kFactsPrefix, gpu::Probe});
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
