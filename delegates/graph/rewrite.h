// Turns a partition into a cheaper one with the same results. docs/rewrites.md lists the rules.

#pragma once

#include <functional>

#include "delegates/graph/back_end.h"
#include "delegates/graph/graph.h"

namespace gearbox::graph {

struct RewriteOptions {
  // Off, no node has a fusion(). The other rewrites still apply.
  bool fuse = true;
  // The back end keeps weights as float16, whose range has little room for folded factors.
  bool has_half_weights = false;
  // The back end has a kernel for Fusion::kRotary.
  bool has_rotary = false;
  // The back end has a kernel for Fusion::kTable.
  bool has_tables = false;
  // The back end has no products of float16, and takes those of float32 between casts.
  bool widens_halves = false;
  // A rule of the back end's own, which sees each node after all others. May be empty.
  std::function<void(Editor&, Node&)> last_rule;
};

// For PartitionKernel::Prepare: it takes the kernel's own partition, and the result holds for the
// current shapes only. That has the same inputs and outputs, and a graph of its own, which must
// outlive its nodes and values.
//
// A node keeps the index of the original whose weights it carries, and no two share one. New
// tensors are numbered from the context's tensors_size up, and the host knows nothing of them. A
// resize can change what is folded into a node, so key anything made of constants by
// Value::identity().
Partition Rewrite(const Partition& partition, const RewriteOptions& options = {});

}  // namespace gearbox::graph
