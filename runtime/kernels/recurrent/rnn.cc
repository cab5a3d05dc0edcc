// RNN, UNIDIRECTIONAL_SEQUENCE_RNN and BIDIRECTIONAL_SEQUENCE_RNN.
//
// One step is h = activation(W x + R h + bias). It is summed in the output's row and only then
// copied to the state, since the product with R needs all of the old state.

#include <algorithm>

#include "runtime/kernels/recurrent/sequence_kernel.h"

namespace gearbox::kernels {
namespace {

// Its inputs are consecutive: weights, recurrent weights, bias and state.
class RnnCell final : public Cell {
 public:
  // `auxiliary` is the place of optional weights for an auxiliary input.
  template <typename Params>
  RnnCell(const Params& params, int first, int auxiliary)
      : activation_(params.activation),
        asymmetric_(params.asymmetric_quantize_inputs),
        first_(first),
        auxiliary_weights_(auxiliary) {}

  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckWeights(op, first_, kFloatOrDynamicWeights));
    GEARBOX_RETURN_IF_ERROR(CheckWeights(op, recurrent_weights(), kFloatOrDynamicWeights));
    if (HasAuxiliary(op)) {
      GEARBOX_RETURN_IF_ERROR(CheckWeights(op, auxiliary_weights_, kFloatOrDynamicWeights));
    }
    GEARBOX_RETURN_IF_ERROR(CheckInputType(op, bias(), {kTfLiteFloat32}));
    return CheckState(op, state(), kTfLiteFloat32);
  }

  absl::StatusOr<int64_t> Prepare(const Op& op, const CellSizes& sizes,
                                  ScratchPlan& scratch) override {
    GEARBOX_ASSIGN_OR_RETURN(units_, RowsOfInput(op, first_));
    GEARBOX_RETURN_IF_ERROR(input_.Prepare(op, first_, units_, sizes.inputs, scratch));
    GEARBOX_RETURN_IF_ERROR(recurrent_.Prepare(op, recurrent_weights(), units_, units_, scratch));
    if (HasAuxiliary(op)) {
      GEARBOX_RETURN_IF_ERROR(
          auxiliary_.Prepare(op, auxiliary_weights_, units_, sizes.auxiliary_inputs, scratch));
    }
    GEARBOX_RETURN_IF_ERROR(CheckInputShape(op, bias(), {units_}));
    GEARBOX_RETURN_IF_ERROR(FitState(op, state(), sizes.batches, units_));
    GEARBOX_RETURN_IF_ERROR(CheckInputShape(op, state(), {sizes.batches, units_}));
    return units_;
  }

  absl::Status Begin(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(input_.Begin(op));
    GEARBOX_RETURN_IF_ERROR(auxiliary_.Begin(op));
    return recurrent_.Begin(op);
  }

  void Step(const Op& op, int64_t batch, const void* input, const void* auxiliary,
            void* output) override {
    auto* values = static_cast<float*>(output);
    float* previous = op.input(state()).data<float>() + batch * units_;
    std::copy_n(op.input(bias()).data<float>(), units_, values);
    input_.AddTo(op, static_cast<const float*>(input), asymmetric_, values);
    if (HasAuxiliary(op)) {
      auxiliary_.AddTo(op, static_cast<const float*>(auxiliary), asymmetric_, values);
    }
    recurrent_.AddTo(op, previous, asymmetric_, values);
    Activate(activation_, values, units_);
    std::copy_n(values, units_, previous);
  }

 private:
  int recurrent_weights() const { return first_ + 1; }
  int bias() const { return first_ + 2; }
  int state() const { return first_ + 3; }
  bool HasAuxiliary(const Op& op) const { return op.input(auxiliary_weights_).present(); }

  TfLiteFusedActivation activation_;
  bool asymmetric_;
  int first_;
  int auxiliary_weights_;
  int64_t units_ = 0;
  Projection input_;
  Projection auxiliary_;
  Projection recurrent_;
};

// The places are those of the bidirectional op, of which the others have the first five inputs.
enum Input : uint8_t {
  kForward = 1,
  kBackward = 5,
  kSecondInput = 9,
  kForwardAuxiliary,
  kBackwardAuxiliary,
};

class Rnn final : public SequenceKernel {
  absl::StatusOr<Layer> Describe(const Op& op) const override {
    return Layer{Layer::Layout::kOneStep, std::make_unique<RnnCell>(op.options<TfLiteRNNParams>(),
                                                                    kForward, kForwardAuxiliary)};
  }
};

class SequenceRnn final : public SequenceKernel {
  absl::StatusOr<Layer> Describe(const Op& op) const override {
    const auto& params = op.options<TfLiteSequenceRNNParams>();
    return Layer{Layer::SequenceLayout(params.time_major),
                 std::make_unique<RnnCell>(params, kForward, kForwardAuxiliary)};
  }
};

class BidirectionalRnn final : public SequenceKernel {
  absl::StatusOr<Layer> Describe(const Op& op) const override {
    const auto& params = op.options<TfLiteBidirectionalSequenceRNNParams>();
    return Layer{Layer::SequenceLayout(params.time_major),
                 std::make_unique<RnnCell>(params, kForward, kForwardAuxiliary),
                 std::make_unique<RnnCell>(params, kBackward, kBackwardAuxiliary),
                 params.merge_outputs,
                 kSecondInput,
                 op.input(kForwardAuxiliary).present()};
  }
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(RNN, kRecurrent.Inputs(5), Rnn)
GEARBOX_KERNEL(UNIDIRECTIONAL_SEQUENCE_RNN, kRecurrent.Inputs(5), SequenceRnn)
GEARBOX_KERNEL(BIDIRECTIONAL_SEQUENCE_RNN, kRecurrent.Inputs(9, 12).Outputs(1, 2), BidirectionalRnn)
