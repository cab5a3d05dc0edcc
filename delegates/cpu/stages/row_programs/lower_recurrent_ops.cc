// The LSTM and RNN ops. The runtime's plain kernels give their arithmetic and the places of their
// operands. Here the weights of all gates form one matrix, and all sequences of a batch advance
// together. Auxiliary inputs and layer norms are left to the plain kernels, and for int8 so are the
// other optional parts.

#include <algorithm>
#include <cmath>

#include "delegates/cpu/stages/row_programs/lowering.h"
#include "delegates/cpu/stages/row_programs/row_programs.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::cpu::rows {
namespace {

using compute::RowOp;
using graph::Node;
using graph::Value;

struct Options {
  TfLiteFusedActivation activation;
  bool is_asymmetric;
  bool is_time_major;
  bool merges_outputs;
  float cell_clip;
  float projection_clip;
};

Options OptionsOf(const Node& node) {
  switch (node.code()) {
    case kTfLiteBuiltinLstm: {
      const auto& of = node.options<TfLiteLSTMParams>();
      return {of.activation, of.asymmetric_quantize_inputs, false, false, of.cell_clip,
              of.proj_clip};
    }
    case kTfLiteBuiltinUnidirectionalSequenceLstm: {
      const auto& of = node.options<TfLiteUnidirectionalSequenceLSTMParams>();
      return {of.activation, of.asymmetric_quantize_inputs, of.time_major, false, of.cell_clip,
              of.proj_clip};
    }
    case kTfLiteBuiltinBidirectionalSequenceLstm: {
      const auto& of = node.options<TfLiteBidirectionalSequenceLSTMParams>();
      return {of.activation, of.asymmetric_quantize_inputs,
              of.time_major, of.merge_outputs,
              of.cell_clip,  of.proj_clip};
    }
    case kTfLiteBuiltinRnn: {
      const auto& of = node.options<TfLiteRNNParams>();
      return {of.activation, of.asymmetric_quantize_inputs};
    }
    case kTfLiteBuiltinUnidirectionalSequenceRnn: {
      const auto& of = node.options<TfLiteSequenceRNNParams>();
      return {of.activation, of.asymmetric_quantize_inputs, of.time_major};
    }
    default: {
      const auto& of = node.options<TfLiteBidirectionalSequenceRNNParams>();
      return {of.activation, of.asymmetric_quantize_inputs, of.time_major, of.merge_outputs};
    }
  }
}

// One direction of an op.
class Direction {
 public:
  // `weights` and `state` are the places of its first weights and its first state.
  Direction(const Node& node, const Options& options, bool is_backward, int weights, int state,
            Writer& writer)
      : node_(node),
        options_(options),
        writer_(writer),
        is_backward_(is_backward),
        weights_(weights),
        state_(state),
        is_integer_(node.input(0).type() == kTfLiteInt8) {
    const Value input = node.input(0);
    const int batch_axis = options.is_time_major ? 1 : 0;
    batches_ = input.dim(batch_axis);
    steps_ = input.rank() == 2 ? 1 : input.dim(1 - batch_axis);
  }

  // The bytes in a row of its output.
  int width() const { return StateOf(0).width; }

  // `output` has a row for each step of each sequence.
  void LowerRnn(const View& output) {
    const View state = writer_.Copied(StateOf(0));
    const View input = BeginLoop();
    const View from_input = Multiply(input, weights_, 1, weights_ + 2);
    const View sums = writer_.Map(RowOp::kAdd, from_input, Multiply(state, weights_ + 1, 1));
    EndLoop(writer_.Activate(sums, options_.activation), state, output);
  }

  void LowerLstm(const View& output) {
    if (is_integer_) return LowerIntegerLstm(output);
    const View state = writer_.Copied(StateOf(0));
    const View cell = writer_.Copied(StateOf(1));
    const int first_gate = Weights(0).present() ? 0 : 1;
    const int gates = 4 - first_gate;
    const View input = BeginLoop();
    const View from_input =
        Multiply(input, weights_ + first_gate, gates, weights_ + 11 + first_gate);
    const View sums =
        writer_.Map(RowOp::kAdd, from_input, Multiply(state, weights_ + 4 + first_gate, gates));
    const auto gate = [&](int index, int peephole, const View& seen_cell) {
      View view = writer_.Cut(sums, gates, cell.width, index - first_gate, 1);
      if (Weights(9).present() && index != 2) {
        writer_.Require(Weights(peephole).type() == kTfLiteFloat32);
        const View seen = writer_.Map(RowOp::kMul, seen_cell, writer_.Read(Weights(peephole)));
        view = writer_.Map(RowOp::kAdd, view, seen);
      }
      return writer_.Activate(view, index == 2 ? options_.activation : kTfLiteActSigmoid);
    };
    const View forget = gate(1, 9, cell);
    constexpr int32_t kOne = 0x3F800000;
    const View share =
        first_gate == 0
            ? gate(0, 8, cell)
            : writer_.Map(RowOp::kSub, writer_.Splat(writer_.Number(kOne), 1, cell.width), forget);
    const View added = writer_.Map(RowOp::kMul, gate(2, 0, cell), share);
    const View kept = writer_.Map(RowOp::kMul, cell, forget);
    const View next = Clip(writer_.Map(RowOp::kAdd, kept, added), options_.cell_clip);
    const View shown = gate(3, 10, next);
    View hidden = writer_.Map(RowOp::kMul, writer_.Activate(next, options_.activation), shown);
    if (Weights(15).present()) {
      hidden = Clip(Multiply(hidden, weights_ + 15, 1, weights_ + 16), options_.projection_clip);
    }
    writer_.Copy(next, cell);
    EndLoop(hidden, state, output);
    writer_.Copy(cell, StateOf(1));
  }

 private:
  Value Weights(int offset) const { return node_.input(weights_ + offset); }

  View StateOf(int offset) const {
    const View view = writer_.Read(node_.input(state_ + offset));
    return writer_.WithWidth(view, view.width / batches_);
  }

  View Clip(const View& view, float limit) {
    return limit > 0 ? writer_.Clamp(view, {-limit, limit}) : view;
  }

  View Multiply(const View& view, int filters, int count, int biases = -1, int zero_point = 0) {
    ProductSpec spec = {is_integer_              ? ProductSpec::kBytes
                        : options_.is_asymmetric ? ProductSpec::kAsymmetric
                                                 : ProductSpec::kSymmetric,
                        count};
    for (int index = 0; index < count; ++index) {
      spec.filters[index] = node_.input(filters + index);
      if (biases >= 0) spec.biases[index] = node_.input(biases + index);
    }
    spec.zero_point = zero_point;
    return writer_.Multiply(view, spec);
  }

  // From the rows of all steps to those of one step at a time.
  View Moving(const View& all) const {
    View view = all;
    view.rows = batches_;
    view.step = view.stride;
    (options_.is_time_major ? view.step : view.stride) *=
        options_.is_time_major ? batches_ : steps_;
    if (is_backward_) {
      view.offset += (steps_ - 1) * view.step;
      view.step = -view.step;
    }
    return view;
  }

  // Returns the input.
  View BeginLoop() {
    const View all = writer_.Read(node_.input(0));
    writer_.BeginLoop(steps_);
    return Moving(writer_.WithWidth(all, all.width / (batches_ * steps_)));
  }

  void EndLoop(const View& hidden, const View& state, const View& output) {
    if (hidden.block != state.block) writer_.Copy(hidden, state);
    writer_.Copy(hidden, Moving(output));
    writer_.EndLoop();
    writer_.Copy(state, StateOf(0));
  }

  void ReadScales(compute::IntegerLstm& lstm) {
    const TfLiteNode& host = *node_.host().node;
    const TensorView hidden(&node_.graph().context()->tensors[host.intermediates->data[4]]);
    const float cell_scale = node_.input(state_ + 1).scale();
    lstm.cell_bits = static_cast<int>(std::round(-std::log2(cell_scale)));
    const auto limit = static_cast<int>(std::min(options_.cell_clip / cell_scale, 32767.0F));
    lstm.cell_min = limit > 0 ? -limit : -32768;
    lstm.cell_max = limit > 0 ? limit : 32767;
    lstm.zero_point = hidden.zero_point();
    const auto multiplier = [this](float factor) {
      writer_.Require(factor < 0x1p15F);
      return FixedPointMultiplier(factor);
    };
    lstm.hidden = multiplier(0x1p-30F / hidden.scale());
    for (int gate = 0; gate < 4; ++gate) {
      lstm.input[gate] = multiplier(Weights(gate).scale() * node_.input(0).scale() * 0x1p12F);
      lstm.recurrent[gate] =
          multiplier(Weights(4 + gate).scale() * node_.input(state_).scale() * 0x1p12F);
      // With the products, it must stay within 2^30.
      const auto* bias = static_cast<const int32_t*>(Weights(11 + gate).stored_data());
      writer_.Require(bias != nullptr && std::all_of(bias, bias + lstm.cells, [](int32_t value) {
                        return value > -(1 << 29) && value < 1 << 29;
                      }));
    }
  }

  // Each sequence has one row for both states.
  void LowerIntegerLstm(const View& output) {
    if (!writer_.Require(Weights(0).present() && !Weights(9).present() && !Weights(15).present())) {
      return;
    }
    compute::IntegerLstm& lstm = writer_.program().integer_lstm;
    lstm.cells = width();
    ReadScales(lstm);
    const int padded = lstm.padded_cells();
    const View both = writer_.New(batches_, int64_t{3} * padded);
    const View cell = writer_.Cut(both, both.width, 1, 0, 2 * lstm.cells);
    const View state = writer_.Cut(both, both.width, 1, 2 * padded, lstm.cells);
    writer_.Copy(StateOf(0), state);
    writer_.Copy(StateOf(1), cell);
    const View from_input =
        Multiply(BeginLoop(), weights_, 4, weights_ + 11, node_.input(0).zero_point());
    const View from_state = Multiply(state, weights_ + 4, 4, -1, node_.input(state_).zero_point());
    writer_.Emit(RowOp::kIntegerLstm, both, from_input, from_state);
    EndLoop(state, state, output);
    writer_.Copy(cell, StateOf(1));
  }

  const Node& node_;
  const Options& options_;
  Writer& writer_;
  bool is_backward_;
  int weights_;
  int state_;
  bool is_integer_;
  int batches_;
  int steps_;
};

// The places of an op's operands, for each direction. A second one has no weights if there is none.
struct Layout {
  int16_t code;
  bool is_lstm;
  uint8_t weights[2];
  uint8_t state[2];
  uint8_t end;  // Of the operands that are taken.
};

constexpr Layout kLayouts[] = {
    {kTfLiteBuiltinLstm, true, {1}, {18}, 20},
    {kTfLiteBuiltinUnidirectionalSequenceLstm, true, {1}, {18}, 20},
    {kTfLiteBuiltinBidirectionalSequenceLstm, true, {1, 18}, {35, 37}, 39},
    {kTfLiteBuiltinRnn, false, {1}, {4}, 5},
    {kTfLiteBuiltinUnidirectionalSequenceRnn, false, {1}, {4}, 5},
    {kTfLiteBuiltinBidirectionalSequenceRnn, false, {1, 5}, {4, 8}, 9},
};

const Layout* LayoutOf(const Node& node) {
  for (const Layout& layout : kLayouts) {
    if (layout.code == node.code()) return &layout;
  }
  return nullptr;
}

}  // namespace

void LowerRecurrentOp(const Node& node, Writer& writer) {
  const Layout& layout = *LayoutOf(node);
  const Value input = node.input(0);
  // The host passes over a node that it has no kernel for, and asks for working memory only once
  // it has checked all the operands.
  if (!writer.Require(node.host().node->temporaries->size > 0)) return;
  writer.Require((input.type() == kTfLiteFloat32 || input.type() == kTfLiteInt8) &&
                 !input.is_variable());
  const std::vector<int>& operands = node.input_indices();
  for (int at = 0; at < node.input_count(); ++at) {
    const Value operand = node.input(at);
    if (!operand.present()) continue;
    writer.Require(at < layout.end && operand.type() != kTfLiteFloat16 && operand.elements() > 0 &&
                   operand.elements() <= 1 << 27 &&
                   (!operand.is_variable() ||
                    std::count(operands.begin(), operands.end(), operands[at]) == 1));
  }
  if (!writer.ok()) return;
  const Options options = OptionsOf(node);
  const auto rows = static_cast<int>(input.elements() / input.dim(input.rank() - 1));
  View whole;
  for (int side = 0; side < 2 && layout.weights[side] != 0; ++side) {
    if (side == 0 || !options.merges_outputs) {
      whole = writer.Output(node.output(side));
      whole = writer.WithWidth(whole, whole.width / rows);
    }
    if (!writer.ok()) return;
    Direction direction(node, options, side == 1, layout.weights[side], layout.state[side], writer);
    const int width = direction.width();
    const View output = writer.Cut(whole, whole.width, 1, side * (whole.width - width), width);
    layout.is_lstm ? direction.LowerLstm(output) : direction.LowerRnn(output);
  }
}

}  // namespace gearbox::cpu::rows

bool gearbox::cpu::IsRecurrentOp(const graph::Node& node) {
  return rows::LayoutOf(node) != nullptr;
}
