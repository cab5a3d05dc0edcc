// The ops that call subgraphs.
//
// Arguments and results are copied, because each subgraph has its own arena and may have several
// callers. Prepare tries the subgraphs at the op's input shapes. If all branches agree on their
// result shapes, or a loop's body keeps its shapes, the op's outputs are static and the nodes after
// it can be planned and delegated. Otherwise the outputs are dynamic. See also
// loop_analysis.cc.

#include <optional>

#include "runtime/core/program.h"
#include "runtime/kernels/control/loop_analysis.h"
#include "runtime/kernels/control/subgraph_call.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {
namespace {

constexpr Signature kCall = Signature()
                                .Inputs(0, kAnyCount)
                                .Outputs(0, kAnyCount)
                                .With(Signature::kOptions | Signature::kSideEffects);

// Runs one of several subgraphs on the inputs from `first_argument` on.
class Branching : public Kernel {
 public:
  absl::Status Prepare(Op& op) override {
    if (op.running()) return absl::OkStatus();
    std::optional<Tensors> agreed;
    bool shapes_vary = false;
    for (const int index : Branches(op)) {
      GEARBOX_ASSIGN_OR_RETURN(Callee branch, Callee::Find(op, index));
      GEARBOX_RETURN_IF_ERROR(CheckSameTypes("result", branch.results(), OutputsOf(op)));
      const Tensors arguments = InputsOf(op, first_argument_);
      if (Branches(op).size() == 1) GEARBOX_RETURN_IF_ERROR(branch.Prepare(arguments));
      GEARBOX_ASSIGN_OR_RETURN(const bool prepared, branch.TryToPrepare(arguments));
      shapes_vary = shapes_vary || !prepared || branch.HasDynamicResult() ||
                    (agreed && !SameShapes(*agreed, branch.results()));
      agreed = branch.results();
    }
    if (!agreed) return Invalid("it has no branch");
    return shapes_vary ? op.DeferShapes() : SetOutputs(op, *agreed);
  }

  absl::Status Invoke(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(const size_t choice, Choose(op));
    GEARBOX_ASSIGN_OR_RETURN(Callee branch, Callee::Find(op, Branches(op)[choice]));
    GEARBOX_RETURN_IF_ERROR(branch.Call(InputsOf(op, first_argument_)));
    return SetOutputs(op, branch.results());
  }

 protected:
  explicit Branching(int first_argument) : first_argument_(first_argument) {}

  virtual std::vector<int> Branches(const Op& op) const = 0;
  // A position in Branches().
  virtual absl::StatusOr<size_t> Choose(const Op& op) const = 0;

 private:
  int first_argument_;
};

class If : public Branching {
 public:
  If() : Branching(1) {}

 private:
  std::vector<int> Branches(const Op& op) const override {
    const auto& options = op.options<TfLiteIfParams>();
    return {options.then_subgraph_index, options.else_subgraph_index};
  }

  absl::StatusOr<size_t> Choose(const Op& op) const override {
    GEARBOX_ASSIGN_OR_RETURN(const bool holds, ReadCondition(op.input(0)));
    return holds ? 0 : 1;
  }
};

class Case : public Branching {
 public:
  Case() : Branching(1) {}

 private:
  std::vector<int> Branches(const Op& op) const override {
    const auto& options = op.options<TfLiteStablehloCaseParams>();
    const uint32_t count = std::min<uint32_t>(options.num_branches, kTfLiteMaxCaseBranches);
    return {options.branch_subgraph_indices, options.branch_subgraph_indices + count};
  }

  // An index out of range means the last branch.
  absl::StatusOr<size_t> Choose(const Op& op) const override {
    GEARBOX_RETURN_IF_ERROR(CheckElements("the branch index", op.input(0), 1));
    return std::min<size_t>(*op.input(0).data<const uint32_t>(), Branches(op).size() - 1);
  }
};

// A named group of ops that a delegate may know. Here its decomposition runs.
class Composite : public Branching {
 public:
  Composite() : Branching(0) {}

 private:
  std::vector<int> Branches(const Op& op) const override {
    return {op.options<TfLiteStablehloCompositeParams>().subgraph_index};
  }

  absl::StatusOr<size_t> Choose(const Op& /*op*/) const override { return 0; }
};

// The op's own outputs carry the loop's state, so that a body may return its parameters in any
// order without overwriting one that it has yet to copy.
class While : public Kernel {
 public:
  While() { PublishLoopHost(); }

  absl::Status CheckTypes(const Op& op) override {
    return CheckSameTypes("output", OutputsOf(op), InputsOf(op));
  }

  absl::Status Prepare(Op& op) override {
    if (op.running()) return absl::OkStatus();
    const auto& options = op.options<TfLiteWhileParams>();
    GEARBOX_ASSIGN_OR_RETURN(Callee condition, Callee::Find(op, options.cond_subgraph_index));
    GEARBOX_ASSIGN_OR_RETURN(Callee body, Callee::Find(op, options.body_subgraph_index));
    if (condition.results().size() != 1) return Invalid("its condition must have one result");
    GEARBOX_RETURN_IF_ERROR(CheckSameTypes("result", body.results(), OutputsOf(op)));
    GEARBOX_RETURN_IF_ERROR(condition.Prepare(InputsOf(op)));
    GEARBOX_ASSIGN_OR_RETURN(const bool prepared, body.TryToPrepare(InputsOf(op)));
    CountedLoop loop;
    const bool shapes_stay =
        prepared && (body.HasDynamicResult() ? AnalyzeLoop(op.context(), op.node(), loop)
                                             : SameShapes(body.results(), InputsOf(op)));
    return shapes_stay ? SetOutputs(op, InputsOf(op)) : op.DeferShapes();
  }

  absl::Status Invoke(Op& op) override {
    const auto& options = op.options<TfLiteWhileParams>();
    GEARBOX_ASSIGN_OR_RETURN(Callee condition, Callee::Find(op, options.cond_subgraph_index));
    GEARBOX_ASSIGN_OR_RETURN(Callee body, Callee::Find(op, options.body_subgraph_index));
    GEARBOX_RETURN_IF_ERROR(SetOutputs(op, InputsOf(op)));
    const Tensors state = OutputsOf(op);
    while (true) {
      GEARBOX_RETURN_IF_ERROR(condition.Call(state));
      GEARBOX_ASSIGN_OR_RETURN(const bool holds, ReadCondition(condition.result(0)));
      if (!holds) return absl::OkStatus();
      GEARBOX_RETURN_IF_ERROR(body.Call(state));
      for (int index = 0; index < op.output_count(); ++index) {
        if (!body.PassesOn(index))
          GEARBOX_RETURN_IF_ERROR(SetOutput(op, index, body.result(index)));
      }
    }
  }
};

// Runs an initialiser once for the whole interpreter, however many signatures name it.
class CallOnce : public Kernel {
 public:
  absl::Status Prepare(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(Callee initializer, Callee::Find(op, Index(op)));
    return initializer.Prepare({});
  }

  absl::Status Invoke(Op& op) override {
    std::set<int>& done = core::Subgraph::Of(op.context()).program().resources.initializers_run;
    if (done.count(Index(op)) != 0) return absl::OkStatus();
    GEARBOX_ASSIGN_OR_RETURN(Callee initializer, Callee::Find(op, Index(op)));
    GEARBOX_RETURN_IF_ERROR(initializer.Call({}));
    done.insert(Index(op));
    return absl::OkStatus();
  }

 private:
  static int Index(const Op& op) { return op.options<TfLiteCallOnceParams>().init_subgraph_index; }
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(IF, kCall.Inputs(1, kAnyCount).Types({kTfLiteBool}), If)
GEARBOX_KERNEL(STABLEHLO_CASE, kCall.Inputs(1, kAnyCount).Types({kTfLiteInt32}), Case)
GEARBOX_KERNEL(STABLEHLO_COMPOSITE, kCall, Composite)
GEARBOX_KERNEL(WHILE, kCall, While)
GEARBOX_KERNEL(CALL_ONCE, kCall.Inputs(0).Outputs(0), CallOnce)
