// What the planner needs of row programs, which program.h explains.

#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "delegates/cpu/layers/kernel_selector.h"
#include "delegates/cpu/plan/buffers.h"
#include "delegates/cpu/plan/stage.h"
#include "delegates/cpu/stages/row_programs/program.h"
#include "delegates/graph/back_end.h"

namespace gearbox::cpu {

// LSTM and RNN ops, in one direction or two.
bool IsRecurrentOp(const graph::Node& node);
// Whether the node is a WHILE or a recurrent op, which only a row program can run.
bool NeedsRowProgram(const graph::Node& node);
// For such a node.
absl::Status CheckRowProgram(const KernelSelector& selector, const graph::Node& node);
// Tells the host that the bodies of a partition's loops will not run as subgraphs.
void ClaimLoops(const graph::Partition& partition);

struct RowProgram {
  const char* name;
  // The positions in the partition of the nodes that it stands for.
  size_t begin;
  size_t end;
  rows::Program program;
};

// In order: one for each node that needs it, and one for each long run of small nodes.
std::vector<RowProgram> FindRowPrograms(const compute::Kernels* kernels,
                                        const graph::Partition& partition);

// `workers` may be null. Returns null if memory runs out.
std::unique_ptr<Stage> MakeRowProgram(const compute::Kernels& kernels, const RowProgram& program,
                                      Workers* workers, graph::WeightStore& store,
                                      Buffers& buffers);

}  // namespace gearbox::cpu
