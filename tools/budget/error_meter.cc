#include "tools/budget/error_meter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "acceleration/validation/comparison.h"
#include "acceleration/validation/graph_analysis.h"
#include "acceleration/validation/replay_checker.h"
#include "base/status_macros.h"
#include "tools/budget/margin.h"

namespace gearbox::budget {
namespace {

constexpr TypeSet kFloats = {kTfLiteFloat16, kTfLiteBFloat16, kTfLiteFloat32, kTfLiteFloat64};

InputShapes ShapesOf(const TensorCopies& sample) {
  InputShapes shapes;
  for (size_t position = 0; position < sample.size(); ++position) {
    shapes[position] = sample[position].shape;
  }
  return shapes;
}

}  // namespace

absl::StatusOr<ErrorMeter> ErrorMeter::Create(InterpreterParts parts, const std::string& signature,
                                              const std::vector<TensorCopies>& samples) {
  ErrorMeter self(std::move(parts), samples);
  GEARBOX_ASSIGN_OR_RETURN(const auto outline, DelegatedInterpreter::Create(self.parts_));
  GEARBOX_ASSIGN_OR_RETURN(self.entry_, outline->Find(signature));
  GEARBOX_RETURN_IF_ERROR(self.AddProbes());
  GEARBOX_ASSIGN_OR_RETURN(self.reference_, self.Run(Candidate(), samples.size()));
  return self;
}

// An integer that is right on the samples does not show how nearly it was wrong. The numbers from
// which it was decided do, so they are held to the budget too.
absl::Status ErrorMeter::AddProbes() {
  GEARBOX_ASSIGN_OR_RETURN(const auto cpu, Open(Candidate()));
  const Sensitivity sensitivity = FindSensitivity(cpu->interpreter(), entry_, Precision::kSingle);
  bool has_decided_integers = false;
  for (size_t position = 0; position < entry_.outputs.size(); ++position) {
    const TensorView output(&cpu->output(entry_, position));
    if (output.is_quantized() || kFloats.contains(output.type())) continue;
    has_decided_integers |= sensitivity.outputs[position].follows_decision;
    if (sensitivity.outputs[position].follows_hidden_decision) {
      obstacle_ = absl::StrCat("output ", position, " ('", entry_.outputs[position].name,
                               "') is decided outside the primary subgraph, where the numbers ",
                               "behind it cannot be measured");
    }
  }
  for (const Probe& probe : sensitivity.probes) {
    if (!has_decided_integers || !probe.feeds_decision) continue;
    probes_.push_back(probe.tensor_index);
    entry_.outputs.push_back({"", probe.tensor_index});
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> ErrorMeter::Open(
    const Candidate& candidate, std::shared_ptr<DelegateObserver> observer) const {
  InterpreterParts parts = parts_;
  parts.plugin_context.observer = std::move(observer);
  GEARBOX_ASSIGN_OR_RETURN(auto made, DelegatedInterpreter::Create(parts, candidate));
  GEARBOX_RETURN_IF_ERROR(made->ExposeTensors(probes_));
  GEARBOX_RETURN_IF_ERROR(made->Allocate(entry_, ShapesOf(samples_->front())));
  return made;
}

absl::StatusOr<Results> ErrorMeter::Run(DelegatedInterpreter& interpreter, size_t count) const {
  Results results;
  const auto run = [&](const TensorCopies& sample) -> absl::Status {
    if (!results.empty() && ShapesOf(sample) != ShapesOf((*samples_)[results.size() - 1])) {
      GEARBOX_RETURN_IF_ERROR(interpreter.Allocate(entry_, ShapesOf(sample)));
    }
    for (size_t position = 0; position < sample.size(); ++position) {
      GEARBOX_RETURN_IF_ERROR(sample[position].WriteTo(interpreter.input(entry_, position)));
    }
    return interpreter.Invoke(entry_);
  };
  for (size_t index = 0; index < count; ++index) {
    GEARBOX_RETURN_IF_ERROR(At(absl::StrCat("sample ", index + 1), run((*samples_)[index])));
    results.push_back(CopyOutputs(interpreter.interpreter(), entry_));
  }
  return results;
}

absl::StatusOr<Results> ErrorMeter::Run(const Candidate& candidate, size_t count) const {
  GEARBOX_ASSIGN_OR_RETURN(const auto interpreter, Open(candidate));
  return Run(*interpreter, count);
}

Errors ErrorMeter::ErrorsOf(const Results& results) const {
  Errors worst;
  for (size_t output = 0; output < entry_.outputs.size(); ++output) {
    std::vector<double> errors;
    for (size_t sample = 0; sample < results.size(); ++sample) {
      errors.push_back(L2Error(results[sample][output], reference_[sample][output]));
      worst.largest = std::max(worst.largest, errors.back());
    }
    const int64_t elements = reference_.front()[output].numbers().size();
    worst.predicted = std::max(worst.predicted, PredictLargestError(errors, elements));
  }
  return worst;
}

absl::StatusOr<Errors> ErrorMeter::Measure(const Candidate& candidate) const {
  GEARBOX_ASSIGN_OR_RETURN(const Results results, Run(candidate, samples()));
  return ErrorsOf(results);
}

double MeanSquareError(const Results& results, const Results& baseline) {
  // Keeps sums finite, so that a layer which ruins an output is merely the last to be tried.
  constexpr double kRuined = 1e3;
  double sum = 0;
  for (size_t sample = 0; sample < results.size(); ++sample) {
    double largest = 0;
    for (size_t output = 0; output < results[sample].size(); ++output) {
      const TensorCopy& expected = baseline[sample][output];
      if (!expected.is_real()) continue;
      largest = std::clamp(L2Error(results[sample][output], expected), largest, kRuined);
    }
    sum += largest * largest;
  }
  return sum / static_cast<double>(results.size());
}

}  // namespace gearbox::budget
