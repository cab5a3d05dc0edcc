#include "acceleration/validation/replay_checker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "acceleration/validation/rounding_noise.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

// The weight of the latest run in an output's usual magnitude.
constexpr double kLatestShare = 0.1;

std::optional<double> Disagreement(const TensorCopies& actual, const TensorCopies& expected,
                                   const std::vector<ComparisonRule>& rules) {
  std::optional<double> largest;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (rules[i].tolerance.ignore || rules[i].follows_decision) continue;
    largest = std::max(largest.value_or(0), RelativeError(actual[i], expected[i], rules[i]));
  }
  return largest;
}

}  // namespace

std::vector<ComparisonRule> OutputRules(const EntryPoint& entry, const Sensitivity& sensitivity,
                                        const ValidationPlan& plan,
                                        const ValidationOptions& options, Precision precision) {
  std::vector<ComparisonRule> rules(entry.outputs.size());
  for (size_t position = 0; position < rules.size(); ++position) {
    const std::string& name = entry.outputs[position].name;
    const Sensitivity::Output& facts = sensitivity.outputs[position];
    ComparisonRule& rule = rules[position];
    rule.label = absl::StrCat("output ", position);
    if (!name.empty()) absl::StrAppend(&rule.label, " ('", name, "')");
    rule.precision = precision;
    rule.tolerance = plan.ToleranceFor(position, name);
    rule.step = facts.step;
    rule.is_unstable = facts.follows_probe || facts.follows_decision;
    rule.follows_decision = facts.follows_decision;
    if (plan.max_error > 0 || !rule.tolerance.is_given()) rule.max_error = plan.BudgetAt(precision);
    if (!options.judge) continue;
    rule.judge = [judge = options.judge, position, name](const TensorCopy& actual,
                                                         const TensorCopy& expected) {
      std::string buffers[2];
      return judge({position, name, actual.type, actual.shape, expected.scale, expected.zero_point,
                    actual.Unpack(buffers[0]), expected.Unpack(buffers[1])});
    };
  }
  return rules;
}

TensorCopies CopyOutputs(const tflite::Interpreter& interpreter, const EntryPoint& entry) {
  TensorCopies outputs;
  outputs.reserve(entry.outputs.size());
  for (const Port& port : entry.outputs) {
    outputs.push_back(TensorCopy::Of(*interpreter.tensor(entry.subgraph_index, port.tensor_index)));
  }
  return outputs;
}

void ReplayChecker::Record(ReferenceModel model, const RunTensors& run) {
  if (model.parts.model != model_.parts.model) cpu_.reset();
  if (cpu_ == nullptr || model.inputs.entry.signature != model_.inputs.entry.signature ||
      model.inputs.shapes != model_.inputs.shapes) {
    rules_.clear();
  }
  model_ = std::move(model);
  const auto copy = [](absl::Span<TfLiteTensor* const> tensors, TensorCopies& copies) {
    copies.resize(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) copies[i].ReadFrom(*tensors[i]);
  };
  copy(run.inputs, inputs_);
  copy(run.outputs, outputs_);
  state_ = run.state == nullptr ? std::nullopt : std::optional(*run.state);
}

absl::Status ReplayChecker::Prepare() {
  if (cpu_ == nullptr) {
    GEARBOX_ASSIGN_OR_RETURN(cpu_, DelegatedInterpreter::Create(model_.parts));
  }
  absl::Status status = cpu_->Allocate(model_.inputs.entry, model_.inputs.shapes);
  if (!status.ok()) cpu_.reset();
  return status;
}

absl::StatusOr<TensorCopies> ReplayChecker::Replay(RoundingNoise* noise) {
  const EntryPoint& entry = model_.inputs.entry;
  if (state_) state_->Restore(cpu_->interpreter());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    TfLiteTensor& input = cpu_->input(entry, i);
    GEARBOX_RETURN_IF_ERROR(noise != nullptr ? noise->WriteInput(inputs_[i], input)
                                             : inputs_[i].WriteTo(input));
  }
  cpu_->interpreter().SetNodeProfiler(noise);
  const absl::Status status = cpu_->Invoke(entry);
  cpu_->interpreter().SetNodeProfiler(nullptr);
  GEARBOX_RETURN_IF_ERROR(status);
  return CopyOutputs(cpu_->interpreter(), entry);
}

absl::StatusOr<std::optional<std::string>> ReplayChecker::FindNonFinite() {
  GEARBOX_RETURN_IF_ERROR(Prepare());
  GEARBOX_ASSIGN_OR_RETURN(const TensorCopies reference, Replay());
  for (size_t position = 0; position < outputs_.size(); ++position) {
    if (!outputs_[position].numbers().has_non_finite()) continue;
    std::string buffers[2];
    const std::string_view got = outputs_[position].Unpack(buffers[0]);
    const std::string_view wanted = reference[position].Unpack(buffers[1]);
    const Numbers actual(outputs_[position].type, got.data(), got.size());
    const Numbers expected(reference[position].type, wanted.data(), wanted.size());
    for (int64_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
      if (std::isfinite(actual.Get(i)) || !std::isfinite(expected.Get(i))) continue;
      return absl::StrCat("output ", position, " ('", model_.inputs.entry.outputs[position].name,
                          "') has ", actual.Get(i), " at element ", i, ", where the CPU gives ",
                          expected.Get(i));
    }
  }
  return std::nullopt;
}

absl::StatusOr<std::optional<std::string>> ReplayChecker::FindFault() {
  disagreement_.reset();
  GEARBOX_RETURN_IF_ERROR(Prepare());
  GEARBOX_ASSIGN_OR_RETURN(const TensorCopies expected, Replay());
  if (rules_.empty()) {
    const EntryPoint& entry = model_.inputs.entry;
    rules_ = OutputRules(entry, FindSensitivity(cpu_->interpreter(), entry, precision_), plan_,
                         options_, precision_);
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    double& usual = rules_[i].usual_magnitude;
    usual += (usual == 0 ? 1 : kLatestShare) * (Magnitude(expected[i]) - usual);
  }
  const auto rerun = [this](int round, int strength) {
    RoundingNoise noise(cpu_->interpreter(), precision_, round, strength);
    return Replay(&noise);
  };
  if (!CompareRun(outputs_, expected, rules_, rerun)) {
    disagreement_ = Disagreement(outputs_, expected, rules_);
    return std::nullopt;
  }
  // An output in which the CPU kernels differ from themselves is random, and proves nothing.
  GEARBOX_ASSIGN_OR_RETURN(const TensorCopies again, Replay());
  std::vector<ComparisonRule> rules = rules_;
  for (size_t i = 0; i < expected.size(); ++i) {
    rules[i].tolerance.ignore |= !again[i].HasSameBytes(expected[i]);
  }
  disagreement_ = Disagreement(outputs_, expected, rules);
  return CompareRun(outputs_, expected, rules, rerun);
}

}  // namespace gearbox
