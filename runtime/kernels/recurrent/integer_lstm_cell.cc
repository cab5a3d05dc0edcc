// The LSTM with int8 weights, and int8 or int16 inputs. Gates are int16: in units of 2^-12 before
// their activation, and 2^-15 after. Five intermediate tensors give the scales of the four gates
// before layer normalisation, and of the hidden state.
//
// The step is that of lstm_cell.cc. It rounds and saturates at the same points as TFLite does,
// because the state carries any difference into every later step. The cell state's scale must be a
// power of two, so that updating it needs only shifts.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/quantization.h"
#include "runtime/kernels/recurrent/fixed_point.h"
#include "runtime/kernels/recurrent/lstm_cell.h"

namespace gearbox::kernels {
namespace {

constexpr int kHiddenIntermediate = 4;
constexpr int kGateFractionBits = 12;

// A bias of int64 is limited, far past where any result saturates, so that sums cannot overflow.
int64_t BiasAt(TensorView bias, int64_t index) {
  constexpr int64_t kMost = int64_t{1} << 62;
  if (!bias.present()) return 0;
  return bias.type() == kTfLiteInt32 ? bias.data<int32_t>()[index]
                                     : std::clamp(bias.data<int64_t>()[index], -kMost, kMost);
}

// Saturates to `type`, which is int8 or int16.
void StoreAt(TfLiteType type, void* values, int64_t index, int64_t value) {
  if (type == kTfLiteInt8) {
    static_cast<int8_t*>(values)[index] =
        static_cast<int8_t>(std::clamp<int64_t>(value, -128, 127));
  } else {
    static_cast<int16_t*>(values)[index] = SaturateToInt16(value);
  }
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
    type_ = op.input(0).type();
    const TypeSet bias = type_ == kTfLiteInt8 ? TypeSet{kTfLiteInt32} : kIndexTypes;
    GEARBOX_RETURN_IF_ERROR(CheckOperands(
        op, {{kTfLiteInt8}, {kTfLiteInt16}, kTfLiteInt16, bias, type_, kTfLiteInt16}));
    GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the input", op.input(0)));
    GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the output", op.output()));
    const int end = kHiddenIntermediate + (HiddenIsState() ? 0 : 1);
    for (int index = has_norm_ ? first_gate_ : kHiddenIntermediate; index < end; ++index) {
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
    char* state = ElementAt(op.input(spec_.output_state), batch * outputs_);
    int16_t* cell = op.input(spec_.cell_state()).data<int16_t>() + batch * cells_;
    for (int gate = first_gate_; gate < kOutputGate; ++gate) {
      ComputeGate(op, gate, input, state, cell);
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
    ComputeGate(op, kOutputGate, input, state, cell);
    ComputeState(op, cell, state);
    WriteOutput(op, state, output);
  }

 private:
  struct GateScales {
    FixedPointMultiplier input;
    FixedPointMultiplier recurrent;
    FixedPointMultiplier peephole;
    FixedPointMultiplier norm;
    double variance_floor = 1;  // Stands in for a variance of 0.
  };

  // With int8, TFLite reads the intermediate tensor even if there is no projection.
  bool HiddenIsState() const { return type_ == kTfLiteInt16 && !has_projection_; }
  TensorView Hidden(const Op& op) const {
    return HiddenIsState() ? op.input(spec_.output_state) : op.intermediate(kHiddenIntermediate);
  }

  void WriteOutput(const Op& op, const void* state, void* output) const {
    const TensorView from = op.input(spec_.output_state);
    if (type_ == kTfLiteInt8 || SameTypeAndQuantization(from, op.output())) {
      std::memcpy(output, state, BytesFor(type_, outputs_));
      return;
    }
    const FixedPointMultiplier rescale(double{from.scale()} / op.output().scale());
    for (int64_t i = 0; i < outputs_; ++i) {
      const int64_t value =
          rescale.Apply(static_cast<const int16_t*>(state)[i] - from.zero_point());
      StoreAt(type_, output, i, value + op.output().zero_point());
    }
  }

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
    const float hidden = Hidden(op).scale();
    hidden_scale_ = FixedPointMultiplier(0x1p-30F / hidden);
    if (has_projection_) {
      projection_scale_ = FixedPointMultiplier(scale(spec_.projection_weights()) * hidden / state);
    }
    cell_range_ = ClipRange(spec_.cell_clip, scale(spec_.cell_state()), 32767);
    projection_range_ =
        ClipRange(spec_.projection_clip, op.output().scale(), type_ == kTfLiteInt8 ? 127 : 32767);
  }

  void ComputeGate(const Op& op, int gate, const void* input, const void* state,
                   const int16_t* cell) const {
    auto* values = GateValues<int16_t>(op, gate);
    const GateScales& scales = scales_[gate];
    const TensorView bias = op.input(spec_.bias(gate));
    const int64_t* from_input =
        products_[gate].input.WideSums(op, type_, input, op.input(0).zero_point());
    const int64_t* from_state = products_[gate].recurrent.WideSums(
        op, type_, state, op.input(spec_.output_state).zero_point());
    for (int64_t i = 0; i < cells_; ++i) {
      const int64_t first = SaturateToInt16(
          scales.input.ApplyWide(from_input[i] + (has_norm_ ? 0 : BiasAt(bias, i))));
      values[i] = SaturateToInt16(first + scales.recurrent.ApplyWide(from_state[i]));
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
  void Normalize(const int16_t* weights, TensorView bias, const GateScales& scales,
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
      const int64_t weighted = standard * weights[i] + BiasAt(bias, i);
      const int64_t rounded = (weighted + (weighted > 0 ? 512 : -512)) / 1024;
      values[i] = SaturateToInt16(scales.norm.ApplyWide(rounded));
    }
  }

  void ComputeState(const Op& op, const int16_t* cell, void* state) const {
    const int16_t* output_gate = GateValues<int16_t>(op, kOutputGate);
    void* hidden = has_projection_ ? GateValues<int16_t>(op, kCellGate) : state;
    const int32_t zero_point = Hidden(op).zero_point();
    for (int64_t i = 0; i < cells_; ++i) {
      const int64_t value =
          hidden_scale_.Apply(output_gate[i] * FixedPointTanh(cell[i], cell_bits_));
      StoreAt(type_, hidden, i, value + zero_point);
    }
    if (!has_projection_) return;
    const int64_t* sums = projection_.WideSums(
        op, type_, hidden,
        type_ == kTfLiteInt8 ? static_cast<int8_t>(zero_point) : static_cast<int16_t>(zero_point));
    const TensorView bias = op.input(spec_.projection_bias());
    const int64_t state_zero_point = op.input(spec_.output_state).zero_point();
    for (int64_t i = 0; i < outputs_; ++i) {
      const int64_t value = projection_scale_.ApplyWide(sums[i] + BiasAt(bias, i));
      StoreAt(type_, state, i, projection_range_.Clamp(value + state_zero_point));
    }
  }

  TfLiteType type_ = kTfLiteInt8;  // Of the input, the output and its state.
  int cell_bits_ = 0;              // The cell state's fractional bits.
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
