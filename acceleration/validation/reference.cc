#include "acceleration/validation/reference.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "acceleration/validation/replay_checker.h"
#include "acceleration/validation/rounding_noise.h"
#include "base/status_macros.h"
#include "base/system.h"

namespace gearbox {
namespace {

using Clock = std::chrono::steady_clock;

// The number of seeded trials follows what they cost, in CPU time so that load does not change it.
struct Quota {
  size_t trials;
  std::chrono::milliseconds time;
  size_t bytes;
};
constexpr size_t kRequiredSeeded = 4;
// A very slow model gets fewer, so that validation ends while the app still waits for it.
constexpr std::chrono::seconds kLongestRequired(4);
constexpr Quota kQuotas[] = {{8, std::chrono::milliseconds(2000), size_t{128} << 20},
                             {32, std::chrono::milliseconds(100), size_t{8} << 20}};
constexpr size_t kMaxInputBytes = size_t{1} << 30;
// Seeded values may make a loop run for ever.
constexpr std::chrono::seconds kLongestLoop(5);
// One of each style.
constexpr int kMissesInARow = 8;

absl::Status CheckSizes(const TensorCopies& blanks) {
  size_t bytes = 0;
  for (const TensorCopy& blank : blanks) {
    const Shape shape(absl::MakeConstSpan(blank.shape));
    GEARBOX_RETURN_IF_ERROR(shape.Check());
    bytes +=
        BytesFor(blank.type == kTfLiteString ? kTfLiteComplex128 : blank.type, shape.elements());
  }
  return bytes <= kMaxInputBytes ? absl::OkStatus() : OverLimit("the inputs are over 1 GiB");
}

// The forms of `like` with the app's bytes.
absl::StatusOr<TensorCopies> Fill(TensorCopies like, const std::vector<std::string>& bytes,
                                  absl::string_view kind) {
  if (bytes.size() != like.size()) {
    return Invalid("it has ", bytes.size(), " ", kind, "s, and the model ", like.size());
  }
  for (size_t i = 0; i < like.size(); ++i) {
    const size_t size =
        BytesFor(like[i].type, Shape(absl::MakeConstSpan(like[i].shape)).elements());
    if (like[i].type != kTfLiteString && bytes[i].size() != size) {
      return Invalid("its ", kind, " ", i, " has ", bytes[i].size(), " bytes, not ", size);
    }
    like[i].Assign(bytes[i]);
  }
  return like;
}

}  // namespace

// Follows one run of the CPU kernels from node to node.
class Reference::Watcher : public NodeProfiler {
 public:
  explicit Watcher(const Reference& reference)
      : cpu_(reference.cpu_->interpreter()), cancelled_(reference.config_.cancelled) {}

  static bool ShouldStop(void* watcher) {
    const auto& self = *static_cast<const Watcher*>(watcher);
    return self.cancelled_ || (self.deadline && Clock::now() > *self.deadline);
  }

  void OnNodeTimed(int subgraph, int node_index, std::chrono::nanoseconds duration) override {
    if (noise) noise->OnNodeTimed(subgraph, node_index, duration);
    for (const int index :
         AsSpan(cpu_.node_and_registration(subgraph, node_index)->first.outputs)) {
      TfLiteTensor* tensor = cpu_.tensor(subgraph, index);
      if (tensor == nullptr) continue;
      if (scans) Scan({tensor->type, tensor->data.raw, tensor->bytes});
      for (size_t i = 0; subgraph == 0 && i < probes.size(); ++i) {
        if (probes[i].tensor_index != index) continue;
        at_probes[i].ReadFrom(*tensor);
        // A guide of the wrong form is reported when the two are compared.
        guides[i].WriteTo(*tensor).IgnoreError();
      }
    }
  }

  std::optional<Clock::time_point> deadline;
  std::optional<RoundingNoise> noise;
  absl::Span<const Probe> probes;
  absl::Span<const TensorCopy> guides;
  TensorCopies at_probes;
  bool scans = false;
  bool saw_nan = false;
  bool saw_infinity = false;

 private:
  void Scan(const Numbers& numbers) {
    if (!HasNonFinite(numbers)) return;
    for (int64_t i = 0; i < numbers.size(); ++i) {
      const double value = numbers.Get(i);
      if (!std::isfinite(value)) (std::isnan(value) ? saw_nan : saw_infinity) = true;
    }
  }

  const tflite::Interpreter& cpu_;
  const std::atomic<bool>& cancelled_;
};

Reference::Reference(const TrialConfig& config, const EntryPoint& entry, const ValidationPlan& plan,
                     const std::vector<ValidationSample>& samples, bool has_seeded_inputs)
    : config_(config), entry_(entry), has_seeded_inputs_(has_seeded_inputs) {
  cpu_status_ = Restart();
  if (!cpu_status_.ok()) {
    warnings_.push_back(
        absl::StrCat("the CPU kernels cannot run the model, so only golden outputs ",
                     "are compared: ", cpu_status_.message()));
    // Unallocated, it still tells what the graph is.
    cpu_ = DelegatedInterpreter::Create(config.parts).value_or(nullptr);
    if (cpu_ == nullptr) return;
  }
  is_stateful_ = IsStateful(cpu_->interpreter());
  InputSeeder seeder(cpu_->interpreter(), entry, config.shapes);
  if (const absl::Status status = CheckSizes(seeder.Blanks()); !status.ok()) {
    warnings_.push_back(absl::StrCat("no runs are validated: ", status.message()));
    return;
  }
  for (size_t i = 0; i < samples.size(); ++i) AddSample(samples[i], i, seeder);
  const size_t from_samples = trials_.size();
  if (has_seeded_inputs) AddSeeded(seeder, plan.seeded_inputs);
  required_trials_ = plan.seeded_inputs ? trials_.size()
                                        : std::min(trials_.size(), from_samples + kRequiredSeeded);
  if (trials_.empty()) {
    warnings_.emplace_back(
        "no inputs were found that the model takes, so only set-up and teardown "
        "are validated; give samples");
  }
}

Sensitivity Reference::SensitivityAt(Precision precision) const {
  if (cpu_ == nullptr) return {{}, std::vector<Sensitivity::Output>(entry_.outputs.size())};
  return FindSensitivity(cpu_->interpreter(), entry_, precision);
}

absl::Status Reference::Restart() {
  InterpreterParts parts = config_.parts;
  parts.profiler = nullptr;
  GEARBOX_ASSIGN_OR_RETURN(std::unique_ptr<DelegatedInterpreter> fresh,
                           DelegatedInterpreter::Create(parts));
  GEARBOX_RETURN_IF_ERROR(fresh->Allocate(entry_, config_.shapes));
  cpu_ = std::move(fresh);
  return absl::OkStatus();
}

absl::StatusOr<TensorCopies> Reference::Run(const TensorCopies& inputs, Watcher& watcher) {
  GEARBOX_RETURN_IF_ERROR(cpu_status_);
  for (size_t i = 0; i < inputs.size(); ++i) {
    TfLiteTensor& input = cpu_->input(entry_, i);
    GEARBOX_RETURN_IF_ERROR(watcher.noise ? watcher.noise->WriteInput(inputs[i], input)
                                          : inputs[i].WriteTo(input));
  }
  tflite::Interpreter& interpreter = cpu_->interpreter();
  interpreter.SetNodeProfiler(&watcher);
  interpreter.SetCancellationFunction(&watcher, Watcher::ShouldStop);
  if (interpreter.subgraphs_size() > 1 && (watcher.scans || watcher.noise)) {
    watcher.deadline = Clock::now() + kLongestLoop + cpu_time_;
  }
  absl::Status status = cpu_->Invoke(entry_);
  interpreter.SetNodeProfiler(nullptr);
  interpreter.SetCancellationFunction(nullptr, nullptr);
  if (!status.ok()) return status;
  return CopyOutputs(interpreter, entry_);
}

void Reference::Add(Trial trial) {
  trial.label = absl::StrCat("run ", trials_.size() + 1, " (", trial.label, ")");
  for (const TensorCopy& tensor : trial.inputs) bytes_ += tensor.bytes.size();
  for (const TensorCopy& tensor : trial.cpu_outputs) bytes_ += tensor.bytes.size();
  trials_.push_back(std::move(trial));
}

// Takes back what a run that is no trial did to the model's state.
void Reference::Forget() {
  if (!is_stateful_ || !cpu_status_.ok() || !Restart().ok()) return;
  for (const Trial& trial : trials_) {
    Watcher watcher(*this);
    Run(trial.inputs, watcher).IgnoreError();
  }
}

void Reference::AddSample(const ValidationSample& sample, size_t number, InputSeeder& seeder) {
  Trial trial{absl::StrCat("the app's sample ", number)};
  trial.is_sample = true;
  const auto start = ThreadCpuTime();
  const absl::Status status = [&]() -> absl::Status {
    GEARBOX_ASSIGN_OR_RETURN(trial.inputs, Fill(seeder.Blanks(), sample.inputs, "input"));
    if (cpu_status_.ok()) {
      Watcher watcher(*this);
      GEARBOX_ASSIGN_OR_RETURN(trial.cpu_outputs, Run(trial.inputs, watcher));
    }
    if (sample.golden_outputs.empty()) return absl::OkStatus();
    GEARBOX_ASSIGN_OR_RETURN(trial.golden_outputs, Fill(CopyOutputs(cpu_->interpreter(), entry_),
                                                        sample.golden_outputs, "golden output"));
    return absl::OkStatus();
  }();
  cpu_time_ += ThreadCpuTime() - start;
  if (!status.ok()) {
    warnings_.push_back(absl::StrCat(trial.label, " is not used: ", status.message()));
    return Forget();
  }
  seeder.Learn(trial.inputs);
  Add(std::move(trial));
}

bool Reference::HasEnough(size_t seeded) const {
  if (seeded < kRequiredSeeded) return seeded > 0 && cpu_time_ > kLongestRequired;
  return std::none_of(std::begin(kQuotas), std::end(kQuotas), [&](const Quota& quota) {
    return seeded < quota.trials && cpu_time_ < quota.time && bytes_ < quota.bytes;
  });
}

void Reference::AddSeeded(const InputSeeder& seeder, std::optional<int> wanted) {
  size_t seeded = 0;
  int misses = 0;
  bool must_be_finite = true;
  for (int index = 0; !config_.cancelled; ++index) {
    if (wanted ? seeded >= static_cast<size_t>(*wanted) : HasEnough(seeded)) return;
    if (TrySeeded(seeder, index, must_be_finite)) {
      ++seeded;
      misses = 0;
    } else if (++misses == kMissesInARow) {
      // Some models compute NaN whatever they are given, and then discard it.
      if (seeded > 0 || !std::exchange(must_be_finite, false)) return;
      misses = 0;
    }
  }
}

// What the CPU kernels refuse, or turn into NaN, is no evidence against a candidate.
bool Reference::TrySeeded(const InputSeeder& seeder, int index, bool must_be_finite) {
  for (int caution = least_caution_; caution <= InputSeeder::kMaxCaution; ++caution) {
    SeededInputs seeded = seeder.Make(index, caution);
    Trial trial{"seeded inputs", std::move(seeded.tensors)};
    trial.is_unusual = seeded.is_unusual;
    if (cpu_status_.ok()) {
      Watcher watcher(*this);
      watcher.scans = true;
      const auto start = ThreadCpuTime();
      absl::StatusOr<TensorCopies> outputs = Run(trial.inputs, watcher);
      if (Watcher::ShouldStop(&watcher) && !outputs.ok()) least_caution_ = caution + 1;
      const bool is_finite = !watcher.saw_nan && !(watcher.saw_infinity && trial.is_unusual);
      if (!outputs.ok() || (must_be_finite && !is_finite)) {
        Forget();
        if (outputs.ok()) return false;
        continue;
      }
      cpu_time_ += ThreadCpuTime() - start;
      trial.cpu_outputs = *std::move(outputs);
    }
    Add(std::move(trial));
    return true;
  }
  return false;
}

absl::StatusOr<TensorCopies> ReferenceReplay::Replay(size_t trial, int round, int strength) {
  if (!reference_.is_stateful_) return RunOne(trial, round, strength);
  std::vector<absl::StatusOr<TensorCopies>>& sequence = sequences_[{round, strength}];
  if (sequence.empty()) {
    GEARBOX_RETURN_IF_ERROR(reference_.Restart());
    for (size_t i = 0; i < actual_.size(); ++i) sequence.push_back(RunOne(i, round, strength));
  }
  return sequence[trial];
}

absl::StatusOr<TensorCopies> ReferenceReplay::RunOne(size_t trial, int round, int strength) {
  Reference::Watcher watcher(reference_);
  if (strength > 0) {
    const uint64_t seed = (uint64_t{trial} << 32) + round;
    watcher.noise.emplace(reference_.cpu_->interpreter(), precision_, seed, strength);
  }
  watcher.probes = probes_;
  watcher.guides = absl::MakeConstSpan(actual_[trial]).last(probes_.size());
  watcher.at_probes.resize(probes_.size());
  GEARBOX_ASSIGN_OR_RETURN(TensorCopies tensors,
                           reference_.Run(reference_.trials_[trial].inputs, watcher));
  for (TensorCopy& tensor : watcher.at_probes) tensors.push_back(std::move(tensor));
  return tensors;
}

}  // namespace gearbox
