#include "delegates/gpu/vulkan/pipeline.h"

#include <algorithm>
#include <vector>

#include "base/status_macros.h"

namespace gearbox::gpu::vulkan {
namespace {

// The ids of vulkan.glsl's own constants start here: the sides of the work-group, and then the
// counts of sources, targets and arguments.
constexpr uint32_t kFirstOwnConstant = 100;

}  // namespace

absl::Status Pipeline::CreateLayouts() {
  VkDescriptorSetLayoutBinding bindings[kBindings];
  for (uint32_t binding = 0; binding < kBindings; ++binding) {
    bindings[binding] = {binding, kDescriptorTypes[binding], descriptors_[binding],
                         VK_SHADER_STAGE_COMPUTE_BIT};
  }
  const VkDescriptorSetLayoutCreateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                               nullptr, 0, kTexels + descriptors_[kTexels],
                                               bindings};
  GEARBOX_RETURN_IF_ERROR(GEARBOX_VULKAN_CREATE(context_, DescriptorSetLayout, set, set_layout_));
  const VkPushConstantRange origin = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Origin)};
  const VkPipelineLayoutCreateInfo layout = {
      VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout_.get(), 1, &origin};
  return GEARBOX_VULKAN_CREATE(context_, PipelineLayout, layout, layout_);
}

absl::Status Pipeline::Build(const Step& step, const Variant& variant, const Size3& group,
                             const Words& code, std::string_view cached) {
  for (const Argument& argument : step.arguments) {
    if (argument.buffer >= 0) ++descriptors_[argument.is_written() ? kTargets : kSources];
  }
  descriptors_[kSources] = std::max(descriptors_[kSources], 1U);
  descriptors_[kArguments] = 1;
  descriptors_[kTexels] = variant.image ? 1 : 0;
  GEARBOX_RETURN_IF_ERROR(CreateLayouts());

  const VkPipelineCacheCreateInfo cache = {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, nullptr, 0,
                                           cached.size(), cached.data()};
  GEARBOX_RETURN_IF_ERROR(GEARBOX_VULKAN_CREATE(context_, PipelineCache, cache, cache_));
  const VkShaderModuleCreateInfo source = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                           code.size() * sizeof(uint32_t), code.data()};
  Handle<VkShaderModule> module;
  GEARBOX_RETURN_IF_ERROR(GEARBOX_VULKAN_CREATE(context_, ShaderModule, source, module));

  std::vector<VkSpecializationMapEntry> entries;
  Words values;
  const auto add = [&](uint32_t id, size_t value) {
    entries.push_back(
        {id, static_cast<uint32_t>(values.size() * sizeof(uint32_t)), sizeof(uint32_t)});
    values.push_back(static_cast<uint32_t>(value));
  };
  uint32_t id = 0;
  const ConstantValues own = ConstantsOf(step, variant);
  for (const int32_t value : own) add(id++, value);
  id = kFirstOwnConstant;
  for (const size_t value : {group[0], group[1], group[2], size_t{descriptors_[kSources]},
                             size_t{descriptors_[kTargets]}, step.arguments.size()}) {
    add(id++, value);
  }
  const VkSpecializationInfo constants = {static_cast<uint32_t>(entries.size()), entries.data(),
                                          values.size() * sizeof(uint32_t), values.data()};
  VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO};
  info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                nullptr,
                0,
                VK_SHADER_STAGE_COMPUTE_BIT,
                module.get(),
                "main",
                &constants};
  if (own[static_cast<size_t>(Spec::kSubgroup)] > 1) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  info.layout = layout_.get();
  const Api& api = *context_.api;
  VkPipeline pipeline = VK_NULL_HANDLE;
  GEARBOX_RETURN_IF_ERROR(
      Check(api.CreateComputePipelines(context_.device, cache_.get(), 1, &info, nullptr, &pipeline),
            "vkCreateComputePipelines"));
  pipeline_ = Handle<VkPipeline>(context_.device, pipeline, api.DestroyPipeline);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Pipeline::Binary() const {
  size_t size = 0;
  const auto read = [&](void* data) {
    return Check(context_.api->GetPipelineCacheData(context_.device, cache_.get(), &size, data),
                 "vkGetPipelineCacheData");
  };
  GEARBOX_RETURN_IF_ERROR(read(nullptr));
  std::string binary(size, '\0');
  GEARBOX_RETURN_IF_ERROR(read(binary.data()));
  binary.resize(size);
  return binary;
}

}  // namespace gearbox::gpu::vulkan
