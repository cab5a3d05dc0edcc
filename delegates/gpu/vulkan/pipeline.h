#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "delegates/gpu/device/device.h"
#include "delegates/gpu/vulkan/discovery.h"
#include "delegates/gpu/vulkan/linker.h"

namespace gearbox::gpu::vulkan {

// As vulkan.glsl numbers them.
enum Binding : uint8_t { kSources, kTargets, kArguments, kTexels, kBindings };

inline constexpr VkDescriptorType kDescriptorTypes[kBindings] = {
    VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
    VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER};

// The push constants: the first work-item of this part of the grid.
using Origin = std::array<uint32_t, 4>;

// A step's variant, for one size of work-group. It has a pipeline cache of its own, so that the
// cache folder treats it as it does a program of OpenCL.
class Pipeline : public Program {
 public:
  explicit Pipeline(const Context& context) : context_(context) {}

  // `cached` is empty, or what Binary gave.
  absl::Status Build(const Step& step, const Variant& variant, const Size3& group,
                     const Words& code, std::string_view cached);

  size_t max_group_size() const override { return context_.physical.info.max_group_size; }
  absl::StatusOr<std::string> Binary() const override;

  VkPipeline handle() const { return pipeline_.get(); }
  VkPipelineLayout layout() const { return layout_.get(); }
  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
  // An array cannot be empty, so a step without sources has one all the same.
  uint32_t descriptors(int binding) const { return descriptors_[binding]; }

 private:
  absl::Status CreateLayouts();

  const Context& context_;
  std::array<uint32_t, kBindings> descriptors_ = {};
  Handle<VkDescriptorSetLayout> set_layout_;
  Handle<VkPipelineLayout> layout_;
  Handle<VkPipelineCache> cache_;
  Handle<VkPipeline> pipeline_;
};

}  // namespace gearbox::gpu::vulkan
