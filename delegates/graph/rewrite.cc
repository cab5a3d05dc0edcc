#include "delegates/graph/rewrite.h"

#include <algorithm>
#include <utility>

#include "delegates/graph/rewrites/rules.h"

namespace gearbox::graph {
namespace {

// The rules divide by sizes, and such a partition has little to gain.
bool HasEmptyTensor(const Node* node) {
  for (int position = 0; position < node->output_count(); ++position) {
    const Value output = node->output(position);
    if (!output.present() || output.elements() == 0) return true;
  }
  const Value input = node->input(0);
  return !input.present() || input.elements() == 0;
}

}  // namespace

Partition Rewrite(const Partition& partition, const RewriteOptions& options) {
  Editor editor(partition, options);
  if (std::none_of(partition.nodes.begin(), partition.nodes.end(), HasEmptyTensor)) {
    if (options.widens_halves) editor.Sweep({WidenHalfProduct});
    // Patterns are matched first, while they are still as converters spell them.
    editor.Sweep({FoldConstants, DropNoOp, DropQuantizePair, DropDuplicate, FuseActivation,
                  FuseLayerNorm, FuseRotary, MatMulToFullyConnected});
    editor.Sweep({GatherToSlice, SinkTranspose, MergeTransposes, MergeReshapes, HoistReshape});
    editor.Sweep({FoldScaleOrShift, FoldClamp, FoldPad, FoldSpaceToBatch});
    if (options.has_tables) editor.Sweep({FuseTable});
    // Nothing may follow these, since other rules do not look inside a fused node's parts.
    if (options.fuse) editor.Sweep({FuseAttention, SpellOutSwish, SpellOutLayerNorm});
    if (options.last_rule) {
      editor.Sweep({[](Editor& self, Node& node) { self.options().last_rule(self, node); }});
    }
  }
  return std::move(editor).Finish();
}

}  // namespace gearbox::graph
