#include "delegates/gpu/execution/dispatcher.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "base/status_macros.h"
#include "base/thread.h"
#include "delegates/gpu/device/driver_calls.h"
#include "delegates/gpu/plan/launch.h"

namespace gearbox::gpu {
namespace {

constexpr size_t kMostThreads = 4;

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
                                          std::string* new_program) const {
  const DeviceInfo& info = device_.info();
  const Variant& variant = step.variants[choice.variant];
  Size3 group = FitGroup(variant.groups[choice.group], info.max_group_extents, MaxGroupSize(info));
  GEARBOX_ASSIGN_OR_RETURN(const Device::FoundProgram found,
                           device_.FindProgram(step, variant, group, folder_));
  if (found.is_new && new_program != nullptr) *new_program = found.key;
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

absl::StatusOr<std::vector<Dispatch>> Dispatcher::BindAll(
    const Plan& plan, const std::vector<Choice>& choices,
    std::vector<std::string>& new_programs) const {
  struct Result {
    absl::StatusOr<Dispatch> dispatch;
    std::string new_program;
    int error = 0;
  };
  std::vector<Result> results(plan.steps.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < results.size(); index = next++) {
      Result& result = results[index];
      result.dispatch = Bind(plan.steps[index], choices[index], &result.new_program);
      result.error = TakeLastError();
      if (!result.dispatch.ok()) next = results.size();
    }
  };
  {
    const size_t threads = device_.BuildsInParallel() ? std::thread::hardware_concurrency() : 1;
    Thread helpers[kMostThreads - 1];
    for (size_t helper = 1; helper < std::min({threads, kMostThreads, results.size()}); ++helper) {
      helpers[helper - 1].Start(work, Thread::kDriverStackBytes);
    }
    work();
  }
  // Steps are taken in order, so all before the first failure were bound.
  std::vector<Dispatch> dispatches;
  for (Result& result : results) {
    if (!result.dispatch.ok()) {
      NoteLastError(result.error);
      const Step& step = plan.steps[dispatches.size()];
      return At(LabelOf(step, step.variants[choices[dispatches.size()].variant]),
                result.dispatch.status());
    }
    dispatches.push_back(*std::move(result.dispatch));
    if (!result.new_program.empty()) new_programs.push_back(std::move(result.new_program));
  }
  return dispatches;
}

}  // namespace gearbox::gpu
