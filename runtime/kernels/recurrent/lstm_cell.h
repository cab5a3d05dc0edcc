#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "runtime/kernels/recurrent/cell.h"

namespace gearbox::kernels {

enum Gate : uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate, kGateCount };

// Where an LSTM's operands are among the inputs, and its options.
struct LstmSpec {
  // A place past the inputs of any op, so that the operand reads as omitted.
  static constexpr int kAbsent = 1000;

  int input_weights(int gate) const { return first_weights + gate; }
  int recurrent_weights(int gate) const { return first_weights + 4 + gate; }
  int peephole_weights(int gate) const {
    return gate == kCellGate ? kAbsent : first_weights + 8 + (gate == kOutputGate ? 2 : gate);
  }
  int bias(int gate) const { return first_weights + 11 + gate; }
  int projection_weights() const { return first_weights + 15; }
  int projection_bias() const { return first_weights + 16; }
  int cell_state() const { return output_state + 1; }
  int norm_weights(int gate) const { return first_norm_weights + gate; }
  int auxiliary_weights(int gate) const { return first_auxiliary_weights + gate; }

  int first_weights;
  int output_state;
  int first_norm_weights;
  int first_auxiliary_weights;
  TfLiteFusedActivation activation;
  float cell_clip;  // 0 for none, as with `projection_clip`.
  float projection_clip;
  bool asymmetric;
  bool diagonal = false;  // Recurrent weights may be float vectors that stand for diagonals.
};

// The structure of an LSTM, apart from its arithmetic. Without weights for the input gate, that
// gate is one minus the forget gate. Peepholes, layer normalisation and projection are optional.
class LstmCell : public Cell {
 public:
  explicit LstmCell(const LstmSpec& spec) : spec_(spec) {}

  absl::StatusOr<int64_t> Prepare(const Op& op, const CellSizes& sizes,
                                  ScratchPlan& scratch) override;
  absl::Status Begin(const Op& op) override;

 protected:
  struct Types {
    TypeSet weights;
    TypeSet peephole_weights;
    TfLiteType norm_weights;
    TypeSet bias;
    TfLiteType output_state;
    TfLiteType cell_state;
  };

  struct GateProducts {
    Projection input;
    Projection auxiliary;
    Projection recurrent;
  };

  // Also finds which of the optional parts are there.
  absl::Status CheckOperands(const Op& op, const Types& types);

  bool IsDiagonal(const Op& op, int gate) const {
    const TensorView weights = op.input(spec_.recurrent_weights(gate));
    return spec_.diagonal && weights.type() == kTfLiteFloat32 && weights.rank() == 1;
  }
  bool HasPeephole(int gate) const { return has_peepholes_ && gate != kCellGate; }

  // Room for a value of each gate of each cell; `T` has at most four bytes.
  template <typename T>
  T* GateValues(const Op& op, int gate) const {
    return reinterpret_cast<T*>(gate_values_.In(op) + gate * cells_);
  }

  const LstmSpec spec_;
  int first_gate_ = kInputGate;
  bool has_peepholes_ = false;
  bool has_norm_ = false;
  bool has_auxiliary_ = false;
  bool has_projection_ = false;
  int64_t cells_ = 0;
  int64_t outputs_ = 0;
  std::array<GateProducts, kGateCount> products_;
  Projection projection_;

 private:
  absl::Status CheckGateOperands(const Op& op, int gate, const Types& types) const;
  absl::Status PrepareGate(const Op& op, int gate, const CellSizes& sizes, ScratchPlan& scratch);

  ScratchArray<float> gate_values_;
};

// For float inputs, with float or 8-bit weights.
std::unique_ptr<Cell> MakeFloatLstmCell(const LstmSpec& spec);

// For int8 or int16 inputs and int8 weights, with 16-bit gates and cell state.
std::unique_ptr<Cell> MakeIntegerLstmCell(const LstmSpec& spec);

}  // namespace gearbox::kernels
