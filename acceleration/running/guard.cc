#include "acceleration/running/guard.h"

#include <chrono>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "acceleration/validation/reviewer.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

Numbers NumbersOf(const TfLiteTensor& tensor) {
  return {tensor.type, tensor.data.raw, tensor.bytes};
}

struct NonFinite {
  uint64_t pattern = 0;  // A hash of where they are, or 0 if all outputs are finite.
  // Infinities among finite values, as a mask gives. Anything else may be an overflow that merely
  // looks like the last bad input's result.
  bool may_be_by_design = true;
};

NonFinite FindNonFinite(const Ports& ports) {
  NonFinite found;
  for (size_t position = 0; position < ports.entry().outputs.size(); ++position) {
    const Numbers numbers = NumbersOf(ports.output(position));
    if (!HasNonFinite(numbers)) continue;
    std::string kinds(numbers.size(), '\0');
    for (int64_t i = 0; i < numbers.size(); ++i) {
      const double value = numbers.Get(i);
      kinds[i] = std::isfinite(value) ? 'f' : std::isnan(value) ? 'n' : value > 0 ? '+' : '-';
    }
    found.may_be_by_design &= !absl::StrContains(kinds, 'n') && absl::StrContains(kinds, 'f');
    absl::StrAppend(&kinds, ports.entry().subgraph_index, " ", position);
    found.pattern = Checksum(kinds, found.pattern) | 1;
  }
  return found;
}

}  // namespace

// A copy of one run, and CPU kernels to repeat it on.
class Guard::Replay {
 public:
  void Copy(const Ports& ports, const ModelState& before) {
    if (entry.signature != ports.entry().signature || shapes_ != ports.shapes()) reviewer.reset();
    entry = ports.entry();
    shapes_ = ports.shapes();
    before_ = before;
    inputs_.clear();
    outputs.clear();
    for (size_t i = 0; i < entry.inputs.size(); ++i)
      inputs_.push_back(TensorCopy::Of(ports.input(i)));
    for (size_t i = 0; i < entry.outputs.size(); ++i)
      outputs.push_back(TensorCopy::Of(ports.output(i)));
  }

  absl::Status Prepare(const EngineParts& parts) {
    if (cpu == nullptr) {
      GEARBOX_ASSIGN_OR_RETURN(cpu, Engine::Create(parts));
    }
    absl::Status status = cpu->Allocate(entry, shapes_);
    if (status.ok()) return status;
    reviewer.reset();
    cpu.reset();
    return status;
  }

  absl::Status Run() const {
    before_->Restore(cpu->interpreter());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      GEARBOX_RETURN_IF_ERROR(inputs_[i].WriteTo(cpu->input(entry, i)));
    }
    return cpu->Invoke(entry);
  }

  EntryPoint entry;
  TensorCopies outputs;
  std::unique_ptr<Engine> cpu;
  // Kept from replay to replay, since it learns how large the outputs usually are.
  std::optional<Reviewer> reviewer;

 private:
  InputShapes shapes_;
  TensorCopies inputs_;
  std::optional<ModelState> before_;
};

Guard::Guard(Supervisor& supervisor, EngineParts parts, const ValidationOptions& options,
             const Candidate& candidate)
    : supervisor_(supervisor),
      parts_(std::move(parts)),
      options_(options),
      candidate_(candidate),
      foreground_(std::make_unique<Replay>()),
      random_state_(std::chrono::steady_clock::now().time_since_epoch().count()),
      background_(std::make_unique<Replay>()) {
  parts_.profiler = nullptr;
}

Guard::~Guard() = default;

std::unique_ptr<Guard> Guard::For(Supervisor& supervisor, const EngineParts& parts,
                                  const ValidationOptions& options, const Candidate& candidate) {
  const schema::Policy* policy = supervisor.settings().policy();
  if (policy == nullptr || policy->guard() == nullptr || candidate.is_cpu()) return nullptr;
  std::unique_ptr<Guard> self(new Guard(supervisor, parts, options, candidate));
  self->checks_finite_ = policy->guard()->check_finite();
  self->replay_share_ = policy->guard()->replay_share();
  if (const int timeout = policy->guard()->run_timeout_ms(); timeout > 0) {
    self->watchdog_.emplace(std::chrono::milliseconds(timeout), [guard = self.get(), timeout] {
      guard->Condemn(Outcome::kTimedOut, absl::StrCat("a run took longer than ", timeout, " ms"));
    });
  }
  return self;
}

std::optional<Attempt> Guard::Check(const Ports& ports, const ModelState& before) {
  if (const auto fault = checks_finite_ ? CheckFinite(ports, before) : std::nullopt) {
    supervisor_.Quarantine(candidate_, Outcome::kWrong, *fault);
    return Attempt{candidate_.name, Outcome::kWrong, *fault};
  }
  if (IsSampled() && !is_reviewing_.load(std::memory_order_acquire)) {
    ReviewInBackground(ports, before);
  }
  return std::nullopt;
}

std::optional<std::string> Guard::CheckFinite(const Ports& ports, const ModelState& before) {
  const auto [pattern, may_be_by_design] = FindNonFinite(ports);
  if (pattern == excused_pattern_) return std::nullopt;
  excused_pattern_ = 0;
  if (pattern == 0) return std::nullopt;
  Replay& replay = *foreground_;
  replay.Copy(ports, before);
  if (!replay.Prepare(parts_).ok() || !replay.Run().ok()) return std::nullopt;
  for (size_t position = 0; position < replay.outputs.size(); ++position) {
    const Numbers actual = replay.outputs[position].numbers();
    const Numbers expected = NumbersOf(replay.cpu->output(replay.entry, position));
    for (int64_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
      if (std::isfinite(actual.Get(i)) || !std::isfinite(expected.Get(i))) continue;
      return absl::StrCat("output ", position, " ('", replay.entry.outputs[position].name,
                          "') has ", actual.Get(i), " at element ", i, ", where the CPU gives ",
                          expected.Get(i));
    }
  }
  if (may_be_by_design) excused_pattern_ = pattern;
  return std::nullopt;
}

// At random rather than at intervals, so that short launches are sampled at the same rate.
bool Guard::IsSampled() {
  if (!(replay_share_ > 0)) return false;
  random_state_ = Checksum({}, random_state_ + 1);
  return std::ldexp(static_cast<double>(random_state_ >> 11), -53) < replay_share_;
}

void Guard::ReviewInBackground(const Ports& ports, const ModelState& before) {
  background_->Copy(ports, before);
  is_reviewing_ = true;
  const bool started = reviewer_.Start([this] {
    Replay& replay = *background_;
    if (replay.Prepare(parts_).ok()) {
      if (!replay.reviewer) {
        replay.reviewer.emplace(replay.cpu->interpreter(), replay.entry, supervisor_.settings(),
                                options_, candidate_);
      }
      const auto fault =
          replay.reviewer->Review(replay.outputs, [&replay] { return replay.Run(); });
      if (fault) Condemn(Outcome::kWrong, "in a replay on the CPU: " + *fault);
    }
    is_reviewing_.store(false, std::memory_order_release);
  });
  if (!started) is_reviewing_ = false;
}

void Guard::Condemn(Outcome outcome, const std::string& reason) {
  {
    const std::lock_guard lock(mutex_);
    violation_ = {candidate_.name, outcome, reason};
    has_violation_ = true;
  }
  supervisor_.Quarantine(candidate_, outcome, reason);
}

std::optional<Attempt> Guard::TakeViolation() {
  if (!has_violation_.load(std::memory_order_relaxed)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  has_violation_ = false;
  return violation_;
}

}  // namespace gearbox
