#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "acceleration/entry_point.h"
#include "acceleration/validation/comparison.h"
#include "acceleration/validation/plan.h"
#include "acceleration/validation/survey.h"
#include "runtime/interpreter.h"

namespace gearbox {

// One for each output of `entry`, for a comparison that sees no probes.
std::vector<Yardstick> OutputYardsticks(const EntryPoint& entry, const Sensitivity& sensitivity,
                                        const ValidationPlan& plan,
                                        const ValidationOptions& options, Precision precision);

TensorCopies CopyOutputs(const tflite::Interpreter& interpreter, const EntryPoint& entry);

// Judges the outputs that a candidate gave in production. It cannot ask the candidate for more, so
// it is more lenient than validation with outputs that follow an arg-max or the like.
class Reviewer {
 public:
  // Borrows `cpu`, which is allocated and has no delegate.
  Reviewer(tflite::Interpreter& cpu, EntryPoint entry, const Settings& settings,
           const ValidationOptions& options, const Candidate& candidate);

  // Why `actual` is wrong, if it is. `replay` gives `cpu` the inputs and variables that the
  // candidate started from, and invokes it. It is called once, or up to 17 times for a doubtful
  // result. A replay that fails is no evidence.
  std::optional<std::string> Review(const TensorCopies& actual,
                                    absl::FunctionRef<absl::Status()> replay);

 private:
  tflite::Interpreter& cpu_;
  EntryPoint entry_;
  Precision precision_;
  std::vector<Yardstick> yardsticks_;
};

}  // namespace gearbox
