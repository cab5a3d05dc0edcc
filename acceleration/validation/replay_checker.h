#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/execution/executor.h"
#include "acceleration/validation/comparison.h"
#include "acceleration/validation/graph_analysis.h"
#include "acceleration/validation/plan.h"
#include "acceleration/validation/rounding_noise.h"

namespace gearbox {

// One for each output of `entry`, for a comparison that sees no probes.
std::vector<ComparisonRule> OutputRules(const EntryPoint& entry, const Sensitivity& sensitivity,
                                        const ValidationPlan& plan,
                                        const ValidationOptions& options, Precision precision);

TensorCopies CopyOutputs(const tflite::Interpreter& interpreter, const EntryPoint& entry);

// Repeats a run from production on the CPU kernels, and judges the outputs that a candidate gave.
// It cannot ask the candidate for more, so it is more lenient than validation with outputs that
// follow an arg-max or the like. Use it from one thread at a time.
class ReplayChecker {
 public:
  // Borrows `options`.
  ReplayChecker(ValidationPlan plan, const ValidationOptions& options, Precision precision)
      : plan_(std::move(plan)), options_(options), precision_(precision) {}

  // Copies the run. The calls below are about it, and may be made on another thread.
  void Record(ReferenceModel model, const RunTensors& run);

  // Each gives the fault, if there is one. An error means that the CPU kernels cannot tell.
  // The first looks only for NaN and infinity that the CPU kernels do not give. The second repeats
  // the run once, and up to 33 times more for a doubtful result.
  absl::StatusOr<std::optional<std::string>> FindNonFinite();
  absl::StatusOr<std::optional<std::string>> FindFault();

  // What the last FindFault measured: the largest error in any output, over the size of that
  // output's values, and at most 1. Outputs that are ignored, random or follow an arg-max or the
  // like do not count. Nothing if no output does, or if the CPU kernels could not tell.
  std::optional<double> disagreement() const { return disagreement_; }

 private:
  absl::Status Prepare();
  absl::StatusOr<TensorCopies> Replay(RoundingNoise* noise = nullptr);

  const ValidationPlan plan_;
  const ValidationOptions& options_;
  const Precision precision_;

  ReferenceModel model_;
  TensorCopies inputs_;
  TensorCopies outputs_;
  std::optional<ModelState> state_;

  std::unique_ptr<DelegatedInterpreter> cpu_;
  // Kept from replay to replay, since they learn how large the outputs usually are.
  std::vector<ComparisonRule> rules_;
  std::optional<double> disagreement_;
};

}  // namespace gearbox
