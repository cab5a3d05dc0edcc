// Carries out a delegate's requests during its Prepare. Replacing nodes partitions the plan, and
// appends one new node for each delegated partition. The original nodes leave the plan but stay in
// the graph under their own indices, so that the delegate can read them and the change can be
// undone. The C ABI gives a delegate no way to free the arrays that it is shown, so the session
// owns them.

#include "runtime/core/delegate_session.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/status_macros.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/core/program.h"
#include "runtime/core/subgraph.h"

namespace gearbox::core {
namespace {

// One block from malloc that holds the struct and its arrays, as a node's builtin_data must be.
MallocPtr<void> PackParams(const Partition& partition, TfLiteDelegate* delegate) {
  const auto bytes_for = [](const std::vector<int>& values) {
    return TfLiteIntArrayGetSizeInBytes(static_cast<int>(values.size()));
  };
  MallocPtr<void> block(std::malloc(sizeof(TfLiteDelegateParams) + bytes_for(partition.nodes) +
                                    bytes_for(partition.inputs) + bytes_for(partition.outputs)));
  auto* params = static_cast<TfLiteDelegateParams*>(block.get());
  char* next = reinterpret_cast<char*>(params + 1);
  const auto place = [&](const std::vector<int>& values) {
    auto* array = reinterpret_cast<TfLiteIntArray*>(next);
    array->size = static_cast<int>(values.size());
    std::copy(values.begin(), values.end(), array->data);
    next += bytes_for(values);
    return array;
  };
  *params = {delegate, place(partition.nodes), place(partition.inputs), place(partition.outputs)};
  return block;
}

// Copies only the members that every version of the struct has.
TfLiteRegistration PartitionKernel(const TfLiteRegistration& given) {
  return {given.init,
          given.free,
          given.prepare,
          given.invoke,
          given.profiling_string,
          kTfLiteBuiltinDelegate,
          given.custom_name,
          given.version};
}

}  // namespace

DelegateSession::~DelegateSession() {
  for (Subgraph* other : acquired_) other->delegation().CloseSession();
}

TfLiteIntArray* DelegateSession::Lend(const std::vector<int>& values) {
  return lent_arrays_.emplace_back(MakeIntArray(values)).get();
}

TfLiteIntArray* DelegateSession::CopyOfPlan() { return Lend(subgraph_.graph().plan); }

absl::Status DelegateSession::CheckNodeIndices(absl::Span<const int> nodes) const {
  for (const int index : nodes) {
    if (index < 0 || index >= static_cast<int>(subgraph_.graph().nodes.size())) {
      return Invalid("node index ", index, " is out of range");
    }
  }
  return absl::OkStatus();
}

absl::Status DelegateSession::Preview(absl::Span<const int> nodes,
                                      TfLiteDelegateParams** partitions, int* count) {
  GEARBOX_RETURN_IF_ERROR(CheckNodeIndices(nodes));
  std::vector<TfLiteDelegateParams>& preview = lent_previews_.emplace_back();
  for (const Partition& partition : PartitionPlan(subgraph_.graph(), nodes)) {
    if (!partition.delegated) continue;
    preview.push_back(
        {nullptr, Lend(partition.nodes), Lend(partition.inputs), Lend(partition.outputs)});
  }
  *partitions = preview.data();
  *count = static_cast<int>(preview.size());
  return absl::OkStatus();
}

absl::Status DelegateSession::Replace(absl::Span<const int> nodes, const TfLiteRegistration& kernel,
                                      TfLiteDelegate* delegate) {
  if (std::exchange(replacing_, true)) return Invalid("a kernel's init cannot replace nodes");
  absl::Status status = ReplaceChecked(nodes, PartitionKernel(kernel), delegate);
  replacing_ = false;
  status_.Update(status);
  return status;
}

absl::Status DelegateSession::ReplaceChecked(absl::Span<const int> nodes,
                                             const TfLiteRegistration& kernel,
                                             TfLiteDelegate* delegate) {
  if (delegate == nullptr) return Invalid("nodes cannot be given to a null delegate");
  GEARBOX_RETURN_IF_ERROR(CheckNodeIndices(nodes));
  Graph& graph = subgraph_.graph();
  std::vector<int> plan;
  for (const Partition& partition : PartitionPlan(graph, nodes)) {
    if (!partition.delegated) {
      plan.insert(plan.end(), partition.nodes.begin(), partition.nodes.end());
      continue;
    }
    plan.push_back(static_cast<int>(graph.nodes.size()));
    GEARBOX_RETURN_IF_ERROR(AddPartitionNode(partition, kernel, delegate));
    subgraph_.Invalidate();
  }
  graph.plan = std::move(plan);
  return absl::OkStatus();
}

absl::Status DelegateSession::AddPartitionNode(const Partition& partition,
                                               const TfLiteRegistration& kernel,
                                               TfLiteDelegate* delegate) {
  Graph& graph = subgraph_.graph();
  NodeDefinition definition;
  definition.inputs = partition.inputs;
  definition.outputs = partition.outputs;
  definition.builtin_data = PackParams(partition, delegate);
  definition.registration = kernel;
  GEARBOX_RETURN_IF_ERROR(subgraph_.CreateNode(std::move(definition), delegate));
  graph.nodes.back().first.might_have_side_effect =
      std::any_of(partition.nodes.begin(), partition.nodes.end(),
                  [&graph](int index) { return graph.nodes[index].first.might_have_side_effect; });
  // Such a delegate follows a resize without the original nodes being prepared again.
  const bool replaces_preparing =
      (delegate->flags & kTfLiteDelegateFlagsAllowDynamicTensors) != 0 &&
      (delegate->flags & kTfLiteDelegateFlagsRequirePropagatedShapes) == 0;
  for (const int output : partition.outputs) {
    if (replaces_preparing && graph.tensors[output].allocation_type == kTfLitePersistentRo) {
      graph.tensors.SetAllocationType(output, kTfLiteArenaRw);
    }
    // A tensor that is bound to a buffer handle stays with the handle's delegate.
    TfLiteTensor& tensor = graph.tensors[output];
    if (tensor.buffer_handle == kTfLiteNullBufferHandle || tensor.delegate == nullptr) {
      tensor.delegate = delegate;
    }
  }
  return absl::OkStatus();
}

absl::Status DelegateSession::Acquire(int subgraph_index, TfLiteContext** context) {
  Subgraph* other = subgraph_.program().subgraph(subgraph_index);
  if (other == nullptr) return Invalid("subgraph index ", subgraph_index, " is out of range");
  if (other->executor().busy()) return Invalid("subgraph ", subgraph_index, " is in use");
  if (other->delegation().session() == nullptr) {
    other->delegation().OpenSession();
    acquired_.push_back(other);
  }
  *context = other->context();
  return absl::OkStatus();
}

void DelegateSession::Release(int subgraph_index) {
  const auto found =
      std::find(acquired_.begin(), acquired_.end(), subgraph_.program().subgraph(subgraph_index));
  if (found == acquired_.end()) return;
  (*found)->delegation().CloseSession();
  acquired_.erase(found);
}

}  // namespace gearbox::core
