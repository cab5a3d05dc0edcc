// Adapts a Kernel to the C ABI's init, prepare, invoke and free.
//
// It also decides when a node is computed, so that no kernel has to. Most nodes run on every run. A
// node whose inputs follow from shapes alone runs while preparing, so that the RESHAPE or SLICE
// which reads its result still has a static shape, and can be planned and delegated. A node that
// unpacks constants runs once, at the first run and not before, since a delegate may take it. Types
// and options do not change with a resize, so they are checked only once.

#include "runtime/kernels/framework/registration.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "runtime/c/views/host_link.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/half_adapter.h"

namespace gearbox::kernels {
namespace {

enum class Schedule {
  kEveryRun,
  kPrepareEveryRun,  // Output shapes depend on values.
  kWhilePreparing,   // The outputs follow from shapes and constants, and are already there.
  kFirstRun,         // The outputs follow from constants, and are kept.
};

struct NodeState {
  bool Has(uint32_t trait) const { return (signature.traits & trait) != 0; }

  const Signature& signature;
  std::unique_ptr<Kernel> kernel;
  std::optional<absl::Status> support;
  Schedule schedule = Schedule::kEveryRun;
  bool has_run = false;
};

NodeState& StateOf(const TfLiteNode* node) { return *static_cast<NodeState*>(node->user_data); }

absl::Status CheckCount(absl::string_view what, int count, int min, int max) {
  if (count >= min && count <= max) return absl::OkStatus();
  const std::string range = min == max         ? ""
                            : max == kAnyCount ? " or more"
                                               : absl::StrCat(" to ", max);
  return Invalid("it has ", count, " ", what, ", but needs ", min, range);
}

absl::Status CheckInput(const NodeState& state, const Op& op, int index) {
  const TensorView input = op.input(index);
  if (!input.present()) {
    const bool required =
        index < state.signature.min_inputs || state.signature.max_inputs == kAnyCount;
    return required ? Invalid("input ", index, " is missing") : absl::OkStatus();
  }
  if (input.is_sparse() && !state.Has(Signature::kSparseInputs)) {
    return Unsupported("input ", index, " is sparse");
  }
  if (input.has_scale_tensor() && !state.Has(Signature::kBlockwiseInputs)) {
    return Unsupported("input ", index, " is quantised in blocks or along several axes");
  }
  return absl::OkStatus();
}

absl::Status CheckTypes(NodeState& state, const Op& op) {
  const Signature& signature = state.signature;
  absl::Status status;
  if (!signature.types.empty()) {
    status = CheckType("the input", op.input(signature.typed_input), signature.types);
  }
  if (status.ok()) status = state.kernel->CheckTypes(op);
  if (status.ok() || !HalfAdapter::MayHelp(signature, op)) return status;
  state.kernel = std::make_unique<HalfAdapter>(std::move(state.kernel));
  absl::Status adapted = state.kernel->CheckTypes(op);
  // The first message names the model's own types.
  return adapted.ok() || op.input(signature.typed_input).type() == kTfLiteFloat16 ? adapted
                                                                                  : status;
}

absl::Status CheckNode(NodeState& state, const Op& op, const TfLiteNode& node) {
  const Signature& signature = state.signature;
  GEARBOX_RETURN_IF_ERROR(
      CheckCount("inputs", op.input_count(), signature.min_inputs, signature.max_inputs));
  GEARBOX_RETURN_IF_ERROR(
      CheckCount("outputs", op.output_count(), signature.min_outputs, signature.max_outputs));
  for (int index = 0; index < op.input_count(); ++index) {
    GEARBOX_RETURN_IF_ERROR(CheckInput(state, op, index));
  }
  for (int index = 0; index < op.output_count(); ++index) {
    if (!op.output(index).present()) return Invalid("output ", index, " is missing");
  }
  if (state.Has(Signature::kOptions) && node.builtin_data == nullptr) {
    return Invalid("its options are missing");
  }
  return CheckTypes(state, op);
}

const absl::Status& Support(TfLiteContext* context, TfLiteNode* node) {
  NodeState& state = StateOf(node);
  if (!state.support) state.support = CheckNode(state, Op(context, node, false), *node);
  return *state.support;
}

bool HasOutputIn(const Op& op, TfLiteAllocationType type) {
  for (int index = 0; index < op.output_count(); ++index) {
    if (op.output(index).raw()->allocation_type == type) return true;
  }
  return false;
}

Schedule ChooseSchedule(const NodeState& state, const Op& op) {
  if (state.Has(Signature::kSideEffects)) return Schedule::kEveryRun;
  // It sets the initial state of a recurrent op, which then overwrites it.
  for (int index = 0; index < op.output_count(); ++index) {
    if (op.output(index).is_variable()) return Schedule::kEveryRun;
  }
  // Dynamic outputs are strings, or belong to a node that is being prepared during a run.
  if (HasOutputIn(op, kTfLiteDynamic) || HasOutputIn(op, kTfLiteCustom)) return Schedule::kEveryRun;
  if (state.Has(Signature::kReadsOnlyShapes)) return Schedule::kWhilePreparing;
  bool all_fixed = true;
  bool all_readable = true;
  for (int index = 0; index < op.input_count(); ++index) {
    all_fixed = all_fixed && (!op.input(index).present() || NeverChanges(op.input(index)));
    all_readable = all_readable && op.CanRead({index});
  }
  if (all_fixed) {
    return state.Has(Signature::kKeepsConstantResult) ? Schedule::kFirstRun : Schedule::kEveryRun;
  }
  return all_readable ? Schedule::kWhilePreparing : Schedule::kEveryRun;
}

void SetOutputAllocation(const Op& op, TfLiteAllocationType type) {
  for (int index = 0; index < op.output_count(); ++index) {
    TfLiteTensor* output = op.output(index).raw();
    if (output->allocation_type == type) continue;
    TfLiteTensorDataFree(output);
    output->allocation_type = type;
  }
}

absl::Status Compute(const NodeState& state, Op& op) {
  bool has_work = op.output_count() == 0 || state.Has(Signature::kSideEffects);
  for (int index = 0; index < op.output_count() && !has_work; ++index) {
    has_work = op.output(index).elements() > 0 || op.output(index).type() == kTfLiteString;
  }
  return has_work ? state.kernel->Invoke(op) : absl::OkStatus();
}

absl::Status PrepareNode(TfLiteContext* context, TfLiteNode* node) {
  GEARBOX_RETURN_IF_ERROR(Support(context, node));
  NodeState& state = StateOf(node);
  Op op(context, node, /*running=*/false);
  state.schedule = ChooseSchedule(state, op);
  state.has_run = false;
  if (state.schedule == Schedule::kWhilePreparing) {
    SetOutputAllocation(op, kTfLitePersistentRo);
    Op early(context, node, /*running=*/true);
    GEARBOX_RETURN_IF_ERROR(state.kernel->Prepare(early));
    return Compute(state, early);
  }
  if (state.schedule == Schedule::kFirstRun) SetOutputAllocation(op, kTfLiteArenaRwPersistent);
  // A delegate may since have taken the node that made its inputs known early.
  if (HasOutputIn(op, kTfLitePersistentRo)) SetOutputAllocation(op, kTfLiteArenaRw);
  GEARBOX_RETURN_IF_ERROR(state.kernel->Prepare(op));
  if (op.deferred()) {
    if (HasOutputIn(op, kTfLiteCustom)) {
      return Invalid("its output is dynamic, so it cannot use the app's memory");
    }
    state.schedule = Schedule::kPrepareEveryRun;
    SetOutputAllocation(op, kTfLiteDynamic);
  }
  return absl::OkStatus();
}

absl::Status InvokeNode(TfLiteContext* context, TfLiteNode* node) {
  NodeState& state = StateOf(node);
  if (state.schedule == Schedule::kWhilePreparing) return absl::OkStatus();
  if (state.schedule == Schedule::kFirstRun && state.has_run) return absl::OkStatus();
  Op op(context, node, /*running=*/true);
  if (state.schedule == Schedule::kPrepareEveryRun) {
    GEARBOX_RETURN_IF_ERROR(state.kernel->Prepare(op));
  }
  GEARBOX_RETURN_IF_ERROR(Compute(state, op));
  state.has_run = true;
  return absl::OkStatus();
}

TfLiteStatus Prepare(TfLiteContext* context, TfLiteNode* node) {
  return ReportStatus(context, PrepareNode(context, node));
}

TfLiteStatus Invoke(TfLiteContext* context, TfLiteNode* node) {
  return ReportStatus(context, InvokeNode(context, node));
}

void Free(TfLiteContext* /*context*/, void* state) { delete static_cast<NodeState*>(state); }

bool IsOurs(const TfLiteRegistration& registration) { return registration.prepare == Prepare; }

}  // namespace

void* NewNodeState(const Signature& signature, std::unique_ptr<Kernel> kernel) {
  return new NodeState{signature, std::move(kernel)};
}

TfLiteRegistration MakeRegistration(decltype(TfLiteRegistration::init) init) {
  return {init, Free, Prepare, Invoke};
}

const Signature* SignatureOf(const TfLiteRegistration& registration) {
  if (!IsOurs(registration)) return nullptr;
  const std::unique_ptr<NodeState> state(
      static_cast<NodeState*>(registration.init(nullptr, nullptr, 0)));
  return &state->signature;
}

absl::Status CheckSupport(const TfLiteRegistration& registration, TfLiteContext* context,
                          TfLiteNode* node) {
  return IsOurs(registration) ? Support(context, node) : absl::OkStatus();
}

}  // namespace gearbox::kernels
