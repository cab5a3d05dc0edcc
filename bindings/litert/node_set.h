#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/execution/executor.h"
#include "bindings/litert/host.h"

namespace gearbox::litert {

// Some nodes of one of the host's subgraphs, seen as a model of their own. Validation and the guard
// need that, and LiteRT does not show a delegate its file.
class NodeSet {
 public:
  // `outputs` are tensor indices. If it is null, they are the results that none of the nodes reads.
  NodeSet(Host& host, int subgraph_index, LooseNodes nodes, const TfLiteIntArray* outputs);

  // Those of `nodes` that Gearbox's CPU kernels can run outside their graph.
  static LooseNodes WithReference(Host& host, LooseNodes nodes);

  // Its tensor indices are the host's. Its signature names these nodes, in every launch.
  const EntryPoint& entry() const { return entry_; }
  EntryShapes PresentShapes(Host& host) const;
  bool HasReference(Host& host) const;
  bool uses_resources() const { return uses_resources_; }

  // At the present shapes. kUnimplemented unless HasReference.
  absl::StatusOr<ReferenceModel> Write(Host& host) const;

 private:
  LooseNodes nodes_;
  EntryPoint entry_;
  bool uses_resources_;
};

}  // namespace gearbox::litert
