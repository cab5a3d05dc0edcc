// The states of a subgraph, and the calls that move between them:
//
//   kUnprepared --PrepareShapes--> kShapesKnown --Allocate--> kAllocated
//   kAllocated  --ReleaseMemory--> kReleased    --Allocate--> kAllocated
//
// An edit, a new input shape or a change of delegates leads from any state to kUnprepared, and only
// kAllocated can run. kShapesKnown is a state of its own because delegates need shapes before they
// choose, and memory can be planned only once they have chosen. Allocate does only the steps that
// are missing, so a control-flow op can afford to call it before every call of a subgraph.

#include "runtime/core/subgraph.h"

#include <algorithm>
#include <utility>

#include "base/shape.h"
#include "base/status_macros.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/opaque/adapter.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/core/program.h"
#include "runtime/core/tensor_checks.h"

namespace gearbox::core {
namespace {

absl::Status CheckIndices(const TensorTable& tensors, absl::Span<const int> indices,
                          bool may_be_omitted) {
  for (const int index : indices) {
    if (index == kTfLiteOptionalTensor && may_be_omitted) continue;
    GEARBOX_RETURN_IF_ERROR(tensors.CheckIndex(index));
  }
  return absl::OkStatus();
}

bool MightHaveSideEffect(const Node& node, const TensorTable& tensors) {
  // By code as well as by type, since old converters gave handles the type int32.
  const int code = node.second.builtin_code;
  if ((code >= kTfLiteBuiltinHashtable && code <= kTfLiteBuiltinHashtableSize) ||
      (code >= kTfLiteBuiltinVarHandle && code <= kTfLiteBuiltinAssignVariable)) {
    return true;
  }
  const auto is_resource = [&tensors](int index) {
    return index != kTfLiteOptionalTensor && tensors[index].type == kTfLiteResource;
  };
  const absl::Span<const int> inputs = AsSpan(node.first.inputs);
  const absl::Span<const int> outputs = AsSpan(node.first.outputs);
  return !CalledSubgraphs(node).empty() || std::any_of(inputs.begin(), inputs.end(), is_resource) ||
         std::any_of(outputs.begin(), outputs.end(), is_resource);
}

// The `init` of a kernel that comes as a TfLiteOperator. Its node is the newest.
void* InitOperator(TfLiteContext* context, const char* buffer, size_t length) {
  const TfLiteRegistration& registration = Subgraph::Of(context).graph().nodes.back().second;
  return opaque::InitNodeKernel(context, *registration.registration_external, buffer, length);
}

}  // namespace

Subgraph::Subgraph(Program& program, int index)
    : program_(program),
      index_(index),
      context_(*this),
      graph_(*context_.get(), program.budget),
      memory_(graph_, program.budget),
      executor_(*this, context_, memory_),
      delegation_(*this, context_) {}

Subgraph::~Subgraph() { DestroyNodesFrom(0); }

absl::Status Subgraph::BeginEdit() {
  if (delegation_.HasStaticDelegate()) {
    return Invalid("the graph cannot be changed while a static delegate is applied");
  }
  delegation_.Suspend();
  structure_checked_ = false;
  Invalidate();
  return absl::OkStatus();
}

absl::Status Subgraph::AddTensors(int count) {
  GEARBOX_RETURN_IF_ERROR(BeginEdit());
  return tensors().Add(count);
}

absl::Status Subgraph::DefineTensor(int index, TfLiteTensor description) {
  if (absl::Status status = BeginEdit(); !status.ok()) {
    TfLiteTensorFree(&description);
    return status;
  }
  variables_initialized_ = variables_initialized_ && !description.is_variable;
  return tensors().Define(index, description);
}

absl::Status Subgraph::SetTensorList(std::vector<int> Graph::* list, std::vector<int> indices) {
  GEARBOX_RETURN_IF_ERROR(CheckIndices(tensors(), indices, /*may_be_omitted=*/false));
  GEARBOX_RETURN_IF_ERROR(BeginEdit());
  graph_.*list = std::move(indices);
  return absl::OkStatus();
}

absl::Status Subgraph::AddNode(NodeDefinition definition) {
  GEARBOX_RETURN_IF_ERROR(CheckIndices(tensors(), definition.inputs, /*may_be_omitted=*/true));
  GEARBOX_RETURN_IF_ERROR(CheckIndices(tensors(), definition.outputs, /*may_be_omitted=*/false));
  GEARBOX_RETURN_IF_ERROR(
      CheckIndices(tensors(), definition.intermediates, /*may_be_omitted=*/true));
  GEARBOX_RETURN_IF_ERROR(BeginEdit());
  if (opaque::AdaptKernel(definition.registration)) definition.registration.init = InitOperator;
  GEARBOX_RETURN_IF_ERROR(CreateNode(std::move(definition), nullptr));
  graph_.plan.push_back(static_cast<int>(graph_.nodes.size()) - 1);
  return absl::OkStatus();
}

absl::Status Subgraph::CreateNode(NodeDefinition definition, TfLiteDelegate* delegate) {
  TfLiteNode node{};
  node.inputs = MakeIntArray(definition.inputs).release();
  node.outputs = MakeIntArray(definition.outputs).release();
  node.intermediates = MakeIntArray(definition.intermediates).release();
  node.temporaries = TfLiteIntArrayCreate(0);
  node.builtin_data = definition.builtin_data.release();
  node.custom_initial_data = definition.custom_options.data();
  node.custom_initial_data_size = static_cast<int>(definition.custom_options.size());
  node.delegate = delegate;
  Node& added = graph_.nodes.emplace_back(node, definition.registration);
  added.first.might_have_side_effect = MightHaveSideEffect(added, tensors());
  if (added.second.init == nullptr) return absl::OkStatus();

  tensors().ReserveSpares();
  const char* buffer = definition.custom_options.data();
  if (buffer == nullptr) buffer = static_cast<const char*>(node.builtin_data);
  absl::Status status = context_.Call([&] {
    added.first.user_data = added.second.init(context(), buffer, definition.custom_options.size());
    return added.first.user_data == TfLiteKernelInitFailed() ? kTfLiteError : kTfLiteOk;
  });
  if (!status.ok()) {
    added.second.free = nullptr;
    DestroyNodesFrom(graph_.nodes.size() - 1);
  }
  return status;
}

void Subgraph::DestroyNodesFrom(size_t first) {
  while (graph_.nodes.size() > first) {
    auto& [node, registration] = graph_.nodes.back();
    // As in LiteRT, whose kernels count on it.
    if (registration.free != nullptr && node.user_data != nullptr) {
      registration.free(context(), node.user_data);
    }
    for (TfLiteIntArray* array :
         {node.inputs, node.outputs, node.intermediates, node.temporaries}) {
      TfLiteIntArrayFree(array);
    }
    std::free(node.builtin_data);
    graph_.nodes.pop_back();
  }
}

absl::Status Subgraph::CheckStructure() {
  if (structure_checked_) return absl::OkStatus();
  const absl::Span<TfLiteTensor> all(context()->tensors, context()->tensors_size);
  for (int index = 0; index < tensors().size(); ++index) {
    const absl::Status status = CheckBlocks(TensorView(&all[index]), all);
    if (!status.ok()) return At(tensors().Describe(index), status);
  }
  GEARBOX_RETURN_IF_ERROR(CheckDataflow(graph_));
  for (Node& node : graph_.nodes) {
    node.first.might_have_side_effect = MightHaveSideEffect(node, tensors());
  }
  structure_checked_ = true;
  return absl::OkStatus();
}

absl::Status Subgraph::ResizeInput(int tensor_index, absl::Span<const int> dims) {
  GEARBOX_RETURN_IF_ERROR(tensors().CheckIndex(tensor_index));
  const TfLiteIntArray* current = tensors()[tensor_index].dims;
  if (current != nullptr && AsSpan(current) == dims) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(
      At("a subgraph cannot be resized while it is in use", executor_.CheckIdle()));
  const absl::Status status = tensors().Resize(tensor_index, MakeIntArray(dims));
  if (!status.ok()) return At(tensors().Describe(tensor_index), status);
  Invalidate();
  delegation_.OnResize();
  return absl::OkStatus();
}

absl::Status Subgraph::ResizeInputStrict(int tensor_index, absl::Span<const int> dims) {
  GEARBOX_RETURN_IF_ERROR(tensors().CheckIndex(tensor_index));
  const TfLiteTensor& tensor = tensors()[tensor_index];
  const absl::Span<const int> pattern =
      AsSpan(AsSpan(tensor.dims_signature).empty() ? tensor.dims : tensor.dims_signature);
  if (!std::equal(pattern.begin(), pattern.end(), dims.begin(), dims.end(),
                  [](int allowed, int dim) { return allowed == -1 || allowed == dim; })) {
    return Invalid(tensors().Describe(tensor_index), ": shape ", Shape(dims), " does not match ",
                   Shape(pattern), ", in which only a -1 may change");
  }
  return ResizeInput(tensor_index, dims);
}

absl::Status Subgraph::SetCustomAllocation(int tensor_index,
                                           const TfLiteCustomAllocation& allocation) {
  GEARBOX_RETURN_IF_ERROR(tensors().CheckIndex(tensor_index));
  const bool was_custom = tensors()[tensor_index].allocation_type == kTfLiteCustom;
  GEARBOX_RETURN_IF_ERROR(tensors().SetCustomAllocation(tensor_index, allocation));
  // Swapping one of the app's buffers for another needs only the check of its size.
  state_ = std::min(state_, was_custom ? State::kReleased : State::kUnprepared);
  return absl::OkStatus();
}

absl::Status Subgraph::PrepareShapes() {
  if (state_ >= State::kShapesKnown) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(CheckStructure());
  GEARBOX_RETURN_IF_ERROR(executor_.Prepare());
  state_ = State::kShapesKnown;
  return absl::OkStatus();
}

absl::Status Subgraph::PrepareWithDelegates() {
  absl::Status status = delegation_.Resume();
  if (status.ok()) status = PrepareShapes();
  const bool chooses_again =
      status.ok() ? delegation_.ReviewRefusals() : delegation_.MayChooseAgain(failed_delegate());
  if (!chooses_again) return status;
  delegation_.Suspend();
  GEARBOX_RETURN_IF_ERROR(delegation_.Resume());
  return PrepareShapes();
}

absl::Status Subgraph::Allocate() {
  GEARBOX_RETURN_IF_ERROR(Located(executor_.CheckIdle()));
  if (is_allocated()) return absl::OkStatus();
  if (!is_prepared()) {
    GEARBOX_RETURN_IF_ERROR(Located(PrepareWithDelegates()));
    GEARBOX_RETURN_IF_ERROR(program_.CheckAllOpsCanRun(*this));
  }
  GEARBOX_RETURN_IF_ERROR(Located(memory_.Allocate()));
  state_ = State::kAllocated;
  if (!std::exchange(variables_initialized_, true)) ResetVariables();
  return absl::OkStatus();
}

absl::Status Subgraph::Invoke() {
  if (!is_allocated()) {
    return Invalid("tensors are not allocated: call AllocateTensors first, and again after a ",
                   "resize or a release");
  }
  return Located(executor_.Run());
}

void Subgraph::ReleaseMemory() {
  memory_.Release();
  state_ = std::min(state_, State::kReleased);
}

void Subgraph::ResetVariables() {
  for (int index = 0; index < tensors().size(); ++index) {
    if (tensors()[index].is_variable) tensors().ResetVariable(index);
  }
}

absl::Status Subgraph::Located(const absl::Status& status) const {
  if (status.ok() || index_ == 0) return status;
  return At(absl::StrCat("subgraph ", index_), status);
}

}  // namespace gearbox::core
