#pragma once

#include <vector>

#include "absl/status/status.h"
#include "runtime/core/program.h"
#include "runtime/core/resources.h"

namespace gearbox {
class ModelState;
}

namespace gearbox::core {

// A copy of what a program carries from run to run: every variable tensor, and the resources.
class StateSnapshot {
 public:
  // Serves every program of the same model.
  explicit StateSnapshot(Program& program);

  // Also covers the primary subgraph's inputs, which a faulty delegate might overwrite.
  void AddInputs(Program& program);

  bool has_tensors() const { return !tensors_.empty(); }

  // Allocates nothing unless the state has grown since the last call.
  absl::Status Save(Program& program);
  // As if it had been saved before the first run.
  void Clear();
  // As if the subgraph's variable tensors had been saved before their first use.
  void ForgetVariables(int subgraph_index);
  // A variable tensor for which the graph now needs another size is reset.
  void Restore(Program& program) const;

 private:
  friend class gearbox::ModelState;  // Which encodes it.

  struct SavedTensor {
    int subgraph;
    int index;
    std::vector<char> bytes;
    std::vector<int> dims;
  };

  std::vector<SavedTensor> tensors_;
  Resources resources_;
};

}  // namespace gearbox::core
