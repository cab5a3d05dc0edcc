#include "delegates/gpu/vulkan/device.h"

#include <utility>

#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "delegates/gpu/kernels/matrix_spirv.h"
#include "delegates/gpu/kernels/spirv.h"
#include "delegates/gpu/vulkan/import.h"
#include "delegates/gpu/vulkan/pipeline.h"
#include "delegates/gpu/vulkan/queue.h"

namespace gearbox::gpu::vulkan {
namespace {

template <size_t kSize>
std::string_view AsText(const unsigned char (&bytes)[kSize]) {
  return {reinterpret_cast<const char*>(bytes), kSize};
}

struct Modules {
  Linker common;
  Linker matrices;
};

struct Found {
  Modules modules;
  std::unique_ptr<Context> context;
};

absl::StatusOr<Found> Find() {
  GEARBOX_ASSIGN_OR_RETURN(Linker common, Linker::Unpack(kSpirv));
  GEARBOX_ASSIGN_OR_RETURN(Linker matrices, Linker::Unpack(kMatrixSpirv));
  GEARBOX_ASSIGN_OR_RETURN(std::unique_ptr<Context> context, FindDevice());
  if (!matrices.Has(kMatrixKernel)) context->physical.info.matrix = {};
  return Found{{std::move(common), std::move(matrices)}, std::move(context)};
}

class VulkanDevice : public Device {
 public:
  VulkanDevice(std::unique_ptr<Context> context, Modules modules, std::string_view stamp)
      : Device("Vulkan", context->physical.info, context->is_stand_in,
               FingerprintOfAll({stamp, AsText(context->physical.properties.pipelineCacheUUID),
                                 AsText(kSpirv), AsText(kMatrixSpirv)})),
        context_(std::move(context)),
        modules_(std::move(modules)) {}
  ~VulkanDevice() override { DropPrograms(); }

  absl::StatusOr<std::unique_ptr<Queue>> NewQueue() override { return vulkan::NewQueue(*context_); }

  bool BuildsInParallel() const override { return true; }

  GpuContext Handles() const override {
    return {GpuApi::kVulkan,       context_->api->instance, context_->physical.handle,
            context_->device,      context_->queue,         context_->physical.queue_family,
            &context_->queue_mutex};
  }

  absl::StatusOr<std::unique_ptr<DeviceBuffer>> Import(const GpuBuffer& buffer) override {
    return vulkan::Import(*context_, buffer);
  }

 private:
  bool FixesGroups() const override { return true; }

  absl::StatusOr<std::unique_ptr<Program>> Build(const Step& step, const Variant& variant,
                                                 const Size3& group,
                                                 std::string_view binary) override {
    const Linker& linker = variant.entry == kMatrixKernel ? modules_.matrices : modules_.common;
    GEARBOX_ASSIGN_OR_RETURN(const Words code,
                             linker.Link(step, variant, context_->physical.keeps_special_values));
    auto pipeline = std::make_unique<Pipeline>(*context_);
    GEARBOX_RETURN_IF_ERROR(pipeline->Build(step, variant, group, code, binary));
    return pipeline;
  }

  const std::unique_ptr<Context> context_;
  const Modules modules_;
};

absl::StatusOr<DeviceInfo> Describe(DeviceFacts& facts) {
  GEARBOX_ASSIGN_OR_RETURN(const Found found, Find());
  const PhysicalDevice& device = found.context->physical;
  facts["driver_number"] = absl::StrCat(device.properties.driverVersion);
  facts["subgroup_size"] = absl::StrCat(device.info.subgroup_size);
  facts["cooperative_matrices"] = device.info.matrix[0] != 0 ? "true" : "false";
  return device.info;
}

absl::StatusOr<std::shared_ptr<Device>> Open(std::string_view stamp) {
  GEARBOX_ASSIGN_OR_RETURN(Found found, Find());
  auto& [modules, context] = found;
  absl::Status status = OpenDevice(*context);
  if (absl::IsResourceExhausted(status)) return status;
  if (!status.ok()) return Unavailable("'", context->physical.info.name, "': ", status.message());
  return std::make_shared<VulkanDevice>(std::move(context), std::move(modules), stamp);
}

}  // namespace

const DeviceApi kDeviceApi = {"vulkan", DriverStamp, Describe, Open};

}  // namespace gearbox::gpu::vulkan
