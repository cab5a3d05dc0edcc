// LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM and BIDIRECTIONAL_SEQUENCE_LSTM.
//
// The three ops have the same cell, and list its operands at different positions. This file only
// turns each op's positions and options into an LstmSpec. The arithmetic is in lstm_cell.cc and
// integer_lstm_cell.cc, and the loop over time is in sequence_kernel.cc.

#include "runtime/kernels/recurrent/lstm_cell.h"
#include "runtime/kernels/recurrent/sequence_kernel.h"

namespace gearbox::kernels {
namespace {

template <typename Params>
LstmSpec Spec(const Params& params, int weights, int state, int norm, int auxiliary) {
  return {weights,
          state,
          norm,
          auxiliary,
          params.activation,
          params.cell_clip,
          params.proj_clip,
          params.asymmetric_quantize_inputs};
}

template <typename Params>
LstmSpec OneWaySpec(const Params& params) {
  return Spec(params, /*weights=*/1, /*state=*/18, /*norm=*/20, LstmSpec::kAbsent);
}

std::unique_ptr<Cell> MakeCell(const Op& op, const LstmSpec& spec) {
  return op.input(0).type() == kTfLiteFloat32 ? MakeFloatLstmCell(spec) : MakeIntegerLstmCell(spec);
}

class Lstm final : public SequenceKernel {
  absl::StatusOr<Layer> Describe(const Op& op) const override {
    const auto& params = op.options<TfLiteLSTMParams>();
    if (params.kernel_type != kTfLiteLSTMFullKernel) {
      return Unsupported("only the FULL kernel type is implemented");
    }
    return Layer{Layer::Layout::kOneStep, MakeCell(op, OneWaySpec(params))};
  }
};

class SequenceLstm final : public SequenceKernel {
  absl::StatusOr<Layer> Describe(const Op& op) const override {
    const auto& params = op.options<TfLiteUnidirectionalSequenceLSTMParams>();
    LstmSpec spec = OneWaySpec(params);
    spec.diagonal = params.diagonal_recurrent_tensors;
    return Layer{Layer::SequenceLayout(params.time_major), MakeCell(op, spec)};
  }
};

class BidirectionalLstm final : public SequenceKernel {
  absl::StatusOr<Layer> Describe(const Op& op) const override {
    const auto& params = op.options<TfLiteBidirectionalSequenceLSTMParams>();
    const LstmSpec forward =
        Spec(params, /*weights=*/1, /*state=*/35, LstmSpec::kAbsent, /*auxiliary=*/40);
    const LstmSpec backward =
        Spec(params, /*weights=*/18, /*state=*/37, LstmSpec::kAbsent, /*auxiliary=*/44);
    return Layer{Layer::SequenceLayout(params.time_major),
                 MakeFloatLstmCell(forward),
                 MakeFloatLstmCell(backward),
                 params.merge_outputs,
                 /*second_input=*/39,
                 op.input(forward.auxiliary_weights(kForgetGate)).present()};
  }
};

// Optional inputs are scattered among the others, so the cells check which are present.
constexpr Signature kOneWay =
    kRecurrent.Inputs(1, 24).Types({kTfLiteFloat32, kTfLiteInt8, kTfLiteInt16});

}  // namespace
}  // namespace gearbox::kernels

// The BASIC kernel type has four outputs; letting it in gets it a clearer refusal.
GEARBOX_KERNEL(LSTM, kOneWay.Outputs(1, 4), Lstm)
GEARBOX_KERNEL(UNIDIRECTIONAL_SEQUENCE_LSTM, kOneWay, SequenceLstm)
GEARBOX_KERNEL(BIDIRECTIONAL_SEQUENCE_LSTM, kRecurrent.Inputs(1, 48).Outputs(1, 2),
               BidirectionalLstm)
