// The memory planner. A tensor is live from the first step of the plan that names it to the last,
// and the graph's outputs are live to the end. Those lifetimes and sizes go to PlanArena, which
// gives each tensor an offset in one block.
//
// A node's inputs and outputs are all live during its step, so they never overlap, and no kernel
// has to work in place. A dynamic tensor has no size yet. It stays on the heap, and the plan notes
// only the step after which it can be freed. So the arena never moves during a run.

#include "runtime/core/memory_plan.h"

#include <climits>

#include "base/arena_planner.h"
#include "base/status_macros.h"

namespace gearbox::core {
namespace {

// Fuzzers do without the arena, inside which the sanitiser cannot see an overrun.
#ifdef GEARBOX_NO_ARENA
constexpr bool kUseArena = false;
#else
constexpr bool kUseArena = true;
#endif

struct Lifetime {
  bool used() const { return last >= 0; }

  int first = INT_MAX;
  int last = -1;
  bool is_input = false;
  bool is_temporary = false;
};

std::vector<Lifetime> FindLifetimes(const Graph& graph) {
  std::vector<Lifetime> lifetimes(graph.tensors.size());
  const auto touch = [&lifetimes](absl::Span<const int> tensors, int step) {
    for (const int index : tensors) {
      if (index == kTfLiteOptionalTensor) continue;
      lifetimes[index].first = std::min(lifetimes[index].first, step);
      lifetimes[index].last = std::max(lifetimes[index].last, step);
    }
  };
  const int steps = static_cast<int>(graph.plan.size());
  for (int step = 0; step < steps; ++step) {
    const TfLiteNode& node = graph.nodes[graph.plan[step]].first;
    touch(AsSpan(node.inputs), step);
    touch(AsSpan(node.outputs), step);
    touch(AsSpan(node.temporaries), step);
    for (const int index : AsSpan(node.temporaries)) {
      if (index != kTfLiteOptionalTensor) lifetimes[index].is_temporary = true;
    }
  }
  touch(graph.inputs, steps);
  touch(graph.outputs, steps);
  touch(graph.variables, steps);
  for (const int index : graph.inputs) lifetimes[index].is_input = true;
  return lifetimes;
}

}  // namespace

absl::Status MemoryPlan::Allocate() {
  TensorTable& tensors = graph_.tensors;
  const std::vector<Lifetime> lifetimes = FindLifetimes(graph_);
  dynamic_tensors_ending_.assign(graph_.plan.size() + 1, {});
  std::vector<int> in_arena;
  std::vector<int> on_their_own;
  std::vector<ArenaRequest> requests;
  for (int index = 0; index < tensors.size(); ++index) {
    const Lifetime& life = lifetimes[index];
    const TfLiteAllocationType type = tensors[index].allocation_type;
    if (kUseArena && type == kTfLiteArenaRw && !life.is_input) {
      tensors.ReleaseMemory(index);
      if (!life.used()) continue;
      in_arena.push_back(index);
      requests.push_back({tensors[index].bytes, life.first, life.last});
    } else if (type == kTfLiteDynamic && !life.is_input) {
      // A kernel may expect a dynamic temporary to last between runs.
      if (life.used() && !life.is_temporary) dynamic_tensors_ending_[life.last].push_back(index);
    } else if (life.used() || tensors[index].is_variable) {
      on_their_own.push_back(index);
    } else if (type == kTfLiteArenaRwPersistent) {
      tensors.ReleaseMemory(index);
    }
  }

  const ArenaPlan plan = PlanArena(requests);
  GEARBOX_RETURN_IF_ERROR(arena_.Resize(plan.bytes));
  for (size_t block = 0; block < in_arena.size(); ++block) {
    tensors[in_arena[block]].data.raw = arena_.data() + plan.offsets[block];
  }
  for (const int index : on_their_own) GEARBOX_RETURN_IF_ERROR(tensors.EnsureOwnMemory(index));
  return absl::OkStatus();
}

void MemoryPlan::Release() {
  for (int index = 0; index < graph_.tensors.size(); ++index) {
    if (graph_.tensors[index].allocation_type == kTfLiteArenaRw) {
      graph_.tensors.ReleaseMemory(index);
    }
  }
  for (const std::vector<int>& ending : dynamic_tensors_ending_) {
    for (const int index : ending) graph_.tensors.ReleaseMemory(index);
  }
  arena_.Release();
}

}  // namespace gearbox::core
