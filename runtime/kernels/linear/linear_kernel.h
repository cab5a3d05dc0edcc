#pragma once

#include <cstdint>

#include "runtime/c/views/window.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/linear/arithmetic.h"
#include "runtime/kernels/linear/output_stage.h"
#include "runtime/kernels/linear/scratch.h"
#include "runtime/kernels/linear/small_code.h"
#include "runtime/kernels/linear/volume.h"

namespace gearbox::kernels {

// What convolutions and matrix products share. Each stages its activations, sums their products
// with weights, and hands the sums to the output stage.
class LinearKernel : public Kernel {
 public:
  GEARBOX_SMALL_CODE absl::Status CheckTypes(const Op& op) override {
    const Operands operands = OperandsOf(op);
    GEARBOX_ASSIGN_OR_RETURN(arithmetic_, ChooseArithmetic(operands, OtherOutputs(operands)));
    return absl::OkStatus();
  }

  bool ReadsHalves(int input) const override { return input == 1; }

 protected:
  struct Staged {
    const char* values;
    float scale;
  };

  virtual Operands OperandsOf(const Op& op) const = 0;
  // As for ChooseArithmetic.
  virtual TypeSet OtherOutputs(const Operands& /*operands*/) const { return {}; }

  Arithmetic arithmetic() const { return arithmetic_; }
  int64_t staged_bytes() const { return StagedBytes(arithmetic_); }

  // For Prepare. The innermost axis of `shape` holds the channels.
  GEARBOX_SMALL_CODE absl::Status SetOutput(Op& op, const Shape& shape) {
    output_stage_.Reset();
    GEARBOX_RETURN_IF_ERROR(CheckChannels(OperandsOf(op), shape.last()));
    return op.SetOutputShape(shape);
  }

  // For Prepare: makes room to stage `count` activations at once.
  void PlanStaging(ScratchPlan& scratch, int64_t count) {
    staged_ = scratch.Add<char>(arithmetic_ == Arithmetic::kFloat ? 0 : count, staged_bytes());
  }

  // Stages `count` values of the input's type, starting at element `place` of the room for them.
  Staged StageValues(const Op& op, TensorView input, const char* values, int64_t count,
                     bool asymmetric, int64_t place = 0) const {
    if (arithmetic_ == Arithmetic::kFloat) return {values, 1};
    char* staged = staged_.In(op) + place * staged_bytes();
    return {staged, Stage(arithmetic_, input, values, count, asymmetric, staged)};
  }

  absl::Status BeginOutput(const Operands& operands) {
    return output_stage_.Begin(operands, arithmetic_);
  }
  void WriteOutput(const OutputStage::Block& block) const { output_stage_.Write(block); }

 private:
  Arithmetic arithmetic_ = Arithmetic::kFloat;
  ScratchArray<char> staged_;
  OutputStage output_stage_;
};

// The window of a 2D convolution, whose input is NHWC and whose filter is [_, height, width, _].
template <typename Params>
GEARBOX_SMALL_CODE absl::StatusOr<Volume> SlideFilter2D(const Params& params, TensorView input,
                                                        TensorView filter) {
  GEARBOX_RETURN_IF_ERROR(CheckRank("the input", input, 4));
  GEARBOX_RETURN_IF_ERROR(CheckRank("the filter", filter, 4));
  Volume window;
  GEARBOX_ASSIGN_OR_RETURN(
      window.height, SlideWindow(params.padding, input.dim(1), filter.dim(1), params.stride_height,
                                 params.dilation_height_factor));
  GEARBOX_ASSIGN_OR_RETURN(
      window.width, SlideWindow(params.padding, input.dim(2), filter.dim(2), params.stride_width,
                                params.dilation_width_factor));
  return window;
}

[[gnu::cold]] inline absl::Status ChannelMismatch(TensorView input, TensorView filter) {
  return Invalid("a filter of shape ", filter.shape(),
                 " does not fit the channels of an input of shape ", input.shape());
}

}  // namespace gearbox::kernels
