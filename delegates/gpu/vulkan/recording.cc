// A partition is recorded once, with every buffer and number bound, so a run only submits it.
//
// A barrier makes the whole device drain, so there is one only where a dispatch reads or writes
// what an earlier one since the last barrier writes, or writes what such a one reads. The branches
// of a model can then run side by side.

#include "delegates/gpu/vulkan/recording.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/status_macros.h"
#include "delegates/gpu/vulkan/pipeline.h"

namespace gearbox::gpu::vulkan {
namespace {

constexpr size_t kArgumentBytes = 16;

const Pipeline& PipelineOf(const Dispatch& dispatch) {
  return static_cast<const Pipeline&>(*dispatch.program);
}

size_t ArgumentRoom(const Context& context, const Dispatch& dispatch) {
  const size_t alignment = context.physical.info.buffer_alignment;
  return (dispatch.buffers.size() * kArgumentBytes + alignment - 1) / alignment * alignment;
}

// The buffers that dispatches have used since the last barrier, and whether they wrote them.
class Hazards {
 public:
  // Whether the dispatch needs a barrier before it.
  bool Add(const Dispatch& dispatch) {
    const std::vector<Argument>& arguments = dispatch.step->arguments;
    bool conflicts = false;
    for (size_t position = 0; position < arguments.size(); ++position) {
      const auto use = uses_.find(dispatch.buffers[position]);
      conflicts |= use != uses_.end() && (use->second || arguments[position].is_written());
    }
    if (conflicts) uses_.clear();
    for (size_t position = 0; position < arguments.size(); ++position) {
      uses_[dispatch.buffers[position]] |= arguments[position].is_written();
    }
    return conflicts;
  }

 private:
  std::map<const DeviceBuffer*, bool> uses_;
};

}  // namespace

std::vector<int32_t> Recording::PackArguments(const Context& context,
                                              absl::Span<const Dispatch> dispatches) {
  std::vector<int32_t> words;
  for (const Dispatch& dispatch : dispatches) {
    const size_t end = words.size() + ArgumentRoom(context, dispatch) / sizeof(int32_t);
    for (const Argument& argument : dispatch.step->arguments) {
      words.insert(words.end(), argument.words.begin(), argument.words.end());
    }
    words.resize(end);
  }
  return words;
}

absl::Status Recording::CreatePool(absl::Span<const Dispatch> dispatches) {
  VkDescriptorPoolSize sizes[kBindings];
  for (int binding = 0; binding < kBindings; ++binding) {
    sizes[binding] = {kDescriptorTypes[binding], 1};
    for (const Dispatch& dispatch : dispatches) {
      sizes[binding].descriptorCount += PipelineOf(dispatch).descriptors(binding);
    }
  }
  // Some drivers overlook a second entry for one type.
  sizes[kTargets].descriptorCount += sizes[kSources].descriptorCount;
  VkDescriptorPoolCreateInfo info = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO};
  info.maxSets = static_cast<uint32_t>(dispatches.size());
  info.poolSizeCount = kBindings - kTargets;
  info.pPoolSizes = &sizes[kTargets];
  return GEARBOX_VULKAN_CREATE(context_, DescriptorPool, info, pool_);
}

absl::StatusOr<VkDescriptorSet> Recording::Describe(const Dispatch& dispatch, size_t offset) {
  const VkDescriptorSetLayout layout = PipelineOf(dispatch).set_layout();
  const VkDescriptorSetAllocateInfo info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                            pool_.get(), 1, &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  GEARBOX_RETURN_IF_ERROR(
      Check(api_.AllocateDescriptorSets(context_.device, &info, &set), "vkAllocateDescriptorSets"));

  std::vector<VkDescriptorBufferInfo> buffers[kBindings];
  buffers[kArguments] = {
      {arguments_.buffer(), arguments_.offset + offset, dispatch.buffers.size() * kArgumentBytes}};
  for (size_t position = 0; position < dispatch.buffers.size(); ++position) {
    if (const auto* buffer = static_cast<const BufferRange*>(dispatch.buffers[position])) {
      const bool is_written = dispatch.step->arguments[position].is_written();
      buffers[is_written ? kTargets : kSources].push_back(buffer->range.descriptor());
    }
  }
  if (buffers[kSources].empty()) buffers[kSources] = buffers[kArguments];
  VkWriteDescriptorSet writes[kBindings];
  for (uint32_t binding = 0; binding < kBindings; ++binding) {
    writes[binding] = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                       nullptr,
                       set,
                       binding,
                       0,
                       PipelineOf(dispatch).descriptors(static_cast<int>(binding)),
                       kDescriptorTypes[binding],
                       nullptr,
                       buffers[binding].data()};
  }
  if (const std::optional<Image>& image = dispatch.variant->image) {
    const bool is_half = image->storage == Storage::kHalf;
    VkBufferViewCreateInfo view = {VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO};
    view.buffer = buffers[kSources][0].buffer;
    view.format = is_half ? VK_FORMAT_R16G16B16A16_SFLOAT : VK_FORMAT_R32G32B32A32_SFLOAT;
    view.offset = buffers[kSources][0].offset;
    view.range = BytesOf(static_cast<int64_t>(image->texels) * 4, image->storage);
    GEARBOX_RETURN_IF_ERROR(
        GEARBOX_VULKAN_CREATE(context_, BufferView, view, images_.emplace_back()));
    writes[kTexels].pTexelBufferView = &images_.back().get();
  }
  api_.UpdateDescriptorSets(context_.device, kTexels + writes[kTexels].descriptorCount, writes, 0,
                            nullptr);
  return set;
}

void Recording::Launch(const Dispatch& dispatch, VkDescriptorSet set) const {
  const Pipeline& pipeline = PipelineOf(dispatch);
  api_.CmdBindPipeline(commands_.get(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle());
  api_.CmdBindDescriptorSets(commands_.get(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout(), 0,
                             1, &set, 0, nullptr);
  // A device may allow only 65535 work-groups along an axis, so a larger grid is run in parts.
  const uint32_t* most = context_.physical.properties.limits.maxComputeWorkGroupCount;
  Size3 first = {};
  for (size_t axis = 0; axis < first.size();) {
    Origin origin = {};
    uint32_t counts[3];
    for (size_t side = 0; side < first.size(); ++side) {
      origin[side] = static_cast<uint32_t>(first[side] * dispatch.group[side]);
      counts[side] =
          static_cast<uint32_t>(std::min<size_t>(dispatch.groups[side] - first[side], most[side]));
    }
    api_.CmdPushConstants(commands_.get(), pipeline.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                          sizeof(origin), origin.data());
    api_.CmdDispatch(commands_.get(), counts[0], counts[1], counts[2]);
    for (axis = 0; axis < first.size(); first[axis++] = 0) {
      first[axis] += counts[axis];
      if (first[axis] < dispatch.groups[axis]) break;
    }
  }
}

absl::Status Recording::Record(absl::Span<const Dispatch> dispatches, Range arguments,
                               bool is_timed) {
  arguments_ = std::move(arguments);
  GEARBOX_RETURN_IF_ERROR(CreatePool(dispatches));
  const bool has_timestamps = is_timed && context_.physical.timestamp_bits > 0;
  if (has_timestamps) {
    const VkQueryPoolCreateInfo info = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0,
                                        VK_QUERY_TYPE_TIMESTAMP, 2};
    GEARBOX_RETURN_IF_ERROR(GEARBOX_VULKAN_CREATE(context_, QueryPool, info, timestamps_));
  }
  GEARBOX_RETURN_IF_ERROR(commands_.Begin());
  const auto stamp = [&](uint32_t query) {
    api_.CmdWriteTimestamp(commands_.get(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(),
                           query);
  };
  if (has_timestamps) {
    api_.CmdResetQueryPool(commands_.get(), timestamps_.get(), 0, 2);
    stamp(0);
  }
  Hazards hazards;
  size_t offset = 0;
  for (const Dispatch& dispatch : dispatches) {
    const absl::StatusOr<VkDescriptorSet> set = Describe(dispatch, offset);
    if (!set.ok()) return At(dispatch.label(), set.status());
    offset += ArgumentRoom(context_, dispatch);
    if (hazards.Add(dispatch)) commands_.Barrier();
    Launch(dispatch, *set);
  }
  if (has_timestamps) stamp(1);
  return commands_.End();
}

absl::StatusOr<std::chrono::nanoseconds> Recording::Time() {
  GEARBOX_RETURN_IF_ERROR(stream_.Finish());
  const auto start = std::chrono::steady_clock::now();
  GEARBOX_RETURN_IF_ERROR(Submit());
  GEARBOX_RETURN_IF_ERROR(stream_.Finish());
  const uint32_t bits = context_.physical.timestamp_bits;
  if (bits == 0) return std::chrono::steady_clock::now() - start;
  uint64_t ticks[2];
  GEARBOX_RETURN_IF_ERROR(Check(
      api_.GetQueryPoolResults(context_.device, timestamps_.get(), 0, 2, sizeof(ticks), ticks,
                               sizeof(uint64_t), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
      "vkGetQueryPoolResults"));
  const auto elapsed = static_cast<double>((ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - bits)));
  return std::chrono::nanoseconds(
      static_cast<int64_t>(elapsed * context_.physical.properties.limits.timestampPeriod));
}

}  // namespace gearbox::gpu::vulkan
