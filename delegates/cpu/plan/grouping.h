// Sorts a partition's nodes into what our layers compute and what they do not.

#pragma once

#include <unordered_map>
#include <vector>

#include "delegates/cpu/layers/kernel_selector.h"
#include "delegates/cpu/plan/chain.h"
#include "delegates/cpu/stages/row_programs/row_programs.h"
#include "delegates/graph/back_end.h"

namespace gearbox::cpu {

// Layers in which each is the only reader of the one before. A streamed layer is alone in its path.
struct Path {
  Layers layers;
  // What each layer reads, and then what the last one writes.
  std::vector<graph::Value> tensors;
  // For each layer: the position of the last node that it computes, in its epilogue perhaps.
  std::vector<size_t> positions;
};

struct Grouping {
  std::vector<Path> paths;
  // By position in the partition: whether a layer computes the node.
  std::vector<bool> is_taken;
  // By tensor: how many operands it is. An output of the partition counts once more.
  std::unordered_map<int, int> reads;
};

// The nodes of `programs` count as taken.
Grouping GroupNodes(const graph::Partition& partition, const KernelSelector& selector,
                    const std::vector<RowProgram>& programs);

}  // namespace gearbox::cpu
