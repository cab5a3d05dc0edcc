// The inputs and outputs of a model or of one of its signatures, in one form.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/interpreter.h"

namespace gearbox {

struct Port {
  std::string name;
  int tensor_index;
};

struct EntryPoint {
  std::string signature;  // Empty for the primary subgraph as it is.
  int subgraph_index = 0;
  // In the model's order; a signature's are in alphabetical order.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // Positions by the ports' names, and by any other that a tensor or a signature gives them.
  std::map<std::string, size_t, std::less<>> input_positions;
  std::map<std::string, size_t, std::less<>> output_positions;
};

absl::StatusOr<EntryPoint> FindEntryPoint(const tflite::Interpreter& interpreter,
                                          const std::string& signature);

}  // namespace gearbox
