#include "delegates/gpu/execution/dispatcher.h"

#include <algorithm>

#include "base/status_macros.h"
#include "delegates/gpu/plan/launch.h"

namespace gearbox::gpu {
namespace {

// Halves the longest sides until the group fits.
Size3 FitGroup(Size3 group, const Size3& max_extents, size_t max_size) {
  for (size_t axis = 0; axis < group.size(); ++axis) {
    while (group[axis] > std::max<size_t>(max_extents[axis], 1)) group[axis] /= 2;
  }
  while (group[0] * group[1] * group[2] > std::max<size_t>(max_size, 1)) {
    *std::max_element(group.begin(), group.end()) /= 2;
  }
  return group;
}

}  // namespace

absl::StatusOr<Dispatch> Dispatcher::Bind(const Step& step, Choice choice,
                                          std::vector<std::string>* new_programs) const {
  const DeviceInfo& info = device_.info();
  const Variant& variant = step.variants[choice.variant];
  Size3 group = FitGroup(variant.groups[choice.group], info.max_group_extents, MaxGroupSize(info));
  GEARBOX_ASSIGN_OR_RETURN(const Device::FoundProgram found,
                           device_.FindProgram(step, variant, group, folder_));
  if (found.is_new && new_programs != nullptr) new_programs->push_back(found.key);
  group = FitGroup(group, info.max_group_extents, found.program->max_group_size());

  Dispatch dispatch = {&step, &variant, found.program, {}, group};
  for (const Argument& argument : step.arguments) {
    dispatch.buffers.push_back(argument.buffer >= 0 ? memory_.buffer(argument.buffer) : nullptr);
  }
  for (size_t axis = 0; axis < group.size(); ++axis) {
    dispatch.groups[axis] = (variant.grid[axis] + group[axis] - 1) / group[axis];
  }
  return dispatch;
}

}  // namespace gearbox::gpu
