#include "acceleration/running/ladder.h"

#include <utility>

namespace gearbox {

Rung::~Rung() {
  const CrashMarker::Scope scope = marker->Enter(Stage::kTeardown);
  engine.reset();
}

std::optional<Attempt> Rung::Allocate(const Layout& layout) const {
  const CrashMarker::Scope scope = marker->Enter(Stage::kSetUp);
  for (const auto& [entry, shapes] : layout) {
    const absl::Status status = engine->Allocate(entry, shapes);
    if (status.ok()) continue;
    return Attempt{candidate.name, Outcome::kCompilationError, std::string(status.message())};
  }
  if (needs_nodes && engine->IsIdle())
    return Attempt{candidate.name, Outcome::kNoNodes, kTookNoNode};
  return std::nullopt;
}

Ladder::Ladder(Supervisor& supervisor, const EngineParts& parts, std::vector<Candidate> candidates,
               std::unique_ptr<LinkedValidator> validator)
    : supervisor_(supervisor),
      parts_(parts),
      candidates_(std::move(candidates)),
      validator_(std::move(validator)) {}

void Ladder::Rank() {
  if (validator_ != nullptr) candidates_ = validator_->Rank(std::move(candidates_));
}

std::unique_ptr<Rung> Ladder::SetUp(size_t position, const Layout& layout, bool past_failures,
                                    std::unique_ptr<Engine> spare) {
  for (; position < candidates_.size(); ++position) {
    const Candidate& candidate = candidates_[position];
    std::optional<Attempt> failure = Objection(candidate);
    if (cancelled_) break;
    if (!failure) {
      std::unique_ptr<Rung> rung(
          new Rung{position, candidate, supervisor_.decision().pass_over_idle,
                   supervisor_.Mark(candidate), std::exchange(spare, nullptr)});
      failure = Try(*rung, layout);
      if (!failure) return rung;
    }
    supervisor_.OnFailed(candidate, failure->outcome, failure->reason);
    if (!past_failures && !supervisor_.MayPassOver(candidate, failure->outcome)) break;
  }
  return nullptr;
}

std::optional<Attempt> Ladder::Objection(const Candidate& candidate) {
  if (std::optional<Attempt> quarantine = supervisor_.NewQuarantine(candidate)) return quarantine;
  const std::optional<Verdict> verdict =
      validator_ == nullptr ? std::nullopt : validator_->Check(candidate);
  if (!verdict || verdict->outcome == Outcome::kOk) return std::nullopt;
  return Attempt{candidate.name, verdict->outcome, "in validation: " + verdict->reason};
}

std::optional<Attempt> Ladder::Try(Rung& rung, const Layout& layout) {
  const auto failed = [&rung](Outcome outcome, absl::string_view reason) {
    return Attempt{rung.candidate.name, outcome, std::string(reason)};
  };
  if (rung.engine == nullptr) {
    absl::StatusOr<std::unique_ptr<Engine>> engine = Engine::Create(parts_);
    if (!engine.ok()) return failed(Outcome::kCompilationError, engine.status().message());
    rung.engine = *std::move(engine);
  }
  const CrashMarker::Scope scope = rung.marker->Enter(Stage::kSetUp);
  const absl::Status status = rung.engine->Use(parts_, rung.candidate);
  if (absl::IsUnavailable(status)) return failed(Outcome::kUnavailable, status.message());
  if (!status.ok()) return failed(Outcome::kCompilationError, status.message());
  return rung.Allocate(layout);
}

void Ladder::Cancel() {
  cancelled_ = true;
  if (validator_ != nullptr) validator_->Cancel();
}

}  // namespace gearbox
