#include "delegates/cpu/kernel.h"

#include <chrono>
#include <string_view>
#include <utility>

#include "base/status_macros.h"
#include "delegates/cpu/plan/planner.h"

namespace gearbox::cpu {
namespace {

absl::Status NoWorkspace() {
  return OverLimit("there is no memory for the tensors inside a partition");
}

}  // namespace

Kernel::Kernel(Environment& environment, graph::Partition partition)
    : environment_(environment),
      partition_(std::move(partition)),
      store_(environment.options.weight_cache, environment.shared_weights, partition_),
      segments_(environment.provider ? environment.provider->NewSegmentBuilder(store_) : nullptr),
      planned_for_(Signature()) {
  environment_.kernels.insert(this);
}

Kernel::~Kernel() { environment_.kernels.erase(this); }

void Kernel::TrimMemory() {
  if (schedule_ == nullptr) return;
  schedule_.reset();
  is_trimmed_ = true;
  if (segments_ != nullptr) segments_ = environment_.provider->NewSegmentBuilder(store_);
}

// All that a plan depends on and that can change: the inputs' shapes, and the values of those that
// were computed from shapes.
std::vector<int64_t> Kernel::Signature() const {
  std::vector<int64_t> numbers;
  for (const int index : partition_.inputs) {
    const graph::Value input = partition_.graph->value(index);
    const Shape shape = input.shape();
    numbers.push_back(shape.rank());
    numbers.insert(numbers.end(), shape.begin(), shape.end());
    if (!input.is_known_early()) continue;
    const char* bytes = input.data<const char>();
    if (bytes != nullptr) numbers.insert(numbers.end(), bytes, bytes + input.bytes());
  }
  return numbers;
}

absl::Status Kernel::Prepare() {
  std::vector<int64_t> signature = Signature();
  if (schedule_ != nullptr && !schedule_->has_lost_workers() && signature == planned_for_) {
    return absl::OkStatus();
  }
  schedule_.reset();
  is_bound_ = false;
  // The nodes have been checked only at their first shapes.
  if (signature != planned_for_) {
    for (const graph::Node* node : partition_.nodes) {
      if (!environment_.CanConnect(*node)) GEARBOX_RETURN_IF_ERROR(environment_.Check(*node));
    }
    planned_for_ = std::move(signature);
  }
  buffers_.emplace(partition_);
  GEARBOX_ASSIGN_OR_RETURN(std::unique_ptr<Schedule> schedule,
                           Plan(environment_, partition_, store_, segments_.get(), *buffers_));
  // Kernels may read a little past the end of a tensor.
  arena_bytes_ = buffers_->LayOut() + kArenaAlignment;
  workspace_bytes_ = arena_bytes_ + schedule->scratch_bytes();
  if (!Workspaces::Lease(environment_.workspaces, workspace_bytes_).has_memory())
    return NoWorkspace();
  schedule_ = std::move(schedule);
  is_trimmed_ = false;
  store_.Commit();
  if (environment_.control != nullptr && schedule_->pool() != nullptr) {
    environment_.control->OnPoolUsed(*schedule_->pool());
  }
  return absl::OkStatus();
}

absl::Status Kernel::Invoke() {
  if (is_trimmed_) GEARBOX_RETURN_IF_ERROR(Prepare());
  if (schedule_ == nullptr) return Invalid("the partition is not prepared");
  if (schedule_->has_lost_workers()) GEARBOX_RETURN_IF_ERROR(Prepare());
  GEARBOX_RETURN_IF_ERROR(store_.Check());
  RunControl* const control = environment_.control;
  const int threads = schedule_->threads();
  // Before the workspace is leased, so that models which wait for each other need only one.
  if (control != nullptr && !control->AcquireThreads(threads)) return absl::CancelledError();
  const absl::Status status = Run();
  if (control != nullptr) control->ReleaseThreads(threads);
  return status.ok() ? store_.Check() : status;
}

absl::Status Kernel::Run() {
  Workspaces::Lease workspace(environment_.workspaces, workspace_bytes_);
  if (!workspace.has_memory()) return NoWorkspace();
  char* const arena = workspace.data();
  if (buffers_->Locate(arena)) is_bound_ = false;
  if (!is_bound_) {
    GEARBOX_RETURN_IF_ERROR(schedule_->Bind());
    is_bound_ = true;
  }
  if (!environment_.options.profile || environment_.options.observer == nullptr) {
    return schedule_->Run(arena + arena_bytes_, environment_.control);
  }
  return schedule_->RunTimed(arena + arena_bytes_, environment_.control,
                             [this](std::string_view name, std::chrono::nanoseconds time) {
                               environment_.options.observer->OnOpTimed(partition_.graph->context(),
                                                                        name, time);
                             });
}

}  // namespace gearbox::cpu
