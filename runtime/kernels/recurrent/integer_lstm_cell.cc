// The LSTM with int8 inputs and weights. Gates are int16: in units of 2^-12 before their
// activation, and 2^-15 after. Five intermediate tensors give the scales of the four gates before
// layer normalisation, and of the hidden state.
//
// The step is that of lstm_cell.cc. It rounds and saturates at the same points as TFLite does,
// because the state carries any difference into every later step. The cell state's scale must be a
// power of two, so that updating it needs only shifts.

#include <algorithm>
#include <cmath>

#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/quantization.h"
#include "runtime/kernels/recurrent/fixed_point.h"
#include "runtime/kernels/recurrent/lstm_cell.h"

namespace gearbox::kernels {
namespace {

constexpr int kHiddenIntermediate = 4;
constexpr int kGateFractionBits = 12;

int32_t WrappingAdd(int32_t a, int32_t b) {
  return static_cast<int32_t>(static_cast<uint32_t>(a) + static_cast<uint32_t>(b));
}

// The stored values within a clip of zero, or all up to `most` if there is no clip.
Range<int64_t> ClipRange(float clip, float scale, int most) {
  const auto limit = static_cast<int64_t>(std::min(clip / scale, static_cast<float>(most)));
  return limit > 0 ? Range<int64_t>{-limit, limit} : Range<int64_t>{-most - 1, most};
}

class IntegerLstmCell final : public LstmCell {
 public:
  using LstmCell::LstmCell;

  absl::Status CheckTypes(const Op& op) override {
    if (op.intermediate(kHiddenIntermediate + 1).present()) {
      return Unsupported("the integer LSTM with 8-bit gates is not implemented");
    }
    GEARBOX_RETURN_IF_ERROR(CheckOperands(
        op,
        {{kTfLiteInt8}, {kTfLiteInt16}, kTfLiteInt16, kTfLiteInt32, kTfLiteInt8, kTfLiteInt16}));
    GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the input", op.input(0)));
    GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the output", op.output()));
    for (int index = has_norm_ ? first_gate_ : kHiddenIntermediate; index <= kHiddenIntermediate;
         ++index) {
      GEARBOX_RETURN_IF_ERROR(
          CheckPerTensorQuantized(absl::StrCat("intermediate ", index), op.intermediate(index)));
    }
    const float cell_scale = op.input(spec_.cell_state()).scale();
    const float bits = -std::log2(cell_scale);
    if (std::abs(bits - std::round(bits)) > 1e-3F || bits < 8.5F || bits > 15.5F) {
      return Unsupported("the cell state's scale is ", cell_scale,
                         ", but must be a power of two from 2^-15 to 2^-9");
    }
    cell_bits_ = static_cast<int>(std::round(bits));
    ReadScales(op);
    return absl::OkStatus();
  }

  void Step(const Op& op, int64_t batch, const void* input, const void* /*auxiliary*/,
            void* output) override {
    const auto* values = static_cast<const int8_t*>(input);
    int8_t* state = op.input(spec_.output_state).data<int8_t>() + batch * outputs_;
    int16_t* cell = op.input(spec_.cell_state()).data<int16_t>() + batch * cells_;
    for (int gate = first_gate_; gate < kOutputGate; ++gate) {
      ComputeGate(op, gate, values, state, cell);
    }
    const int16_t* input_gate = GateValues<int16_t>(op, kInputGate);
    const int16_t* forget_gate = GateValues<int16_t>(op, kForgetGate);
    const int16_t* cell_gate = GateValues<int16_t>(op, kCellGate);
    for (int64_t i = 0; i < cells_; ++i) {
      const int32_t share = first_gate_ == kInputGate ? input_gate[i] : 32767 - forget_gate[i];
      cell[i] = static_cast<int16_t>(
          cell_range_.Clamp(RoundingShift(cell[i] * forget_gate[i], 15) +
                            RoundingShift(cell_gate[i] * share, 30 - cell_bits_)));
    }
    ComputeGate(op, kOutputGate, values, state, cell);
    ComputeState(op, cell, state);
    std::copy_n(state, outputs_, static_cast<int8_t*>(output));
  }

 private:
  struct GateScales {
    FixedPointMultiplier input;
    FixedPointMultiplier recurrent;
    FixedPointMultiplier peephole;
    FixedPointMultiplier norm;
    double variance_floor = 1;  // Stands in for a variance of 0.
  };

  void ReadScales(const Op& op) {
    const auto scale = [&op](int index) { return op.input(index).scale(); };
    const float state = scale(spec_.output_state);
    for (int gate = first_gate_; gate < kGateCount; ++gate) {
      const float unit =
          has_norm_ ? op.intermediate(gate).scale() : 1.0F / (1 << kGateFractionBits);
      GateScales& scales = scales_[gate];
      scales.input = FixedPointMultiplier(scale(spec_.input_weights(gate)) * scale(0) / unit);
      scales.recurrent = FixedPointMultiplier(scale(spec_.recurrent_weights(gate)) * state / unit);
      if (HasPeephole(gate)) {
        scales.peephole = FixedPointMultiplier(
            std::ldexp(scale(spec_.peephole_weights(gate)), -cell_bits_) / unit);
      }
      if (has_norm_) {
        const float norm = scale(spec_.norm_weights(gate));
        scales.norm = FixedPointMultiplier(std::ldexp(norm, kGateFractionBits));
        scales.variance_floor = std::max(1.0F, std::floor(10000 * norm));
      }
    }
    const float hidden = op.intermediate(kHiddenIntermediate).scale();
    hidden_scale_ = FixedPointMultiplier(0x1p-30F / hidden);
    if (has_projection_) {
      projection_scale_ = FixedPointMultiplier(scale(spec_.projection_weights()) * hidden / state);
    }
    cell_range_ = ClipRange(spec_.cell_clip, scale(spec_.cell_state()), 32767);
    projection_range_ = ClipRange(spec_.projection_clip, op.output().scale(), 127);
  }

  void ComputeGate(const Op& op, int gate, const int8_t* input, const int8_t* state,
                   const int16_t* cell) const {
    auto* values = GateValues<int16_t>(op, gate);
    const GateScales& scales = scales_[gate];
    const int32_t* bias = op.input(spec_.bias(gate)).data<int32_t>();
    const int32_t* from_input = products_[gate].input.Sums(op, input, op.input(0).zero_point());
    const int32_t* from_state =
        products_[gate].recurrent.Sums(op, state, op.input(spec_.output_state).zero_point());
    for (int64_t i = 0; i < cells_; ++i) {
      const int64_t first =
          SaturateToInt16(scales.input.Apply(WrappingAdd(from_input[i], has_norm_ ? 0 : bias[i])));
      values[i] = SaturateToInt16(first + scales.recurrent.Apply(from_state[i]));
    }
    if (HasPeephole(gate)) {
      const int16_t* weights = op.input(spec_.peephole_weights(gate)).data<int16_t>();
      for (int64_t i = 0; i < cells_; ++i) {
        values[i] =
            SaturateToInt16(int64_t{values[i]} + scales.peephole.Apply(weights[i] * cell[i]));
      }
    }
    if (has_norm_)
      Normalize(op.input(spec_.norm_weights(gate)).data<int16_t>(), bias, scales, values);
    for (int64_t i = 0; i < cells_; ++i) {
      values[i] = gate == kCellGate ? FixedPointTanh(values[i], kGateFractionBits)
                                    : FixedPointSigmoid(values[i]);
    }
  }

  // The mean and the standardised values have ten fractional bits.
  void Normalize(const int16_t* weights, const int32_t* bias, const GateScales& scales,
                 int16_t* values) const {
    int64_t sum = 0;
    int64_t squares = 0;
    for (int64_t i = 0; i < cells_; ++i) {
      sum += values[i];
      squares += int64_t{values[i]} * values[i];
    }
    const int64_t mean = sum * 1024 / cells_;
    const int64_t variance = (squares * ((1 << 20) / cells_) - mean * mean) / (1 << 20);
    const FixedPointMultiplier standardize(
        1 / std::sqrt(variance < 1 ? scales.variance_floor : static_cast<double>(variance)));
    for (int64_t i = 0; i < cells_; ++i) {
      const int64_t standard = standardize.Apply(static_cast<int32_t>(values[i] * 1024L - mean));
      const int64_t weighted = standard * weights[i] + bias[i];
      const int64_t rounded = (weighted + (weighted > 0 ? 512 : -512)) / 1024;
      values[i] = SaturateToInt16(scales.norm.Apply(static_cast<int32_t>(rounded)));
    }
  }

  void ComputeState(const Op& op, const int16_t* cell, int8_t* state) const {
    const int16_t* output_gate = GateValues<int16_t>(op, kOutputGate);
    int8_t* hidden = has_projection_ ? GateValues<int8_t>(op, kCellGate) : state;
    const int32_t zero_point = op.intermediate(kHiddenIntermediate).zero_point();
    for (int64_t i = 0; i < cells_; ++i) {
      const int64_t value =
          hidden_scale_.Apply(output_gate[i] * FixedPointTanh(cell[i], cell_bits_));
      hidden[i] = static_cast<int8_t>(std::clamp<int64_t>(value + zero_point, -128, 127));
    }
    if (!has_projection_) return;
    const int32_t* sums = projection_.Sums(op, hidden, static_cast<int8_t>(zero_point));
    const TensorView bias = op.input(spec_.projection_bias());
    const int64_t state_zero_point = op.input(spec_.output_state).zero_point();
    for (int64_t i = 0; i < outputs_; ++i) {
      const int32_t sum = WrappingAdd(sums[i], bias.present() ? bias.data<int32_t>()[i] : 0);
      state[i] = static_cast<int8_t>(
          projection_range_.Clamp(projection_scale_.Apply(sum) + state_zero_point));
    }
  }

  int cell_bits_ = 0;  // The cell state's fractional bits.
  std::array<GateScales, kGateCount> scales_;
  FixedPointMultiplier hidden_scale_;
  FixedPointMultiplier projection_scale_;
  Range<int64_t> cell_range_ = {};
  Range<int64_t> projection_range_ = {};
};

}  // namespace

std::unique_ptr<Cell> MakeIntegerLstmCell(const LstmSpec& spec) {
  return std::make_unique<IntegerLstmCell>(spec);
}

}  // namespace gearbox::kernels
