// Finds which ops make a back end fail, by showing it less and less of the graph.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "acceleration/policy/candidate.h"
#include "acceleration/validation/trial_process.h"
#include "runtime/interpreter.h"

namespace gearbox::tools {

struct Culprit {
  std::string op;
  std::optional<int> node;  // Of the subgraph that is run. Null for an op in another.
  TrialResult finding;      // With this op, and nothing after it, on the back end.
};

struct Diagnosis {
  TrialResult finding;  // Of the candidate as it is.
  // In the order in which they were found, each with the earlier ones kept off.
  std::vector<Culprit> culprits;
  // Whether it passes, and still takes some node, with all of those kept off.
  bool is_cured = false;
};

using Examine = std::function<TrialResult(const Candidate&)>;

// `graph` is the model with no delegate, and `examine` runs its `subgraph`. What the candidate is
// not shown runs on the CPU kernels.
Diagnosis Diagnose(Candidate candidate, const tflite::Interpreter& graph, int subgraph,
                   const Examine& examine);

}  // namespace gearbox::tools
