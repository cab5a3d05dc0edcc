#include "acceleration/validation/graph_analysis.h"

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <map>
#include <set>

#include "runtime/c/builtin_op_data.h"
#include "runtime/c/builtin_ops.h"

namespace gearbox {
namespace {

constexpr TypeSet kFloats = {kTfLiteFloat16, kTfLiteBFloat16,     kTfLiteFloat32,
                             kTfLiteFloat64, kTfLiteFloat8E4M3FN, kTfLiteFloat8E5M2};

bool IsOneOf(int code, std::initializer_list<TfLiteBuiltinOperator> codes) {
  return std::find(codes.begin(), codes.end(), code) != codes.end();
}

// One of the model's own nodes.
class Node {
 public:
  Node(const tflite::Interpreter& interpreter, int subgraph, int index)
      : interpreter_(&interpreter),
        subgraph_(subgraph),
        pair_(interpreter.node_and_registration(subgraph, index)) {}

  bool exists() const { return pair_ != nullptr && pair_->first.delegate == nullptr; }
  int code() const { return pair_->second.builtin_code; }
  const char* custom_name() const {
    return pair_->second.custom_name == nullptr ? "" : pair_->second.custom_name;
  }
  const void* options() const { return pair_->first.builtin_data; }
  absl::Span<const int> inputs() const { return AsSpan(pair_->first.inputs); }
  absl::Span<const int> outputs() const { return AsSpan(pair_->first.outputs); }
  TensorView tensor(int index) const { return TensorView(interpreter_->tensor(subgraph_, index)); }
  TensorView input(size_t position) const {
    return position < inputs().size() ? tensor(inputs()[position]) : TensorView();
  }
  TensorView output() const { return outputs().empty() ? TensorView() : tensor(outputs()[0]); }

 private:
  const tflite::Interpreter* interpreter_;
  int subgraph_;
  const tflite::Interpreter::NodeAndRegistration* pair_;
};

// In the model's order, in which producers come first.
std::vector<Node> NodesOf(const tflite::Interpreter& interpreter, int subgraph) {
  std::vector<Node> nodes;
  while (true) {
    const Node node(interpreter, subgraph, static_cast<int>(nodes.size()));
    if (!node.exists()) return nodes;
    nodes.push_back(node);
  }
}

template <typename Test>
bool AnyNode(const tflite::Interpreter& interpreter, Test test) {
  for (int subgraph = 0; subgraph < static_cast<int>(interpreter.subgraphs_size()); ++subgraph) {
    for (const Node& node : NodesOf(interpreter, subgraph)) {
      if (test(node)) return true;
    }
  }
  return false;
}

bool IsReal(TensorView tensor) {
  return tensor.present() && (kFloats.contains(tensor.type()) || tensor.is_quantized());
}

bool HasWeights(int code) {
  return IsOneOf(
      code, {kTfLiteBuiltinConv2d, kTfLiteBuiltinDepthwiseConv2d, kTfLiteBuiltinConv3d,
             kTfLiteBuiltinTransposeConv, kTfLiteBuiltinFullyConnected, kTfLiteBuiltinBatchMatmul,
             kTfLiteBuiltinLstm, kTfLiteBuiltinRnn, kTfLiteBuiltinSvdf,
             kTfLiteBuiltinUnidirectionalSequenceLstm, kTfLiteBuiltinBidirectionalSequenceLstm,
             kTfLiteBuiltinUnidirectionalSequenceRnn, kTfLiteBuiltinBidirectionalSequenceRnn});
}

bool IsHybrid(const Node& node) {
  if (!HasWeights(node.code()) || !node.output().present() ||
      node.output().type() != kTfLiteFloat32) {
    return false;
  }
  constexpr TypeSet kNarrow = {kTfLiteInt2, kTfLiteInt4, kTfLiteInt8, kTfLiteUInt8};
  return std::any_of(node.inputs().begin(), node.inputs().end(), [&](int index) {
    return node.tensor(index).present() && kNarrow.contains(node.tensor(index).type());
  });
}

bool CallsSubgraphs(int code) {
  return IsOneOf(code, {kTfLiteBuiltinIf, kTfLiteBuiltinWhile, kTfLiteBuiltinStablehloComposite});
}

// Whether the smallest change in a real input can change an output by a whole unit or more.
bool IsDecision(const Node& node) {
  if (!IsReal(node.input(0))) return false;
  if (node.code() == kTfLiteBuiltinCustom &&
      std::strcmp(node.custom_name(), "TFLite_Detection_PostProcess") == 0) {
    return true;
  }
  if (IsOneOf(node.code(), {kTfLiteBuiltinShape, kTfLiteBuiltinRank}) ||
      CallsSubgraphs(node.code())) {
    return false;
  }
  if (IsOneOf(node.code(), {kTfLiteBuiltinFloor, kTfLiteBuiltinCeil, kTfLiteBuiltinRound,
                            kTfLiteBuiltinSign, kTfLiteBuiltinFloorDiv, kTfLiteBuiltinFloorMod,
                            kTfLiteBuiltinAtan2, kTfLiteBuiltinFakeQuant})) {
    return true;
  }
  // Reals go in, and indices, counts or truth values come out.
  return std::any_of(node.outputs().begin(), node.outputs().end(), [&](int index) {
    const TensorView output = node.tensor(index);
    return output.present() && !IsReal(output) && output.type() != kTfLiteComplex64;
  });
}

// The length of what input `position` indexes, or 0.
int64_t IndexLimit(const Node& node, size_t position) {
  const TensorView first = node.input(0);
  const TensorView second = node.input(1);
  if (!first.present() || !second.present()) return 0;
  const auto shortest = [](TensorView tensor, int64_t dims) {
    const Shape shape = tensor.shape();
    dims = std::min<int64_t>(dims, shape.rank());
    return dims <= 0 ? 0 : *std::min_element(shape.begin(), shape.begin() + dims);
  };
  if (node.code() == kTfLiteBuiltinGather && position == 1 && node.options() != nullptr) {
    int axis = static_cast<const TfLiteGatherParams*>(node.options())->axis;
    if (axis < 0) axis += first.rank();
    return axis >= 0 && axis < first.rank() ? first.dim(axis) : 0;
  }
  if (node.code() == kTfLiteBuiltinGatherNd && position == 1) {
    return shortest(first, second.shape().last());
  }
  if (position != 0) return 0;
  if (node.code() == kTfLiteBuiltinEmbeddingLookup) return shortest(second, 1);
  if (IsOneOf(node.code(), {kTfLiteBuiltinScatterNd, kTfLiteBuiltinSparseToDense})) {
    return shortest(node.output(), first.shape().last());
  }
  if (node.code() == kTfLiteBuiltinOneHot && second.is_constant()) {
    const std::vector<int64_t> depth = second.ReadIntegers();
    return depth.empty() ? 0 : depth[0];
  }
  return 0;
}

// The length of the axis along which `node` writes this many rows, if it is an update and input
// `position` says where. Otherwise 0.
int64_t CacheLength(const Node& node, size_t position, int64_t rows) {
  const TensorView whole = node.input(0);
  if (node.code() == kTfLiteBuiltinStablehloScatter && position == 1 && node.options() != nullptr) {
    const auto& options = *static_cast<const TfLiteStablehloScatterParams*>(node.options());
    const int64_t axis = options.scatter_dims_to_operand_dims[0];
    const bool is_along_one_axis = options.num_scatter_dims_to_operand_dims == 1 &&
                                   whole.present() && axis >= 0 && axis < whole.rank();
    return is_along_one_axis ? whole.dim(static_cast<int>(axis)) : 0;
  }
  if (node.code() != kTfLiteBuiltinDynamicUpdateSlice || position != 2) return 0;
  const TensorView update = node.input(1);
  if (!whole.present() || !update.present() || whole.rank() != update.rank()) return 0;
  int64_t length = 0;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    if (update.dim(axis) != rows || whole.dim(axis) <= rows) continue;
    length = std::max<int64_t>(length, whole.dim(axis));
  }
  return length;
}

// Whether input `position` is data to this op, whose values or their near kin reach the output.
bool PassesOn(int code, size_t position) {
  if (IsOneOf(code, {kTfLiteBuiltinAdd, kTfLiteBuiltinSub, kTfLiteBuiltinMul, kTfLiteBuiltinMinimum,
                     kTfLiteBuiltinMaximum, kTfLiteBuiltinConcatenation, kTfLiteBuiltinPack,
                     kTfLiteBuiltinSelect, kTfLiteBuiltinSelectV2})) {
    return true;
  }
  if (code == kTfLiteBuiltinSplit) return position == 1;
  return position == 0 && (OnlyMovesValues(code) || code == kTfLiteBuiltinCast);
}

// The tensors from which no op with weights can be reached.
std::set<int> FindTail(const std::vector<Node>& nodes) {
  std::set<int> body;
  std::set<int> tail;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    bool in_body = HasWeights(node->code());
    for (const int output : node->outputs()) {
      in_body |= body.count(output) != 0;
      if (body.count(output) == 0) tail.insert(output);
    }
    if (in_body) body.insert(node->inputs().begin(), node->inputs().end());
  }
  return tail;
}

// Follows errors forwards through one subgraph.
class SensitivityFinder {
 public:
  SensitivityFinder(const tflite::Interpreter& interpreter, int subgraph, Precision precision)
      : nodes_(NodesOf(interpreter, subgraph)),
        tail_(FindTail(nodes_)),
        // Only the primary subgraph can be given more outputs.
        can_probe_(subgraph == 0),
        has_decisions_(AnyNode(interpreter, IsDecision)),
        is_half_(precision != Precision::kSingle),
        is_coarse_(is_half_ || AnyNode(interpreter, [](const Node& node) {
                     return IsHybrid(node) ||
                            (node.output().present() && node.output().is_quantized());
                   })) {
    for (const Node& node : nodes_) Visit(node);
  }

  Sensitivity Result(const EntryPoint& entry) {
    Sensitivity result;
    for (const Node& node : nodes_) {
      for (const int index : node.outputs()) {
        const auto probe = probes_.find(index);
        if (probe == probes_.end()) continue;
        result.probes.push_back({index, probe->second, computed_[index].step});
      }
    }
    for (const Port& port : entry.outputs) result.outputs.push_back(computed_[port.tensor_index]);
    return result;
  }

 private:
  void Visit(const Node& node) {
    Sensitivity::Output facts;
    bool varies = false;
    for (const int index : node.inputs()) {
      const TensorView tensor = node.tensor(index);
      if (!tensor.present() || tensor.is_known_early() || fixed_.count(index) != 0) continue;
      varies = true;
      const auto found = computed_.find(index);
      if (found == computed_.end()) continue;
      facts.follows_probe |= found->second.follows_probe;
      facts.follows_decision |= found->second.follows_decision;
      facts.follows_hidden_decision |= found->second.follows_hidden_decision;
      if (OnlyMovesValues(node.code())) facts.step = std::max(facts.step, found->second.step);
    }
    // Back ends fold what is computed from constants alone, so it cannot be probed.
    if (!varies && node.code() != kTfLiteBuiltinVarHandle) {
      fixed_.insert(node.outputs().begin(), node.outputs().end());
      return;
    }
    if (node.code() == kTfLiteBuiltinDequantize) facts.step = node.input(0).scale();
    if (CallsSubgraphs(node.code()) && has_decisions_) facts.follows_hidden_decision = true;
    if (IsDecision(node)) {
      ProbeInputs(node, /*feeds_decision=*/true, facts);
    } else if (is_coarse_ &&
               IsOneOf(node.code(), {kTfLiteBuiltinSoftmax, kTfLiteBuiltinLogistic}) &&
               tail_.count(node.outputs()[0]) != 0) {
      ProbeInputs(node, /*feeds_decision=*/false, facts);
    }
    facts.follows_decision |= facts.follows_hidden_decision;
    for (const int index : node.outputs()) computed_[index] = facts;
  }

  void ProbeInputs(const Node& node, bool feeds_decision, Sensitivity::Output& facts) {
    for (const int index : node.inputs()) {
      if (!IsReal(node.tensor(index))) continue;
      if (computed_.count(index) == 0) {
        // Back ends see the same inputs and constants, unless they round them to half precision.
        facts.follows_hidden_decision |=
            feeds_decision && is_half_ && kFloats.contains(node.tensor(index).type());
        continue;
      }
      if (can_probe_) probes_[index] |= feeds_decision;
      facts.follows_probe |= can_probe_;
      facts.follows_decision |= feeds_decision;
      facts.follows_hidden_decision |= feeds_decision && !can_probe_;
    }
  }

  const std::vector<Node> nodes_;
  const std::set<int> tail_;
  const bool can_probe_;
  const bool has_decisions_;
  const bool is_half_;
  const bool is_coarse_;
  std::set<int> fixed_;
  std::map<int, Sensitivity::Output> computed_;
  std::map<int, bool> probes_;  // Whether each feeds a decision.
};

}  // namespace

bool IsStateful(const tflite::Interpreter& interpreter) {
  return AnyNode(interpreter, [](const Node& node) {
    // A seeded random op carries its generator from run to run.
    if (IsOneOf(node.code(), {kTfLiteBuiltinAssignVariable, kTfLiteBuiltinRandomUniform,
                              kTfLiteBuiltinRandomStandardNormal, kTfLiteBuiltinMultinomial})) {
      return true;
    }
    return std::any_of(node.inputs().begin(), node.inputs().end(), [&](int index) {
      return node.tensor(index).present() && node.tensor(index).is_variable();
    });
  });
}

bool IsHybrid(const tflite::Interpreter& interpreter, int subgraph, int node_index) {
  return IsHybrid(Node(interpreter, subgraph, node_index));
}

bool OnlyMovesValues(int builtin_code) {
  return IsOneOf(builtin_code, {kTfLiteBuiltinReshape,
                                kTfLiteBuiltinSqueeze,
                                kTfLiteBuiltinExpandDims,
                                kTfLiteBuiltinTranspose,
                                kTfLiteBuiltinSlice,
                                kTfLiteBuiltinStridedSlice,
                                kTfLiteBuiltinSplit,
                                kTfLiteBuiltinSplitV,
                                kTfLiteBuiltinPack,
                                kTfLiteBuiltinUnpack,
                                kTfLiteBuiltinTile,
                                kTfLiteBuiltinBroadcastTo,
                                kTfLiteBuiltinGather,
                                kTfLiteBuiltinGatherNd,
                                kTfLiteBuiltinPad,
                                kTfLiteBuiltinPadv2,
                                kTfLiteBuiltinMirrorPad,
                                kTfLiteBuiltinReverseV2,
                                kTfLiteBuiltinMaxPool2d,
                                kTfLiteBuiltinConcatenation,
                                kTfLiteBuiltinDepthToSpace,
                                kTfLiteBuiltinSpaceToDepth,
                                kTfLiteBuiltinDensify,
                                kTfLiteBuiltinResizeNearestNeighbor,
                                kTfLiteBuiltinDynamicUpdateSlice});
}

InputUse FindUse(const tflite::Interpreter& interpreter, int subgraph, int tensor_index) {
  InputUse use;
  std::set<int> carriers = {tensor_index};
  const int64_t count = TensorView(interpreter.tensor(subgraph, tensor_index)).elements();
  for (const Node& node : NodesOf(interpreter, subgraph)) {
    for (size_t position = 0; position < node.inputs().size(); ++position) {
      if (carriers.count(node.inputs()[position]) == 0) continue;
      if (const int64_t length = CacheLength(node, position, count); length > 0) {
        use.cache_length = use.cache_length == 0 ? length : std::min(use.cache_length, length);
      }
      if (const int64_t limit = IndexLimit(node, position); limit > 0) {
        use.index_limit = use.index_limit == 0 ? limit : std::min(use.index_limit, limit);
      } else if (PassesOn(node.code(), position)) {
        // Arithmetic on reals leaves nothing that could be told from the input's range.
        const bool keeps_range = !IsReal(node.output()) || OnlyMovesValues(node.code());
        if (keeps_range) carriers.insert(node.outputs().begin(), node.outputs().end());
      } else if (!IsReal(node.input(position))) {
        use.steers = true;
      }
    }
  }
  return use;
}

bool ReachesSoftmax(const tflite::Interpreter& interpreter, int subgraph, int tensor_index) {
  std::set<int> reached = {tensor_index};
  for (const Node& node : NodesOf(interpreter, subgraph)) {
    const auto is_reached = [&reached](int index) { return reached.count(index) != 0; };
    if (HasWeights(node.code())) continue;
    if (std::none_of(node.inputs().begin(), node.inputs().end(), is_reached)) continue;
    if (node.code() == kTfLiteBuiltinSoftmax) return true;
    reached.insert(node.outputs().begin(), node.outputs().end());
  }
  return false;
}

Sensitivity FindSensitivity(const tflite::Interpreter& interpreter, const EntryPoint& entry,
                            Precision precision) {
  return SensitivityFinder(interpreter, entry.subgraph_index, precision).Result(entry);
}

}  // namespace gearbox
