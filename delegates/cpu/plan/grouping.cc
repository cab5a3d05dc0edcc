// Grouping visits the nodes once, in order. A node that can be a layer extends the path that ends
// in its input, or starts a new one. An elementwise node joins the epilogue of that path's last
// layer. Both need the tensor between them to have no other reader, because that tensor may then
// never be stored whole.

#include "delegates/cpu/plan/grouping.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "delegates/cpu/layers/layers.h"

namespace gearbox::cpu {
namespace {

bool AppendsZeroChannels(const graph::Node& node) {
  if (node.code() != kTfLiteBuiltinPad || node.input(0).is_constant()) return false;
  const auto amounts = node.input(1).Integers();
  return amounts.ok() && !amounts->empty() &&
         std::all_of(amounts->begin(), amounts->end() - 1,
                     [](int64_t amount) { return amount == 0; });
}

class Grouper {
 public:
  Grouper(const graph::Partition& partition, const KernelSelector& selector)
      : nodes_(partition.nodes), selector_(selector) {
    result_.is_taken.resize(nodes_.size());
    result_.reads.reserve(2 * nodes_.size());
    for (const int output : partition.outputs) ++result_.reads[output];
    for (const graph::Node* node : nodes_) {
      for (const int input : node->input_indices()) ++result_.reads[input];
    }
  }

  Grouping Group(const std::vector<RowProgram>& programs) && {
    for (const RowProgram& program : programs) {
      for (size_t at = program.begin; at < program.end; ++at) result_.is_taken[at] = true;
    }
    for (; selector_.kernels() != nullptr && position_ < nodes_.size(); ++position_) {
      if (result_.is_taken[position_]) continue;
      const graph::Node& node = *nodes_[position_];
      // A sum may take this in. If none does, it becomes a layer at the end.
      if (AppendsZeroChannels(node)) {
        channel_pads_[node.output().index()] = position_;
        continue;
      }
      result_.is_taken[position_] =
          TryAsLayer(node) || TryAsEpilogue(node) || TryAsElementwise(node);
    }
    path_ends_.clear();
    for (const auto& [tensor, position] : channel_pads_) {
      position_ = position;
      if (!result_.is_taken[position]) result_.is_taken[position] = TryAsLayer(*nodes_[position]);
      path_ends_.clear();
    }
    return std::move(result_);
  }

 private:
  bool HasOneReader(graph::Value tensor) const { return result_.reads.at(tensor.index()) == 1; }

  // The path that ends in `tensor`, if nothing else needs the tensor.
  Path* PathInto(graph::Value tensor) {
    const auto found = path_ends_.find(tensor.index());
    return found != path_ends_.end() && HasOneReader(tensor) ? &result_.paths[found->second]
                                                             : nullptr;
  }

  void EndPath(Path& path, graph::Value tensor) {
    path.tensors.back() = tensor;
    path.positions.back() = position_;
    path_ends_[tensor.index()] = &path - result_.paths.data();
  }

  void Append(std::unique_ptr<Layer> layer, graph::Value input, graph::Value output) {
    Path* path = PathInto(input);
    if (path == nullptr || layer->traits.is_streamed || path->layers.back()->traits.is_streamed) {
      path = &result_.paths.emplace_back();
      path->tensors.push_back(input);
    }
    path->layers.push_back(std::move(layer));
    path->tensors.emplace_back();
    path->positions.emplace_back();
    EndPath(*path, output);
  }

  bool TryAsLayer(const graph::Node& node) {
    std::unique_ptr<Layer> layer = selector_.MakeLayer(node);
    if (layer == nullptr) return false;
    Append(std::move(layer), graph::MainOperand(node), node.output());
    return true;
  }

  bool TryAsEpilogue(const graph::Node& node) {
    // Of two layers, the later one takes it: the other's result would have to wait anyway.
    Path* path = nullptr;
    std::optional<Step> step;
    for (int side = 0; side < std::min(node.input_count(), 2); ++side) {
      Path* other = PathInto(node.input(side));
      if (other == nullptr || (path != nullptr && other->positions.back() < path->positions.back()))
        continue;
      if (auto fitting = Step::For(node, node.input(side), other->layers.back()->output.channels)) {
        path = other;
        step = fitting;
      }
    }
    if (path == nullptr) return false;
    AbsorbChannelPad(*step);
    path->layers.back()->epilogue.Append(*step);
    EndPath(*path, node.output());
    return true;
  }

  bool TryAsElementwise(const graph::Node& node) {
    for (int side = 0; side < std::min(node.input_count(), 2); ++side) {
      const graph::Value main = node.input(side);
      if (!main.present() || main.is_constant() || !IsFloatsOrBytes(main)) continue;
      const std::optional<Step> step = Step::For(node, main, ElementwiseImage(main).channels);
      if (!step) continue;
      std::unique_ptr<Layer> layer = MakeElementwise(*selector_.kernels(), main);
      layer->epilogue.Append(*step);
      Append(std::move(layer), main, node.output());
      return true;
    }
    return false;
  }

  // A shortcut that is widened with zeros need not be written out.
  void AbsorbChannelPad(Step& step) {
    if (step.op != compute::Elementwise::kAdd || step.is_on_bytes() || step.operand_is_scalar)
      return;
    const auto pad = channel_pads_.find(step.operand.index());
    if (pad == channel_pads_.end() || !HasOneReader(step.operand)) return;
    step.TakeUnpadded(nodes_[pad->second]->input(0));
    result_.is_taken[pad->second] = true;
  }

  const std::vector<const graph::Node*>& nodes_;
  const KernelSelector& selector_;
  Grouping result_;
  size_t position_ = 0;
  // Both by the tensor that they give.
  std::unordered_map<int, size_t> path_ends_;
  std::map<int, size_t> channel_pads_;
};

}  // namespace

Grouping GroupNodes(const graph::Partition& partition, const KernelSelector& selector,
                    const std::vector<RowProgram>& programs) {
  return Grouper(partition, selector).Group(programs);
}

}  // namespace gearbox::cpu
