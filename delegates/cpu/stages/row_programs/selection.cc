// Chooses the nodes that become row programs. Beside loops and recurrent ops, these are runs of
// nodes that would each take longer to start than to compute, as in an unrolled or a streaming
// cell.

#include <unordered_map>

#include "base/status_macros.h"
#include "delegates/cpu/stages/copies.h"
#include "delegates/cpu/stages/row_programs/lowering.h"
#include "delegates/cpu/stages/row_programs/row_programs.h"
#include "runtime/c/views/counted_loop.h"

namespace gearbox::cpu {
namespace {

// About one step of a gated cell.
constexpr size_t kLeastNodes = 12;
// Larger results leave the first-level cache, and larger filters are better streamed.
constexpr int64_t kMostResults = 8 << 10;
constexpr int64_t kMostWeights = 1 << 20;

// Whether a run may hold the node, if it can be lowered.
bool IsSmall(const graph::Node& node) {
  switch (node.code()) {
    case kTfLiteBuiltinConcatenation:
    case kTfLiteBuiltinPack:
    case kTfLiteBuiltinUnpack:
      return true;
    case kTfLiteBuiltinFullyConnected:
      if (node.input(1).elements() > kMostWeights) return false;
      [[fallthrough]];
    default:
      return node.output_count() > 0 &&
             (node.output().type() == kTfLiteFloat32 || node.output().type() == kTfLiteInt8) &&
             (node.output().elements() <= kMostResults || OnlyReshapes(node));
  }
}

void LowerAlone(const graph::Node& node, rows::IsNeeded is_needed, rows::Writer& writer) {
  if (node.code() == kTfLiteBuiltinWhile) return rows::LowerLoop(node, is_needed, writer);
  rows::LowerRecurrentOp(node, writer);
}

}  // namespace

bool NeedsRowProgram(const graph::Node& node) {
  return node.code() == kTfLiteBuiltinWhile || IsRecurrentOp(node);
}

absl::Status CheckRowProgram(const KernelSelector& selector, const graph::Node& node) {
  rows::Program program;
  rows::Writer writer(program);
  // Only Gearbox's runtime has checked the node by now.
  if (writer.Require(selector.kernels() != nullptr && node.host().node != nullptr &&
                     node.is_known_to_host())) {
    LowerAlone(node, [](int /*tensor*/) { return true; }, writer);
  }
  if (!writer.ok()) {
    return Unsupported("the engine has no kernel for a loop or a recurrent op of this form");
  }
  for (const rows::ProductSpec& product : program.products) {
    const KernelPreferences& allows = selector.preferences();
    if (product.filters[0].type() == kTfLiteInt8 &&
        !(product.input == rows::ProductSpec::kBytes ? allows.takes_int8
                                                     : allows.takes_dynamic_range)) {
      return Unsupported("a flag leaves its kind of quantisation to the CPU kernels");
    }
  }
  return absl::OkStatus();
}

void ClaimLoops(const graph::Partition& partition) {
  for (const graph::Node* node : partition.nodes) {
    if (node->code() != kTfLiteBuiltinWhile) continue;
    loop_host.load()->claim(partition.graph->context(), *node->host().node);
  }
}

std::vector<RowProgram> FindRowPrograms(const compute::Kernels* kernels,
                                        const graph::Partition& partition) {
  const absl::Span<const graph::Node* const> nodes = partition.nodes;
  std::vector<RowProgram> found;
  // By tensor: the position of the last node that reads it. It is filled when first needed.
  std::unordered_map<int, int> last_reads;
  size_t end = 0;
  const auto is_needed = [&](int tensor) {
    if (last_reads.empty()) {
      for (size_t position = 0; position < nodes.size(); ++position) {
        for (const int input : nodes[position]->input_indices())
          last_reads[input] = static_cast<int>(position);
      }
      for (const int output : partition.outputs)
        last_reads[output] = static_cast<int>(nodes.size());
    }
    return static_cast<size_t>(last_reads[tensor]) >= end;
  };
  size_t small_end = 0;
  for (size_t begin = 0; kernels != nullptr && begin < nodes.size();) {
    RowProgram candidate = {"SmallOps", begin};
    rows::Writer writer(candidate.program);
    if (NeedsRowProgram(*nodes[begin])) {
      candidate.name = nodes[begin]->code() == kTfLiteBuiltinWhile ? "Loop" : "Recurrent";
      end = begin + 1;
      LowerAlone(*nodes[begin], is_needed, writer);
    } else {
      small_end = std::max(small_end, begin);
      while (small_end < nodes.size() && IsSmall(*nodes[small_end])) ++small_end;
      end = begin;
      if (small_end - begin >= kLeastNodes) {
        // A dry run finds where it must end, on which the results that it puts out depend.
        rows::Program unused;
        rows::Writer dry_run(unused);
        end += rows::LowerNodes(
            nodes.subspan(begin, small_end - begin), [](int /*tensor*/) { return false; }, dry_run);
      }
      if (writer.Require(end - begin >= kLeastNodes)) {
        rows::LowerNodes(nodes.subspan(begin, end - begin), is_needed, writer);
        writer.Require(!candidate.program.products.empty());
      }
    }
    begin = std::max(end, begin + 1);
    if (!writer.ok()) continue;
    writer.EndLoop();
    candidate.end = end;
    found.push_back(std::move(candidate));
  }
  return found;
}

}  // namespace gearbox::cpu
