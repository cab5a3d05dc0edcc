#include "acceleration/validation/reviewer.h"

#include <utility>

#include "acceleration/validation/jitter.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

// The weight of the latest run in an output's usual magnitude.
constexpr double kLatestShare = 0.1;

}  // namespace

std::vector<Yardstick> OutputYardsticks(const EntryPoint& entry, const Sensitivity& sensitivity,
                                        const ValidationPlan& plan,
                                        const ValidationOptions& options, Precision precision) {
  std::vector<Yardstick> yardsticks(entry.outputs.size());
  for (size_t position = 0; position < yardsticks.size(); ++position) {
    const std::string& name = entry.outputs[position].name;
    const Sensitivity::Output& facts = sensitivity.outputs[position];
    Yardstick& yardstick = yardsticks[position];
    yardstick.label = absl::StrCat("output ", position);
    if (!name.empty()) absl::StrAppend(&yardstick.label, " ('", name, "')");
    yardstick.precision = precision;
    yardstick.tolerance = plan.ToleranceFor(position, name);
    yardstick.step = facts.step;
    yardstick.is_unstable = facts.follows_probe || facts.follows_decision;
    if (!options.judge) continue;
    yardstick.judge = [judge = options.judge, position, name](const TensorCopy& actual,
                                                              const TensorCopy& expected) {
      return judge({position, name, actual.type, actual.shape, expected.scale, expected.zero_point,
                    actual.bytes, expected.bytes});
    };
  }
  return yardsticks;
}

TensorCopies CopyOutputs(const tflite::Interpreter& interpreter, const EntryPoint& entry) {
  TensorCopies outputs;
  outputs.reserve(entry.outputs.size());
  for (const Port& port : entry.outputs) {
    outputs.push_back(TensorCopy::Of(*interpreter.tensor(entry.subgraph_index, port.tensor_index)));
  }
  return outputs;
}

Reviewer::Reviewer(tflite::Interpreter& cpu, EntryPoint entry, const Settings& settings,
                   const ValidationOptions& options, const Candidate& candidate)
    : cpu_(cpu),
      entry_(std::move(entry)),
      precision_(PrecisionOf(candidate)),
      yardsticks_(OutputYardsticks(entry_, FindSensitivity(cpu, entry_, precision_),
                                   ValidationPlan::From(settings), options, precision_)) {}

std::optional<std::string> Reviewer::Review(const TensorCopies& actual,
                                            absl::FunctionRef<absl::Status()> replay) {
  if (!replay().ok()) return std::nullopt;
  const TensorCopies expected = CopyOutputs(cpu_, entry_);
  for (size_t i = 0; i < expected.size(); ++i) {
    double& usual = yardsticks_[i].usual_magnitude;
    usual += (usual == 0 ? 1 : kLatestShare) * (Magnitude(expected[i]) - usual);
  }
  return Weigh(actual, expected, yardsticks_,
               [&](int round, int strength) -> absl::StatusOr<TensorCopies> {
                 Jitter jitter(cpu_, precision_, round, strength);
                 cpu_.SetNodeProfiler(&jitter);
                 absl::Status status = replay();
                 cpu_.SetNodeProfiler(nullptr);
                 if (!status.ok()) return status;
                 return CopyOutputs(cpu_, entry_);
               });
}

}  // namespace gearbox
