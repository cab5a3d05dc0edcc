// What validation needs to know of a graph. Each function takes an allocated interpreter that has
// no delegate for the nodes concerned.

#pragma once

#include <cstdint>
#include <vector>

#include "acceleration/execution/entry_point.h"
#include "acceleration/validation/comparison.h"
#include "runtime/interpreter.h"

namespace gearbox {

// Whether a run may leave something behind for the next.
bool IsStateful(const tflite::Interpreter& interpreter);

// Whether a node computes in floats from quantised weights, and so may quantise its input.
bool IsHybrid(const tflite::Interpreter& interpreter, int subgraph, int node_index);

// Whether an op only moves values, and so adds no rounding error.
bool OnlyMovesValues(int builtin_code);

// How the graph uses one input.
struct InputUse {
  int64_t index_limit = 0;  // If positive, its values index something this long.
  bool steers = false;      // Its values may set shapes, axes or the turns of a loop.
  // If positive, it holds the positions of the rows that a run writes to a cache this long.
  int64_t cache_length = 0;
};
InputUse FindUse(const tflite::Interpreter& interpreter, int subgraph, int tensor_index);

// Whether a tensor reaches a softmax before any op with weights, as a mask of attention does.
bool ReachesSoftmax(const tflite::Interpreter& interpreter, int subgraph, int tensor_index);

// A tensor just before a step that magnifies small errors: a decision such as an arg-max, or the
// final softmax of a coarse model.
struct Probe {
  int tensor_index;
  bool feeds_decision;
  double step;  // As in ComparisonRule.
};

// Where honest back ends may part ways.
struct Sensitivity {
  struct Output {
    bool follows_probe = false;
    bool follows_decision = false;
    // A decision that no probe covers, such as one in another subgraph.
    bool follows_hidden_decision = false;
    double step = 0;  // As in ComparisonRule.
  };

  std::vector<Probe> probes;  // In the order in which they are computed.
  std::vector<Output> outputs;
};
Sensitivity FindSensitivity(const tflite::Interpreter& interpreter, const EntryPoint& entry,
                            Precision precision);

}  // namespace gearbox
