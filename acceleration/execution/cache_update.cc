#include "acceleration/execution/cache_update.h"

#include <algorithm>
#include <cstdint>

#include "runtime/c/builtin_op_data.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox {
namespace {

constexpr int kNone = -1;
constexpr TypeSet kExactTypes = {kTfLiteBool,  kTfLiteInt8,   kTfLiteUInt8, kTfLiteInt16,
                                 kTfLiteInt32, kTfLiteUInt32, kTfLiteInt64};

bool IsReshape(int code) {
  return code == kTfLiteBuiltinReshape || code == kTfLiteBuiltinSqueeze ||
         code == kTfLiteBuiltinExpandDims;
}

bool ReadsOnlyShape(int code) { return code == kTfLiteBuiltinShape || code == kTfLiteBuiltinRank; }

// Who writes and reads each tensor of an entry point, in the model's own nodes.
class Dataflow {
 public:
  Dataflow(const tflite::Interpreter& interpreter, const EntryPoint& entry)
      : interpreter_(interpreter),
        subgraph_(entry.subgraph_index),
        uses_(interpreter.subgraph_context(subgraph_)->tensors_size) {
    for (; const auto* pair = interpreter.node_and_registration(subgraph_, nodes_); ++nodes_) {
      if (pair->first.delegate != nullptr) break;
      for (const int output : AsSpan(pair->first.outputs)) uses_[output].writer = nodes_;
      if (ReadsOnlyShape(code(nodes_))) continue;
      for (const int input : inputs(nodes_)) {
        if (input >= 0) ++uses_[input].reads;
      }
    }
    for (const Port& output : entry.outputs) ++uses_[output.tensor_index].reads;
    for (size_t i = entry.inputs.size(); i-- > 0;) {
      uses_[entry.inputs[i].tensor_index].position = static_cast<int>(i);
    }
  }

  int nodes() const { return nodes_; }
  const TfLiteNode& node(int index) const { return pair(index).first; }
  int code(int index) const { return index == kNone ? kNone : pair(index).second.builtin_code; }
  absl::Span<const int> inputs(int index) const { return AsSpan(node(index).inputs); }
  // kNone if it has none.
  int input(int index, size_t position) const {
    return position < inputs(index).size() ? inputs(index)[position] : kNone;
  }
  // A scatter whose region has no ops cannot combine the old values with the new.
  bool is_update(int index) const {
    if (code(index) != kTfLiteBuiltinStablehloScatter) {
      return code(index) == kTfLiteBuiltinDynamicUpdateSlice;
    }
    const auto* options =
        static_cast<const TfLiteStablehloScatterParams*>(node(index).builtin_data);
    return options != nullptr && interpreter_.node_and_registration(
                                     options->update_computation_subgraph_index, 0) == nullptr;
  }
  // The tensor that says where an update goes.
  int start(int index) const {
    return input(index, code(index) == kTfLiteBuiltinStablehloScatter ? 1 : 2);
  }

  TensorView tensor(int index) const { return TensorView(interpreter_.tensor(subgraph_, index)); }
  int writer(int tensor) const { return tensor == kNone ? kNone : uses_[tensor].writer; }
  bool is_read_once(int tensor) const { return tensor != kNone && uses_[tensor].reads == 1; }
  // Among the entry point's inputs, or kNone.
  int position(int tensor) const { return uses_[tensor].position; }

 private:
  struct Use {
    int writer = kNone;
    int reads = 0;  // The app's count too.
    int position = kNone;
  };

  const tflite::Interpreter::NodeAndRegistration& pair(int index) const {
    return *interpreter_.node_and_registration(subgraph_, index);
  }

  const tflite::Interpreter& interpreter_;
  const int subgraph_;
  std::vector<Use> uses_;
  int nodes_ = 0;
};

std::optional<CacheUpdate> FindUpdate(const Dataflow& graph, const EntryPoint& entry,
                                      size_t output) {
  std::vector<int> path;
  int node = graph.writer(entry.outputs[output].tensor_index);
  for (; IsReshape(graph.code(node)); node = graph.writer(graph.input(node, 0))) {
    path.push_back(node);
  }
  if (!graph.is_update(node)) return std::nullopt;
  path.push_back(node);
  int old = graph.input(node, 0);
  while (graph.is_read_once(old) && IsReshape(graph.code(graph.writer(old)))) {
    path.push_back(graph.writer(old));
    old = graph.input(path.back(), 0);
  }
  if (!graph.is_read_once(old) || graph.position(old) == kNone) return std::nullopt;
  const TensorView cache = graph.tensor(old);
  const int bits = BitsPerElement(cache.type());
  if (bits == 0 || bits % 8 != 0 || cache.is_variable() || cache.is_constant()) return std::nullopt;
  return CacheUpdate{static_cast<size_t>(graph.position(old)), output, node, std::move(path)};
}

// Which tensors all back ends compute exactly, from the inputs and constants alone.
class ExactTensors {
 public:
  ExactTensors(const Dataflow& graph, absl::Span<const int> plan)
      : graph_(graph), is_exact_node_(graph.nodes()) {
    for (const int node : plan) {
      if (node >= graph.nodes() || graph.node(node).might_have_side_effect ||
          graph.code(node) == kTfLiteBuiltinCustom) {
        continue;
      }
      const auto is_ready = [&](int input) {
        return input == kNone || Contains(input) ||
               (ReadsOnlyShape(graph.code(node)) && !graph.tensor(input).is_dynamic());
      };
      const absl::Span<const int> inputs = graph.inputs(node);
      const absl::Span<const int> outputs = AsSpan(graph.node(node).outputs);
      is_exact_node_[node] =
          std::all_of(inputs.begin(), inputs.end(), is_ready) &&
          std::all_of(outputs.begin(), outputs.end(), [this](int out) { return IsPlain(out); });
    }
  }

  bool Contains(int tensor) const {
    if (tensor == kNone || !IsPlain(tensor)) return false;
    if (graph_.tensor(tensor).is_known_early() || graph_.position(tensor) != kNone) return true;
    return graph_.writer(tensor) != kNone && is_exact_node_[graph_.writer(tensor)];
  }

 private:
  bool IsPlain(int index) const {
    const TensorView tensor = graph_.tensor(index);
    return kExactTypes.contains(tensor.type()) && !tensor.is_quantized() && !tensor.is_dynamic() &&
           !tensor.is_variable();
  }

  const Dataflow& graph_;
  std::vector<bool> is_exact_node_;
};

bool HaveOneRegion(const Dataflow& graph, int a, int b) {
  const auto are_alike = [&](size_t position) {
    const TensorView first = graph.tensor(graph.input(a, position));
    const TensorView second = graph.tensor(graph.input(b, position));
    return first.type() == second.type() && first.shape() == second.shape();
  };
  return a == b ||
         (graph.code(a) == kTfLiteBuiltinDynamicUpdateSlice && graph.code(b) == graph.code(a) &&
          graph.start(a) == graph.start(b) && are_alike(0) && are_alike(1));
}

// The kernels have checked the shapes and the options that these two read. Each gives false if the
// positions are of a type that it does not know.

bool AddSlice(const Shape& whole, const Shape& extent, TensorView position, size_t width,
              Region& region) {
  const std::vector<int64_t> wanted = position.ReadIntegers();
  if (wanted.size() != static_cast<size_t>(whole.rank())) return false;
  Shape start;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    start.Append(std::clamp<int64_t>(wanted[axis], 0, whole[axis] - extent[axis]));
  }
  region.AddBox(whole, start, extent, width);
  return true;
}

// What lies outside the operand is left out.
bool AddWindows(const Shape& whole, const Shape& updates, TensorView positions,
                const TfLiteStablehloScatterParams& options, size_t width, Region& region) {
  const std::vector<int64_t> indices = positions.ReadIntegers();
  if (static_cast<int64_t>(indices.size()) != positions.elements()) return false;
  if (updates.elements() == 0 || whole.elements() == 0) return true;
  const auto inserted =
      absl::MakeConstSpan(options.inserted_window_dims, options.num_inserted_window_dims);
  Shape window;
  for (int axis = 0, next = 0; axis < whole.rank(); ++axis) {
    const bool is_inserted = std::find(inserted.begin(), inserted.end(), axis) != inserted.end();
    window.Append(is_inserted ? 1 : updates[static_cast<int>(options.update_window_dims[next++])]);
  }
  const Shape shape = positions.shape();
  const auto vector_axis = static_cast<int>(options.index_vector_dim);
  const int64_t inner = shape.Product(vector_axis + 1, shape.rank());
  const int length = options.num_scatter_dims_to_operand_dims;
  for (int64_t i = 0; i < shape.Product(0, vector_axis) * inner; ++i) {
    Shape start = whole;
    for (int axis = 0; axis < whole.rank(); ++axis) start[axis] = 0;
    Shape extent = window;
    for (int k = 0; k < length; ++k) {
      const auto axis = static_cast<int>(options.scatter_dims_to_operand_dims[k]);
      const int64_t index = indices[(i / inner * length + k) * inner + i % inner];
      const int64_t first = std::clamp(index, -window[axis], whole[axis]);
      start[axis] = std::max<int64_t>(first, 0);
      extent[axis] = std::min(first + window[axis], whole[axis]) - start[axis];
    }
    region.AddBox(whole, start, extent, width);
  }
  return true;
}

bool ReadRegion(const TfLiteContext& context, const TfLiteNode& node, int code, Region& region) {
  const auto input = [&](size_t i) { return TensorView(&context.tensors[node.inputs->data[i]]); };
  const size_t width = BitsPerElement(input(0).type()) / 8;
  region.Clear();
  if (code == kTfLiteBuiltinDynamicUpdateSlice) {
    return AddSlice(input(0).shape(), input(1).shape(), input(2), width, region);
  }
  return AddWindows(input(0).shape(), input(2).shape(), input(1),
                    *static_cast<const TfLiteStablehloScatterParams*>(node.builtin_data), width,
                    region);
}

}  // namespace

std::vector<CacheUpdate> FindCacheUpdates(const tflite::Interpreter& interpreter,
                                          const EntryPoint& entry) {
  const Dataflow graph(interpreter, entry);
  std::vector<CacheUpdate> updates;
  for (size_t output = 0; output < entry.outputs.size(); ++output) {
    if (std::optional<CacheUpdate> update = FindUpdate(graph, entry, output)) {
      updates.push_back(*std::move(update));
    }
  }
  return updates;
}

RegionFinder::RegionFinder(const tflite::Interpreter& cpu, const EntryPoint& entry,
                           absl::Span<const CacheUpdate> updates)
    : cpu_(cpu), subgraph_(entry.subgraph_index), region_of_(updates.size()) {
  const Dataflow graph(cpu, entry);
  const std::vector<int>& plan = cpu.execution_plan(subgraph_);
  const ExactTensors exact(graph, plan);
  std::vector<bool> is_run(graph.nodes());
  std::vector<bool> is_read(entry.inputs.size());
  std::vector<std::optional<size_t>> region_at(graph.nodes());
  std::vector<int> region_nodes;
  std::vector<int> needed;
  for (size_t i = 0; i < updates.size(); ++i) {
    const int start = graph.start(updates[i].node);
    const TensorView output = graph.tensor(entry.outputs[updates[i].output].tensor_index);
    if (!exact.Contains(start) || output.is_dynamic()) continue;
    const auto alike = std::find_if(region_nodes.begin(), region_nodes.end(), [&](int other) {
      return HaveOneRegion(graph, updates[i].node, other);
    });
    region_of_[i] = alike - region_nodes.begin();
    if (alike != region_nodes.end()) continue;
    region_at[updates[i].node] = region_of_[i];
    region_nodes.push_back(updates[i].node);
    needed.push_back(start);
  }
  regions_.resize(region_nodes.size());
  while (!needed.empty()) {
    const int tensor = needed.back();
    needed.pop_back();
    if (tensor == kNone || graph.tensor(tensor).is_known_early()) continue;
    const int writer = graph.writer(tensor);
    if (writer == kNone) {
      is_read[graph.position(tensor)] = true;
    } else if (!is_run[writer]) {
      is_run[writer] = true;
      if (ReadsOnlyShape(graph.code(writer))) continue;
      needed.insert(needed.end(), graph.inputs(writer).begin(), graph.inputs(writer).end());
    }
  }
  for (size_t position = 0; position < is_read.size(); ++position) {
    if (is_read[position]) inputs_.push_back({position, entry.inputs[position].tensor_index});
  }
  // In the plan's order, since tensors share the arena on that assumption.
  for (const int node : plan) {
    if (node >= graph.nodes()) continue;
    if (region_at[node]) steps_.push_back({node, region_at[node]});
    if (is_run[node]) steps_.push_back({node, std::nullopt});
  }
}

bool RegionFinder::Find(absl::Span<TfLiteTensor* const> inputs) {
  auto& context = *const_cast<TfLiteContext*>(cpu_.subgraph_context(subgraph_));
  for (const auto& [position, tensor] : inputs_) {
    const TfLiteTensor& given = *inputs[position];
    if (given.bytes != context.tensors[tensor].bytes) return false;
    std::copy_n(given.data.raw, given.bytes, context.tensors[tensor].data.raw);
  }
  for (const Step& step : steps_) {
    const auto& [node, kernel] = *cpu_.node_and_registration(subgraph_, step.node);
    if (step.region) {
      if (!ReadRegion(context, node, kernel.builtin_code, regions_[*step.region])) return false;
    } else if (kernel.invoke(&context, const_cast<TfLiteNode*>(&node)) != kTfLiteOk) {
      return false;
    }
  }
  return true;
}

}  // namespace gearbox
