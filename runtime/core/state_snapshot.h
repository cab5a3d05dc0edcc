#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "runtime/core/program.h"
#include "runtime/core/resources.h"

namespace gearbox::core {

// A copy of all that a run of the primary subgraph starts from: its inputs, which a faulty delegate
// might overwrite, every variable tensor, and the resources.
class StateSnapshot {
 public:
  static absl::StatusOr<StateSnapshot> Take(Program& program);

  // The program's shapes must be unchanged, but its delegates may have been removed.
  void Restore(Program& program) const;

 private:
  struct SavedTensor {
    int subgraph;
    int index;
    std::vector<char> bytes;
  };

  absl::Status Save(Subgraph& subgraph, int index);

  std::vector<SavedTensor> tensors_;
  Resources resources_;
};

}  // namespace gearbox::core
