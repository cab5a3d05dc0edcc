// The checks that all LSTM cells share, and the float cell. With input x, output state h and cell
// state c, one step is:
//
//   gate = activation(W x + R h + peephole * c + bias), for each of the four gates
//   c    = forget_gate * c + input_gate * cell_gate
//   h    = projection(output_gate * activation(c))
//
// Layer normalisation, if there is any, comes before the bias. The output gate is computed last,
// because its peephole reads the new c. With 8-bit weights, each product quantises its vector
// first, and all else stays in float.

#include "runtime/kernels/recurrent/lstm_cell.h"

#include <algorithm>
#include <cmath>

#include "runtime/kernels/framework/checks.h"

namespace gearbox::kernels {
namespace {

// Scales the values to a mean of 0 and a variance of 1.
void Standardize(float* values, int64_t count) {
  constexpr float kEpsilon = 1e-8F;
  float mean = 0;
  for (int64_t i = 0; i < count; ++i) mean += values[i];
  mean /= static_cast<float>(count);
  float squares = 0;
  for (int64_t i = 0; i < count; ++i) squares += (values[i] - mean) * (values[i] - mean);
  const float scale = 1 / std::sqrt(squares / static_cast<float>(count) + kEpsilon);
  for (int64_t i = 0; i < count; ++i) values[i] = (values[i] - mean) * scale;
}

void Clip(float limit, float* values, int64_t count) {
  if (limit <= 0) return;
  for (int64_t i = 0; i < count; ++i) values[i] = std::clamp(values[i], -limit, limit);
}

void AddProducts(TensorView weights, const float* values, int64_t count, float* totals) {
  for (int64_t i = 0; i < count; ++i) totals[i] += WeightAt(weights, i) * values[i];
}

class FloatLstmCell final : public LstmCell {
 public:
  using LstmCell::LstmCell;

  absl::Status CheckTypes(const Op& op) override {
    return CheckOperands(op, {kFloatOrDynamicWeights,
                              kFloatOrDynamicWeights,
                              kTfLiteFloat32,
                              {kTfLiteFloat32},
                              kTfLiteFloat32,
                              kTfLiteFloat32});
  }

  void Step(const Op& op, int64_t batch, const void* input, const void* auxiliary,
            void* output) override {
    const Vectors vectors = {static_cast<const float*>(input), static_cast<const float*>(auxiliary),
                             op.input(spec_.output_state).data<float>() + batch * outputs_,
                             op.input(spec_.cell_state()).data<float>() + batch * cells_};
    for (int gate = first_gate_; gate < kOutputGate; ++gate) ComputeGate(op, gate, vectors);
    const float* input_gate = GateValues<float>(op, kInputGate);
    const float* forget_gate = GateValues<float>(op, kForgetGate);
    float* cell_gate = GateValues<float>(op, kCellGate);
    for (int64_t i = 0; i < cells_; ++i) {
      const float share = first_gate_ == kInputGate ? input_gate[i] : 1 - forget_gate[i];
      vectors.cell[i] = vectors.cell[i] * forget_gate[i] + cell_gate[i] * share;
    }
    Clip(spec_.cell_clip, vectors.cell, cells_);

    // The output gate's peephole sees the new cell state.
    ComputeGate(op, kOutputGate, vectors);
    float* hidden = cell_gate;
    std::copy_n(vectors.cell, cells_, hidden);
    Activate(spec_.activation, hidden, cells_);
    const float* output_gate = GateValues<float>(op, kOutputGate);
    for (int64_t i = 0; i < cells_; ++i) hidden[i] *= output_gate[i];
    Project(op, hidden, vectors.state);
    std::copy_n(vectors.state, outputs_, static_cast<float*>(output));
  }

 private:
  struct Vectors {
    const float* input;
    const float* auxiliary;
    float* state;
    float* cell;
  };

  void ComputeGate(const Op& op, int gate, const Vectors& vectors) const {
    float* values = GateValues<float>(op, gate);
    const float* bias = op.input(spec_.bias(gate)).data<float>();
    for (int64_t i = 0; i < cells_; ++i) values[i] = has_norm_ ? 0 : bias[i];
    const GateProducts& products = products_[gate];
    products.input.AddTo(op, vectors.input, spec_.asymmetric, values);
    if (has_auxiliary_) products.auxiliary.AddTo(op, vectors.auxiliary, spec_.asymmetric, values);
    if (IsDiagonal(op, gate)) {
      AddProducts(op.input(spec_.recurrent_weights(gate)), vectors.state, cells_, values);
    } else {
      products.recurrent.AddTo(op, vectors.state, spec_.asymmetric, values);
    }
    if (HasPeephole(gate)) {
      AddProducts(op.input(spec_.peephole_weights(gate)), vectors.cell, cells_, values);
    }
    if (has_norm_) {
      Standardize(values, cells_);
      const float* weights = op.input(spec_.norm_weights(gate)).data<float>();
      for (int64_t i = 0; i < cells_; ++i) values[i] = values[i] * weights[i] + bias[i];
    }
    Activate(gate == kCellGate ? spec_.activation : kTfLiteActSigmoid, values, cells_);
  }

  void Project(const Op& op, const float* hidden, float* state) const {
    if (!has_projection_) {
      std::copy_n(hidden, cells_, state);
      return;
    }
    const TensorView bias = op.input(spec_.projection_bias());
    for (int64_t i = 0; i < outputs_; ++i) state[i] = bias.present() ? bias.data<float>()[i] : 0;
    projection_.AddTo(op, hidden, spec_.asymmetric, state);
    Clip(spec_.projection_clip, state, outputs_);
  }
};

}  // namespace

absl::Status LstmCell::CheckOperands(const Op& op, const Types& types) {
  for (const float clip : {spec_.cell_clip, spec_.projection_clip}) {
    if (std::isnan(clip) || clip < 0) return Invalid("a clip is ", clip, ", but must be 0 or more");
  }
  const auto has = [&op](int index) { return op.input(index).present(); };
  const bool has_input_gate =
      has(spec_.input_weights(kInputGate)) || has(spec_.recurrent_weights(kInputGate));
  first_gate_ = has_input_gate ? kInputGate : kForgetGate;
  has_peepholes_ =
      has(spec_.peephole_weights(kForgetGate)) || has(spec_.peephole_weights(kOutputGate));
  has_norm_ = has(spec_.norm_weights(kForgetGate));
  has_auxiliary_ = has(spec_.auxiliary_weights(kForgetGate));
  has_projection_ = has(spec_.projection_weights()) || has(spec_.projection_bias());
  for (int gate = first_gate_; gate < kGateCount; ++gate) {
    GEARBOX_RETURN_IF_ERROR(CheckGateOperands(op, gate, types));
  }
  if (has_projection_) {
    GEARBOX_RETURN_IF_ERROR(CheckWeights(op, spec_.projection_weights(), types.weights));
  }
  if (has(spec_.projection_bias())) {
    GEARBOX_RETURN_IF_ERROR(CheckInputType(op, spec_.projection_bias(), types.bias));
  }
  GEARBOX_RETURN_IF_ERROR(CheckState(op, spec_.output_state, types.output_state));
  return CheckState(op, spec_.cell_state(), types.cell_state);
}

absl::Status LstmCell::CheckGateOperands(const Op& op, int gate, const Types& types) const {
  GEARBOX_RETURN_IF_ERROR(CheckWeights(op, spec_.input_weights(gate), types.weights));
  GEARBOX_RETURN_IF_ERROR(CheckWeights(op, spec_.recurrent_weights(gate), types.weights));
  if (has_auxiliary_) {
    GEARBOX_RETURN_IF_ERROR(CheckWeights(op, spec_.auxiliary_weights(gate), types.weights));
  }
  if (HasPeephole(gate)) {
    GEARBOX_RETURN_IF_ERROR(CheckWeights(op, spec_.peephole_weights(gate), types.peephole_weights));
  }
  if (has_norm_) {
    GEARBOX_RETURN_IF_ERROR(CheckWeights(op, spec_.norm_weights(gate), {types.norm_weights}));
  }
  return CheckInputType(op, spec_.bias(gate), types.bias);
}

absl::StatusOr<int64_t> LstmCell::Prepare(const Op& op, const CellSizes& sizes,
                                          ScratchPlan& scratch) {
  GEARBOX_ASSIGN_OR_RETURN(cells_, RowsOfInput(op, spec_.input_weights(kOutputGate)));
  if (cells_ == 0) return Invalid("it has no cells");
  outputs_ = cells_;
  if (has_projection_) {
    GEARBOX_ASSIGN_OR_RETURN(outputs_, RowsOfInput(op, spec_.projection_weights()));
    GEARBOX_RETURN_IF_ERROR(
        projection_.Prepare(op, spec_.projection_weights(), outputs_, cells_, scratch));
  }
  if (op.input(spec_.projection_bias()).present()) {
    GEARBOX_RETURN_IF_ERROR(CheckInputShape(op, spec_.projection_bias(), {outputs_}));
  }
  for (int gate = first_gate_; gate < kGateCount; ++gate) {
    GEARBOX_RETURN_IF_ERROR(PrepareGate(op, gate, sizes, scratch));
  }
  GEARBOX_RETURN_IF_ERROR(FitState(op, spec_.output_state, sizes.batches, outputs_));
  GEARBOX_RETURN_IF_ERROR(FitState(op, spec_.cell_state(), sizes.batches, cells_));
  GEARBOX_RETURN_IF_ERROR(
      CheckElements("the output state", op.input(spec_.output_state), sizes.batches * outputs_));
  GEARBOX_RETURN_IF_ERROR(
      CheckElements("the cell state", op.input(spec_.cell_state()), sizes.batches * cells_));
  gate_values_ = scratch.Add<float>(kGateCount, cells_);
  return outputs_;
}

absl::Status LstmCell::PrepareGate(const Op& op, int gate, const CellSizes& sizes,
                                   ScratchPlan& scratch) {
  GateProducts& products = products_[gate];
  GEARBOX_RETURN_IF_ERROR(
      products.input.Prepare(op, spec_.input_weights(gate), cells_, sizes.inputs, scratch));
  if (has_auxiliary_) {
    GEARBOX_RETURN_IF_ERROR(products.auxiliary.Prepare(op, spec_.auxiliary_weights(gate), cells_,
                                                       sizes.auxiliary_inputs, scratch));
  }
  if (IsDiagonal(op, gate) && cells_ == outputs_) {
    products.recurrent = Projection();
    GEARBOX_RETURN_IF_ERROR(CheckInputShape(op, spec_.recurrent_weights(gate), {cells_}));
  } else {
    GEARBOX_RETURN_IF_ERROR(
        products.recurrent.Prepare(op, spec_.recurrent_weights(gate), cells_, outputs_, scratch));
  }
  if (HasPeephole(gate)) {
    GEARBOX_RETURN_IF_ERROR(CheckInputShape(op, spec_.peephole_weights(gate), {cells_}));
  }
  if (has_norm_) GEARBOX_RETURN_IF_ERROR(CheckInputShape(op, spec_.norm_weights(gate), {cells_}));
  return CheckInputShape(op, spec_.bias(gate), {cells_});
}

absl::Status LstmCell::Begin(const Op& op) {
  for (GateProducts& products : products_) {
    for (Projection* product : {&products.input, &products.auxiliary, &products.recurrent}) {
      GEARBOX_RETURN_IF_ERROR(product->Begin(op));
    }
  }
  return projection_.Begin(op);
}

std::unique_ptr<Cell> MakeFloatLstmCell(const LstmSpec& spec) {
  return std::make_unique<FloatLstmCell>(spec);
}

}  // namespace gearbox::kernels
