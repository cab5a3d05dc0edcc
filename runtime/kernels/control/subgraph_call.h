// Passing values between a control-flow op and the subgraphs that it calls.

#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/core/subgraph.h"
#include "runtime/kernels/framework/op.h"

namespace gearbox::kernels {

using Tensors = std::vector<TensorView>;

// The op's inputs from position `first` on, and its outputs.
Tensors InputsOf(const Op& op, int first = 0);
Tensors OutputsOf(const Op& op);

// Checks that two lists have the same length and types.
absl::Status CheckSameTypes(absl::string_view what, const Tensors& given, const Tensors& expected);

// Copies values between tensors of one type and shape.
absl::Status CopyValues(TensorView from, TensorView to);

// Gives one of the op's outputs the shape, and during a run also the values, of `result`.
absl::Status SetOutput(Op& op, int index, TensorView result);
absl::Status SetOutputs(Op& op, const Tensors& results);

// Whether `condition`, a bool tensor of one element, holds.
absl::StatusOr<bool> ReadCondition(TensorView condition);

// A subgraph as a function. Several ops may call the same one, with different shapes.
class Callee {
 public:
  static absl::StatusOr<Callee> Find(const Op& op, int subgraph_index);

  // Resizes the parameters to the shapes of `arguments`, and makes the subgraph ready to run.
  absl::Status Prepare(const Tensors& arguments);
  // As Prepare, but false if the subgraph cannot take these shapes, which is an error only if it
  // comes to run: a condition often guards it from just those. A delegate's failure is an error.
  absl::StatusOr<bool> TryToPrepare(const Tensors& arguments);
  // Prepares and runs. The results last until the next call.
  absl::Status Call(const Tensors& arguments);

  TensorView result(int position) const {
    return TensorView(&subgraph_->tensors()[subgraph_->graph().outputs[position]]);
  }
  // Whether it returns that parameter unchanged, in the same position.
  bool PassesOn(int position) const {
    return subgraph_->graph().outputs[position] == subgraph_->graph().inputs[position] &&
           !result(position).is_variable();
  }
  Tensors results() const { return Views(subgraph_->graph().outputs); }
  bool HasDynamicResult() const;

 private:
  explicit Callee(core::Subgraph& subgraph) : subgraph_(&subgraph) {}
  bool IsReadyFor(const Tensors& arguments) const;
  Tensors Views(const std::vector<int>& indices) const;

  core::Subgraph* subgraph_;
};

bool SameShapes(const Tensors& a, const Tensors& b);

}  // namespace gearbox::kernels
