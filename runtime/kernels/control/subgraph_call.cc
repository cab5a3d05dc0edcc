#include "runtime/kernels/control/subgraph_call.h"

#include <algorithm>

#include "base/status_macros.h"
#include "runtime/core/program.h"
#include "runtime/core/status_codes.h"
#include "runtime/kernels/framework/checks.h"

namespace gearbox::kernels {

Tensors InputsOf(const Op& op, int first) {
  Tensors tensors;
  for (int index = first; index < op.input_count(); ++index) tensors.push_back(op.input(index));
  return tensors;
}

Tensors OutputsOf(const Op& op) {
  Tensors tensors(op.output_count());
  for (int index = 0; index < op.output_count(); ++index) tensors[index] = op.output(index);
  return tensors;
}

absl::Status CheckSameTypes(absl::string_view what, const Tensors& given, const Tensors& expected) {
  if (given.size() != expected.size()) {
    return Invalid("there are ", given.size(), " ", what, "s, but ", expected.size(),
                   " are needed");
  }
  for (size_t index = 0; index < given.size(); ++index) {
    if (given[index].is_sparse()) return Unsupported(what, " ", index, " is sparse");
    if (given[index].type() != expected[index].type()) {
      return Invalid(what, " ", index, " is ", TypeName(given[index].type()), ", not ",
                     TypeName(expected[index].type()));
    }
  }
  return absl::OkStatus();
}

bool SameShapes(const Tensors& a, const Tensors& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](TensorView x, TensorView y) { return x.shape() == y.shape(); });
}

absl::Status CopyValues(TensorView from, TensorView to) {
  if (from.raw() == to.raw()) return absl::OkStatus();
  // These may be the Flex delegate's references to its own objects, which it accepts only from
  // tensors that name it.
  const bool is_handle = to.type() == kTfLiteVariant || to.type() == kTfLiteResource;
  if (is_handle && to.is_dynamic()) to.raw()->delegate = from.raw()->delegate;
  // Their size, and that of strings, does not follow from the shape.
  if ((is_handle || to.type() == kTfLiteString) &&
      TfLiteTensorRealloc(from.bytes(), to.raw()) != kTfLiteOk) {
    return OverLimit("out of memory for tensor '", to.name(), "'");
  }
  const bool has_data = from.data<char>() != nullptr && to.data<char>() != nullptr;
  if (from.bytes() != to.bytes() || (from.bytes() > 0 && !has_data)) {
    return Invalid("tensor '", from.name(), "' cannot be copied to '", to.name(), "'");
  }
  std::copy_n(from.data<const char>(), from.bytes(), to.data<char>());
  return absl::OkStatus();
}

absl::Status SetOutput(Op& op, int index, TensorView result) {
  const TensorView output = op.output(index);
  if (!op.running() || output.is_dynamic() ||
      AsSpan(output.raw()->dims) != AsSpan(result.raw()->dims)) {
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(index, result.shape()));
  }
  return op.running() ? CopyValues(result, output) : absl::OkStatus();
}

absl::Status SetOutputs(Op& op, const Tensors& results) {
  for (int index = 0; index < op.output_count(); ++index) {
    GEARBOX_RETURN_IF_ERROR(SetOutput(op, index, results[index]));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ReadCondition(TensorView condition) {
  GEARBOX_RETURN_IF_ERROR(CheckType("the condition", condition, {kTfLiteBool}));
  GEARBOX_RETURN_IF_ERROR(CheckElements("the condition", condition, 1));
  return *condition.data<const uint8_t>() != 0;
}

absl::StatusOr<Callee> Callee::Find(const Op& op, int subgraph_index) {
  core::Subgraph* subgraph = core::Subgraph::Of(op.context()).program().subgraph(subgraph_index);
  if (subgraph == nullptr) return Invalid("there is no subgraph ", subgraph_index);
  return Callee(*subgraph);
}

Tensors Callee::Views(const std::vector<int>& indices) const {
  Tensors tensors;
  tensors.reserve(indices.size());
  for (const int index : indices) tensors.emplace_back(&subgraph_->tensors()[index]);
  return tensors;
}

absl::Status Callee::Prepare(const Tensors& arguments) {
  const std::vector<int>& parameters = subgraph_->graph().inputs;
  GEARBOX_RETURN_IF_ERROR(CheckSameTypes("argument", arguments, Views(parameters)));
  for (size_t index = 0; index < arguments.size(); ++index) {
    GEARBOX_RETURN_IF_ERROR(
        subgraph_->ResizeInput(parameters[index], AsSpan(arguments[index].raw()->dims)));
  }
  return subgraph_->Allocate();
}

absl::StatusOr<bool> Callee::TryToPrepare(const Tensors& arguments) {
  absl::Status status = Prepare(arguments);
  if (status.ok()) return true;
  if (status.code() == core::kDelegateFailed || subgraph_->failed_delegate() != nullptr)
    return status;
  return false;
}

// The usual case in a loop, which Prepare would find out more slowly.
bool Callee::IsReadyFor(const Tensors& arguments) const {
  const auto fits = [this](TensorView argument, int index) {
    const TfLiteTensor& parameter = subgraph_->tensors()[index];
    return argument.type() == parameter.type && !argument.is_sparse() &&
           AsSpan(argument.raw()->dims) == AsSpan(parameter.dims);
  };
  const std::vector<int>& parameters = subgraph_->graph().inputs;
  return subgraph_->is_allocated() && !subgraph_->executor().busy() &&
         std::equal(arguments.begin(), arguments.end(), parameters.begin(), parameters.end(), fits);
}

absl::Status Callee::Call(const Tensors& arguments) {
  if (!IsReadyFor(arguments)) GEARBOX_RETURN_IF_ERROR(Prepare(arguments));
  core::Graph& graph = subgraph_->graph();
  for (size_t index = 0; index < arguments.size(); ++index) {
    GEARBOX_RETURN_IF_ERROR(
        CopyValues(arguments[index], TensorView(&graph.tensors[graph.inputs[index]])));
  }
  GEARBOX_RETURN_IF_ERROR(subgraph_->Invoke());
  for (const int output : graph.outputs) {
    GEARBOX_RETURN_IF_ERROR(graph.tensors.CopyFromBufferHandleIfStale(output));
  }
  return absl::OkStatus();
}

bool Callee::HasDynamicResult() const {
  const Tensors all = results();
  return std::any_of(all.begin(), all.end(), [](TensorView result) { return result.is_dynamic(); });
}

}  // namespace gearbox::kernels
