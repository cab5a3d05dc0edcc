#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"
#include "runtime/core/graph.h"

namespace gearbox::core {

// Whether a node has a kernel that takes its types and options. A node that is simply invalid
// counts as having one, since that kernel will say what is wrong.
bool HasKernel(Node& node, TfLiteContext* context);

// Whether it is one of TensorFlow's ops, and the app has registered no kernel for it.
bool IsUnresolvedFlexOp(const Node& node);

// Gathers the nodes that have none into one message.
class MissingOps {
 public:
  void AddFrom(Graph& graph, TfLiteContext* context);

  // Has the code kMissingOps if anything was added.
  absl::Status ToStatus(const std::string& why_no_flex) const;

 private:
  std::map<std::string, int> node_counts_;  // By line of the message.
  bool has_flex_op_ = false;
};

}  // namespace gearbox::core
