// Recognises the loops that converters write for recurrent layers. Their condition compares
// counters with limits. They collect outputs in a tensor, with a DYNAMIC_UPDATE_SLICE or as
//
//   CONCATENATION(sequence[:i], item, sequence[i + 1:])
//
// The two slices change their shapes in each step, so the result is dynamic although its shape
// never changes. Knowing that keeps the loop's outputs static, and the nodes after it can be
// planned.

#include "runtime/kernels/control/loop_analysis.h"

#include <algorithm>
#include <optional>

#include "runtime/c/builtin_op_data.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/core/program.h"
#include "runtime/kernels/framework/registration.h"

namespace gearbox::kernels {
namespace {

using State = CountedLoop::State;

// Keeps all that is computed from counters far from overflow.
constexpr int kMostSteps = 1 << 24;

std::optional<int> KnownInteger(TensorView tensor) {
  if (tensor.type() != kTfLiteInt32 || !tensor.is_known_early() || tensor.is_sparse() ||
      tensor.elements() != 1) {
    return std::nullopt;
  }
  return *tensor.data<const int32_t>();
}

// Finds out what the tensors of a loop's condition or body are.
class Tracer {
 public:
  Tracer(core::Subgraph& subgraph, const std::vector<State>& state)
      : graph_(subgraph.graph()), state_(state), producers_(graph_.tensors.size()) {
    for (core::Node& node : graph_.nodes) {
      if (node.first.delegate != nullptr) continue;
      is_pure_ = is_pure_ && !node.first.might_have_side_effect &&
                 node.second.builtin_code != kTfLiteBuiltinCustom &&
                 SignatureOf(node.second) != nullptr &&
                 CheckSupport(node.second, subgraph.context(), &node.first).ok();
      for (const int output : AsSpan(node.first.outputs)) producers_[output] = &node;
    }
    for (int index = 0; index < graph_.tensors.size(); ++index) {
      is_pure_ = is_pure_ && !graph_.tensors[index].is_variable;
    }
  }

  // Whether all its kernels are ours, and only compute their results.
  bool is_pure() const { return is_pure_; }
  TensorView tensor(int index) const { return TensorView(&graph_.tensors[index]); }

  // The operands of the node that gives a tensor, or none if that is another op.
  absl::Span<const int> Operands(int index, int code) const {
    const core::Node* node = producers_[index];
    if (node == nullptr || node->second.builtin_code != code) return {};
    return AsSpan(node->first.inputs);
  }

  // The tensor that 1 is added to, or else -1.
  int Incremented(int index) const {
    const absl::Span<const int> terms = Operands(index, kTfLiteBuiltinAdd);
    const bool adds_one = terms.size() == 2 && KnownInteger(tensor(terms[1])) == 1 &&
                          OptionsOf<TfLiteAddParams>(index).activation == kTfLiteActNone;
    return adds_one ? terms[0] : -1;
  }

  // Where a parameter is in the state, if it has that role, or else -1.
  int PositionOf(int index, State::Role role) const {
    const size_t position =
        std::find(graph_.inputs.begin(), graph_.inputs.end(), index) - graph_.inputs.begin();
    return position < state_.size() && state_[position].role == role ? static_cast<int>(position)
                                                                     : -1;
  }

  // For a tensor that grows by 1 in each step: its first value. Otherwise -1.
  int FirstCount(int index) const {
    const absl::Span<const int> reshaped = Operands(index, kTfLiteBuiltinReshape);
    if (!reshaped.empty()) index = reshaped[0];
    const int counter = Incremented(index);
    const int position = PositionOf(counter < 0 ? index : counter, State::kCounter);
    return position < 0 ? -1 : state_[position].first + (counter < 0 ? 0 : 1);
  }

  // If `sequence` is a parameter of which `result` replaces one item in each step, says so.
  void MatchSequence(State& sequence) const {
    const int rank = tensor(sequence.parameter).rank();
    const absl::Span<const int> update =
        Operands(sequence.result, kTfLiteBuiltinDynamicUpdateSlice);
    const absl::Span<const int> parts = Operands(sequence.result, kTfLiteBuiltinConcatenation);
    int first = -1;
    if (update.size() == 3 && update[0] == sequence.parameter) {
      first = FirstIndex(update[2], rank, 0);
    } else if (parts.size() == 3) {
      const auto& options = OptionsOf<TfLiteConcatenationParams>(sequence.result);
      const absl::Span<const int> before = Operands(parts[0], kTfLiteBuiltinSlice);
      const absl::Span<const int> after = Operands(parts[2], kTfLiteBuiltinSlice);
      if (options.axis != 0 || options.activation != kTfLiteActNone || before.size() != 3 ||
          after.size() != 3 || before[0] != sequence.parameter || after[0] != sequence.parameter ||
          CountOf(before[1], 0) != rank || CountOf(after[2], -1) != rank) {
        return;
      }
      first = FirstIndex(before[2], rank, -1);
      if (FirstIndex(after[1], rank, 0) != first + 1) return;
    }
    if (first < 0) return;
    const int item = update.empty() ? parts[1] : update[1];
    Shape one = tensor(sequence.parameter).shape();
    one[0] = 1;
    if (tensor(item).shape() == one) sequence = {State::kSequence, sequence.parameter, item, first};
  }

 private:
  template <typename Params>
  const Params& OptionsOf(int index) const {
    return *static_cast<const Params*>(producers_[index]->first.builtin_data);
  }

  // The size of a known int32 tensor that holds nothing but `value`, or else a large negative one.
  int64_t CountOf(int index, int value) const {
    const TensorView list = tensor(index);
    if (list.type() != kTfLiteInt32 || !list.is_known_early() || list.is_sparse()) return INT32_MIN;
    const auto* values = list.data<const int32_t>();
    const int64_t count = list.elements();
    return std::count(values, values + count, value) == count ? count : INT32_MIN;
  }

  // For a list of `rank` numbers that is a count and then `rest`: as FirstCount.
  int FirstIndex(int index, int rank, int rest) const {
    absl::Span<const int> parts = Operands(index, kTfLiteBuiltinConcatenation);
    if (parts.empty()) {
      parts = Operands(index, kTfLiteBuiltinPack);
    } else if (OptionsOf<TfLiteConcatenationParams>(index).activation != kTfLiteActNone) {
      return -1;
    }
    if (parts.empty() || tensor(index).rank() != 1) return -1;
    int64_t length = 1;
    for (const int part : parts.subspan(1)) length += CountOf(part, rest);
    return length == rank ? FirstCount(parts[0]) : -1;
  }

  core::Graph& graph_;
  const std::vector<State>& state_;
  std::vector<const core::Node*> producers_;
  bool is_pure_ = true;
};

// Null unless the subgraph is prepared for the node's inputs.
core::Subgraph* CalleeOf(TfLiteContext* context, const TfLiteNode& node, bool is_body) {
  const auto& options = *static_cast<const TfLiteWhileParams*>(node.builtin_data);
  core::Subgraph* callee = core::Subgraph::Of(context).program().subgraph(
      is_body ? options.body_subgraph_index : options.cond_subgraph_index);
  const auto same_shape = [&](int argument, int parameter) {
    return TfLiteIntArrayEqual(context->tensors[argument].dims,
                               callee->tensors()[parameter].dims) != 0;
  };
  const absl::Span<const int> arguments = AsSpan(node.inputs);
  if (callee == nullptr || !callee->is_prepared() ||
      callee->graph().outputs.size() != (is_body ? arguments.size() : 1) ||
      !std::equal(arguments.begin(), arguments.end(), callee->graph().inputs.begin(),
                  callee->graph().inputs.end(), same_shape)) {
    return nullptr;
  }
  return callee;
}

bool Describe(TfLiteContext* context, const TfLiteNode& node, CountedLoop& loop) {
  if (!AnalyzeLoop(context, node, loop)) return false;
  const core::Program& program = core::Subgraph::Of(context).program();
  core::Subgraph& body = *CalleeOf(context, node, /*is_body=*/true);
  const int condition = CalleeOf(context, node, /*is_body=*/false)->index();
  int calls = 0;
  for (int index = 0; index < program.subgraph_count(); ++index) {
    for (const core::Node& other : program.subgraph(index)->graph().nodes) {
      const bool is_callee = index == body.index() || index == condition;
      if (is_callee && other.first.delegate != nullptr) return false;
      if (!other.first.might_have_side_effect) continue;
      for (const int callee : core::CalledSubgraphs(other)) {
        if (callee == body.index()) ++calls;
      }
    }
  }
  std::vector<char> is_needed(body.tensors().size());
  for (const State& state : loop.state) {
    if (state.role == State::kCarried || state.role == State::kSequence)
      is_needed[state.result] = 1;
  }
  const std::vector<int>& plan = body.graph().plan;
  for (auto index = plan.rbegin(); index != plan.rend(); ++index) {
    const TfLiteNode& step = body.graph().nodes[*index].first;
    const absl::Span<const int> outputs = AsSpan(step.outputs);
    if (std::none_of(outputs.begin(), outputs.end(), [&](int at) { return is_needed[at]; }))
      continue;
    loop.nodes.push_back(*index);
    for (const int input : AsSpan(step.inputs)) {
      if (input != kTfLiteOptionalTensor) is_needed[input] = 1;
    }
  }
  std::reverse(loop.nodes.begin(), loop.nodes.end());
  return calls == 1;
}

void Claim(TfLiteContext* context, const TfLiteNode& node) {
  for (const bool is_body : {false, true}) {
    if (core::Subgraph* callee = CalleeOf(context, node, is_body)) {
      callee->delegation().set_skipped(true);
    }
  }
}

}  // namespace

bool AnalyzeLoop(TfLiteContext* context, const TfLiteNode& node, CountedLoop& loop) {
  if (node.builtin_data == nullptr) return false;
  core::Subgraph* const condition = CalleeOf(context, node, /*is_body=*/false);
  core::Subgraph* const body = CalleeOf(context, node, /*is_body=*/true);
  if (condition == nullptr || body == nullptr) return false;
  const auto argument = [&](int position) {
    return KnownInteger(TensorView(&context->tensors[node.inputs->data[position]]));
  };
  loop = {body->context(), kMostSteps};
  const Tracer in_body(*body, loop.state);
  const Tracer in_condition(*condition, loop.state);
  if (!in_body.is_pure() || !in_condition.is_pure()) return false;
  for (int position = 0; position < node.inputs->size; ++position) {
    State state = {State::kCarried, body->graph().inputs[position], body->graph().outputs[position],
                   argument(position).value_or(-1)};
    if (std::count(body->graph().inputs.begin(), body->graph().inputs.end(), state.parameter) > 1) {
      return false;
    }
    if (state.result == state.parameter) state.role = State::kInvariant;
    if (state.first >= 0 && state.first < kMostSteps &&
        in_body.Incremented(state.result) == state.parameter) {
      state.role = State::kCounter;
    }
    loop.state.push_back(state);
  }

  const int verdict = condition->graph().outputs[0];
  absl::Span<const int> tests = in_condition.Operands(verdict, kTfLiteBuiltinLogicalAnd);
  if (tests.empty()) tests = {&verdict, 1};
  for (const int test : tests) {
    const absl::Span<const int> sides = in_condition.Operands(test, kTfLiteBuiltinLess);
    if (sides.size() != 2) return false;
    const int first = in_condition.FirstCount(sides[0]);
    const int passed = in_condition.PositionOf(sides[1], State::kInvariant);
    const std::optional<int> limit =
        passed < 0 ? KnownInteger(in_condition.tensor(sides[1])) : argument(passed);
    if (first < 0 || !limit || *limit <= first) return false;
    loop.steps = std::min(loop.steps, *limit - first);
  }

  for (State& state : loop.state) {
    in_body.MatchSequence(state);
    const TensorView parameter = in_body.tensor(state.parameter);
    const TensorView result = in_body.tensor(state.result);
    const bool keeps_shape = state.role == State::kSequence
                                 ? state.first + loop.steps <= parameter.dim(0)
                                 : result.shape() == parameter.shape();
    if (result.is_dynamic() || !keeps_shape) return false;
  }
  return loop.steps < kMostSteps;
}

void PublishLoopHost() {
  static constexpr LoopHost kHost = {Describe, Claim};
  loop_host = &kHost;
}

}  // namespace gearbox::kernels
