// The ops that converters write recurrent cells in, and the loop around them.

#include <algorithm>
#include <utility>

#include "delegates/cpu/layers/weights.h"
#include "delegates/cpu/stages/copies.h"
#include "delegates/cpu/stages/row_programs/lowering.h"
#include "delegates/graph/slices.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/c/views/counted_loop.h"

namespace gearbox::cpu::rows {
namespace {

using compute::RowOp;
using graph::Node;
using graph::Value;
using State = CountedLoop::State;

int LastOf(const Value& tensor) { return tensor.rank() == 0 ? 1 : tensor.dim(tensor.rank() - 1); }

// The bytes of one position of an axis, which may be -1 for the whole.
int InnerBytes(const Value& tensor, int axis) {
  int bytes = BitsPerElement(tensor.type()) / 8;
  for (int inner = axis + 1; inner < tensor.rank(); ++inner) bytes *= tensor.dim(inner);
  return bytes;
}

// Whether it is of a size and a type that views can describe.
bool IsPlain(const Value& tensor) {
  constexpr TypeSet kTypes = {kTfLiteFloat32, kTfLiteInt8, kTfLiteBool, kTfLiteInt32};
  return !tensor.is_dynamic() && kTypes.contains(tensor.type()) && tensor.elements() > 0 &&
         tensor.elements() <= 1 << 27;
}

// The instruction for an op on floats.
RowOp::Kind KindOf(compute::Elementwise::Op op) {
  switch (op) {
    case compute::Elementwise::kCopy:
      return RowOp::kClamp;
    case compute::Elementwise::kAdd:
      return RowOp::kAdd;
    case compute::Elementwise::kSub:
    case compute::Elementwise::kSubFrom:
      return RowOp::kSub;
    case compute::Elementwise::kMul:
      return RowOp::kMul;
    case compute::Elementwise::kLogistic:
      return RowOp::kLogistic;
    case compute::Elementwise::kTanh:
      return RowOp::kTanh;
    default:
      return RowOp::kStep;
  }
}

class NodeLowering {
 public:
  NodeLowering(Writer& writer, IsNeeded is_needed) : writer_(writer), is_needed_(is_needed) {}

  // For the nodes of the body of `node`.
  void EnterLoop(const Node& node, const CountedLoop& loop) {
    caller_ = &node;
    loop_ = &loop;
  }

  void Lower(const Node& node) {
    if (!writer_.Require(node.is_known_to_host() && node.output_count() > 0)) return;
    for (int position = 0; position < node.output_count(); ++position) {
      const Value output = node.output(position);
      // Int8 ops need the checks and rewrites of a partition, which a loop's body has not had.
      writer_.Require(IsPlain(output) && (loop_ == nullptr || output.type() != kTfLiteInt8));
    }
    if (!writer_.ok()) return;
    if (OnlyReshapes(node)) return Give(node.output(), Read(node.input(0)));
    switch (node.code()) {
      case kTfLiteBuiltinSlice:
      case kTfLiteBuiltinStridedSlice:
        return Slice(node);
      case kTfLiteBuiltinSplit:
        return Split(node, node.input(1), AxisIn(node.input(0)));
      case kTfLiteBuiltinSplitV:
        return Split(node, node.input(0), AxisIn(node.input(2)));
      case kTfLiteBuiltinUnpack:
        return Split(node, node.input(0), node.options<TfLiteUnpackParams>().axis);
      case kTfLiteBuiltinPack:
        return Join(node, node.options<TfLitePackParams>().axis);
      case kTfLiteBuiltinConcatenation:
        writer_.Require(node.options<TfLiteConcatenationParams>().activation == kTfLiteActNone);
        return Join(node, node.options<TfLiteConcatenationParams>().axis);
      case kTfLiteBuiltinGather:
        return Gather(node);
      case kTfLiteBuiltinFullyConnected:
        return Give(node.output(), Multiply(node));
      case kTfLiteBuiltinSelectV2:
        return Give(node.output(), Select(node));
      default:
        return Elementwise(node);
    }
  }

  // The items of a sequence from `first` on, one in each step.
  View Items(const View& sequence, const Value& tensor, int first) {
    const int bytes = InnerBytes(tensor, 0);
    if (!writer_.Require(tensor.rank() > 0 && sequence.step == 0)) return sequence;
    View items = writer_.Cut(sequence, tensor.dim(0), bytes, first, loop_->steps);
    items = writer_.WithWidth(items, bytes);
    items.rows = 1;
    items.step = items.stride;
    return items;
  }

 private:
  // For a parameter of the body that has that role. Otherwise -1.
  int PositionOf(const Value& tensor, State::Role role) const {
    for (size_t at = 0; loop_ != nullptr && at < loop_->state.size(); ++at) {
      const State& state = loop_->state[at];
      if (state.parameter == tensor.index() && state.role == role) return static_cast<int>(at);
    }
    return -1;
  }

  // Weights may be passed to a loop.
  Value Passed(const Value& tensor) const {
    const int position = PositionOf(tensor, State::kInvariant);
    return position < 0 ? tensor : caller_->input(position);
  }

  View Read(const Value& tensor) {
    return writer_.Require(IsPlain(tensor)) ? writer_.Read(tensor) : writer_.New(1, 4);
  }

  void Give(const Value& tensor, const View& view) {
    writer_.Require(view.rows * view.width == InnerBytes(tensor, -1));
    writer_.Bind(tensor, view);
    if (is_needed_(tensor.index())) writer_.Copy(view, writer_.Output(tensor));
  }

  // Empty unless they are known.
  static std::vector<int64_t> IntegersOf(const Value& list) {
    return list.Integers().value_or(std::vector<int64_t>());
  }

  int AxisIn(const Value& list) {
    const std::vector<int64_t> axes = IntegersOf(list);
    return writer_.Require(axes.size() == 1) ? static_cast<int>(axes[0]) : 0;
  }

  void Slice(const Node& node) {
    const Value input = node.input(0);
    graph::Box box = {{}, node.output().shape()};
    if (node.code() == kTfLiteBuiltinSlice) {
      box.begin = IntegersOf(node.input(1));
    } else if (auto strided = graph::BoxOfStridedSlice(node); strided.ok()) {
      box = *std::move(strided);
    }
    if (!writer_.Require(box.size.rank() == input.rank() && box.begin.size() == 0U + input.rank()))
      return;
    View view = Read(input);
    for (int axis = 0; axis < input.rank(); ++axis) {
      view = writer_.Cut(view, input.dim(axis), InnerBytes(input, axis),
                         static_cast<int>(box.begin[axis]), static_cast<int>(box.size[axis]));
    }
    Give(node.output(), view);
  }

  // `view` is that of `whole`, which the node splits or joins.
  void ForEachPart(const Node& node, bool joins, const Value& whole, const View& view, int axis) {
    if (axis < 0) axis += whole.rank();
    if (!writer_.Require(axis >= 0 && axis < whole.rank())) return;
    const int length = whole.dim(axis);
    const int inner = InnerBytes(whole, axis);
    const View rows = writer_.WithWidth(view, length * inner);
    for (int at = 0, begin = 0; at < (joins ? node.input_count() : node.output_count()); ++at) {
      const Value part = joins ? node.input(at) : node.output(at);
      writer_.Require(SameTypeAndQuantization(part, whole));
      const int size = part.rank() == whole.rank() ? part.dim(axis) : 1;
      const View place = writer_.Cut(rows, length, inner, begin, size);
      joins ? writer_.Copy(Read(part), place) : Give(part, place);
      begin += size;
    }
  }

  void Split(const Node& node, const Value& input, int axis) {
    ForEachPart(node, /*joins=*/false, input, Read(input), axis);
  }

  void Join(const Node& node, int axis) {
    const Value output = node.output();
    const View view = is_needed_(output.index()) ? writer_.Output(output)
                                                 : writer_.New(1, InnerBytes(output, -1));
    ForEachPart(node, /*joins=*/true, output, view, axis);
    writer_.Bind(output, view);
  }

  void Gather(const Node& node) {
    const auto& options = node.options<TfLiteGatherParams>();
    const int counter = PositionOf(node.input(1), State::kCounter);
    if (!writer_.Require(counter >= 0 && options.axis == 0 && options.batch_dims == 0)) return;
    const View sequence = Read(node.input(0));
    Give(node.output(), Items(sequence, node.input(0), loop_->state[counter].first));
  }

  // An operand in rows of the output's width. It has one for each of the output's, or one for all.
  View Broadcast(const Value& operand, const Value& output) {
    const int width = LastOf(output) * 4;
    const auto rows = static_cast<int>(output.elements() / LastOf(output));
    const int64_t own_rows = operand.elements() / std::max(LastOf(operand), 1);
    writer_.Require(operand.type() == kTfLiteFloat32 && (own_rows == 1 || own_rows == rows) &&
                    (LastOf(operand) == 1 || LastOf(operand) == LastOf(output)));
    const View view = Read(operand);
    return LastOf(operand) == LastOf(output) ? writer_.WithWidth(view, width)
                                             : writer_.Splat(view, rows, width);
  }

  // Only whole rows, as a mask chooses them.
  View Select(const Node& node) {
    const Value output = node.output();
    const View out = writer_.New(output.elements() / LastOf(output), int64_t{4} * LastOf(output));
    const View mask = writer_.WithWidth(Read(node.input(0)), 1);
    writer_.Require(LastOf(node.input(0)) == 1 && (mask.rows == 1 || mask.rows == out.rows));
    for (const int side : {2, 1}) {
      const View from = Broadcast(node.input(side), output);
      writer_.Emit(side == 1 ? RowOp::kCopyIf : RowOp::kCopy, out, from, mask);
    }
    return out;
  }

  View Multiply(const Node& node) {
    const auto& options = node.options<TfLiteFullyConnectedParams>();
    writer_.Require(
        node.input(0).type() == node.output().type() && options.activation <= kTfLiteActRelu6 &&
        options.weights_format == kTfLiteFullyConnectedWeightsFormatDefault &&
        (node.version() < kTfLiteFirstVersionWithQuantSpec || options.quant_spec_size == 0));
    ProductSpec spec = {ProductSpec::kFloats, 1, {Passed(node.input(1))}, {Passed(node.input(2))}};
    if (node.output().type() == kTfLiteInt8) {
      spec.input = ProductSpec::kBytes;
      spec.zero_point = node.input(0).zero_point();
      spec.node = &node;
      if (writer_.Require(spec.IsSupported() && spec.filters[0].type() == kTfLiteInt8)) {
        const OutputScaling scaling(node);
        writer_.Require(!scaling.is_distorted && scaling.only_shrinks());
      }
    }
    return writer_.Multiply(Read(node.input(0)), spec, LimitsOf(options.activation));
  }

  void Elementwise(const Node& node) {
    const Value output = node.output();
    const bool has_two = node.input_count() == 2 && node.input(1).present();
    const bool swaps = has_two && node.input(1).elements() == output.elements() &&
                       node.input(0).elements() != output.elements();
    const Value main = node.input(swaps ? 1 : 0);
    if (!writer_.Require(main.present() && IsPlain(main) && output.type() != kTfLiteBool)) return;
    const std::optional<Step> step = Step::For(node, main, LastOf(output));
    if (!step) return static_cast<void>(writer_.Require(false));
    const int bytes = BitsPerElement(output.type()) / 8;
    const View in = writer_.WithWidth(Read(main), LastOf(output) * bytes);
    RowOp::Kind kind = step->is_on_bytes() ? RowOp::kStep : KindOf(step->op);
    if (kind <= RowOp::kMul && !has_two) kind = RowOp::kStep;
    View other = in;
    if (step->operand.present() && kind != RowOp::kStep) {
      other = Broadcast(step->operand, output);
    } else if (step->operand.present()) {
      writer_.Require(step->cycle == 1 || step->cycle == in.rows);
      other = writer_.WithWidth(Read(step->operand), step->operand_channels * bytes);
    }
    if (kind == RowOp::kStep) return Give(output, writer_.Apply(*step, in, other));
    View result = in;
    if (kind != RowOp::kClamp) {
      result = step->op == compute::Elementwise::kSubFrom ? writer_.Map(kind, other, in)
               : has_two                                  ? writer_.Map(kind, in, other)
                                                          : writer_.Map(kind, in);
    }
    const bool is_limited = step->limits.has_min() || step->limits.has_max();
    Give(output, is_limited ? writer_.Clamp(result, step->limits) : result);
  }

  Writer& writer_;
  IsNeeded is_needed_;
  const Node* caller_ = nullptr;
  const CountedLoop* loop_ = nullptr;
};

}  // namespace

size_t LowerNodes(absl::Span<const Node* const> nodes, IsNeeded is_needed, Writer& writer) {
  NodeLowering lowering(writer, is_needed);
  for (size_t at = 0; at < nodes.size(); ++at) {
    lowering.Lower(*nodes[at]);
    if (!writer.ok()) return at;
  }
  return nodes.size();
}

void LowerLoop(const Node& node, IsNeeded is_needed, Writer& writer) {
  CountedLoop loop;
  const LoopHost* host = loop_host;
  if (!writer.Require(host != nullptr &&
                      host->describe(node.graph().context(), *node.host().node, loop))) {
    return;
  }
  graph::Graph body(loop.body);
  writer.Require(body.ReadNodes(loop.nodes).ok());
  const auto stays_inside = [](int /*tensor*/) { return false; };
  NodeLowering lowering(writer, stays_inside);
  lowering.EnterLoop(node, loop);

  // Where each part of the state is kept.
  std::vector<View> places(loop.state.size());
  for (int at = 0; at < node.input_count(); ++at) {
    const State& state = loop.state[at];
    const Value input = node.input(at);
    if (!writer.Require(IsPlain(input))) return;
    View& place = places[at];
    place = writer.Read(input);
    if (state.role == State::kCounter) {
      place = writer.Number(state.first + loop.steps);
    } else if (state.role == State::kSequence) {
      const View initial = std::exchange(place, writer.Output(node.output(at)));
      if (loop.steps < input.dim(0)) writer.Copy(initial, place);
    } else {
      if (state.role == State::kCarried) place = writer.Copied(place);
      writer.Bind(body.value(state.parameter), place);
    }
  }

  writer.BeginLoop(loop.steps);
  for (const Node& step : body.nodes()) {
    if (!step.is_folded() && writer.ok()) lowering.Lower(step);
  }
  // A result may be a view of the old state, so all of those are copied before any is replaced.
  std::vector<View> results(places.size());
  for (size_t at = 0; at < places.size(); ++at) {
    const State& state = loop.state[at];
    if (state.role != State::kCarried && state.role != State::kSequence) continue;
    results[at] = writer.Read(body.value(state.result));
    if (state.role == State::kSequence) {
      writer.Copy(results[at],
                  lowering.Items(places[at], body.value(state.parameter), state.first));
    } else if (writer.program().blocks[results[at].block].outlasts_step) {
      results[at] = writer.Copied(results[at]);
    }
  }
  for (size_t at = 0; at < places.size(); ++at) {
    if (loop.state[at].role == State::kCarried) writer.Copy(results[at], places[at]);
  }
  writer.EndLoop();

  for (int at = 0; at < node.output_count(); ++at) {
    if (loop.state[at].role != State::kSequence && is_needed(node.output(at).index())) {
      writer.Copy(places[at], writer.Output(node.output(at)));
    }
  }
  // A stage cannot be cancelled, so its time must be bounded by the size of its tensors.
  const std::vector<Instruction>& instructions = writer.program().instructions;
  writer.Require(std::any_of(instructions.begin(), instructions.end(), [](const Instruction& each) {
    return (each.operands[0].step | each.operands[1].step | each.operands[2].step) != 0;
  }));
}

}  // namespace gearbox::cpu::rows
