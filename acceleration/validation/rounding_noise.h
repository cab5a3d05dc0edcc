#pragma once

#include <cstdint>

#include "acceleration/validation/comparison.h"
#include "acceleration/validation/random.h"
#include "runtime/interpreter.h"

namespace gearbox {

// Adds to the CPU kernels' results the rounding errors that another honest back end might make.
// What then reaches the outputs shows how much the model magnifies such errors.
class RoundingNoise : public NodeProfiler {
 public:
  // A `strength` of 1 is a little above what back ends really do.
  RoundingNoise(const tflite::Interpreter& cpu, Precision precision, uint64_t seed, int strength)
      : cpu_(cpu), precision_(precision), strength_(strength), random_(seed) {}

  // Disturbs the outputs of the node that has just run.
  void OnNodeTimed(int subgraph, int node_index, std::chrono::nanoseconds /*duration*/) override;
  // As if the tensor had been rounded once more.
  void Disturb(TfLiteTensor& tensor);
  // Fills a graph's input, and does the same to it. Only floats are ever rounded there.
  absl::Status WriteInput(TensorCopy values, TfLiteTensor& input);

 private:
  void Round(const Numbers& floats);
  void DisturbSteps(const Numbers& numbers);
  void DisturbFloats(const Numbers& numbers, double relative, double absolute);

  const tflite::Interpreter& cpu_;
  Precision precision_;
  int strength_;
  Random random_;
};

}  // namespace gearbox
