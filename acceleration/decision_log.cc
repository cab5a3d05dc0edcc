#include "acceleration/decision_log.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace gearbox {
namespace {

constexpr size_t kMaxAttempts = 64;
constexpr size_t kMaxWarnings = 32;

void AddAttempt(DecisionRecord& record, Attempt attempt) {
  if (record.attempts.size() == kMaxAttempts) record.attempts.erase(record.attempts.begin());
  record.attempts.push_back(std::move(attempt));
}

}  // namespace

void DecisionLog::OnFailed(const Failure& failure) {
  const std::string reason(failure.cause.message());
  EditRecord([&](DecisionRecord& record) {
    // A candidate has one entry for each time that it was taken up.
    if (!record.attempts.empty() && record.attempts.back().candidate == failure.candidate &&
        record.attempts.back().outcome == Outcome::kOk) {
      record.attempts.pop_back();
    }
    AddAttempt(record, {failure.candidate, failure.outcome, reason});
  });
  Emit({Event::Kind::kFailed, failure.candidate, failure.outcome, reason});
}

void DecisionLog::OnSelected(const Candidate& candidate, const std::string& remark) {
  EditRecord([&](DecisionRecord& record) {
    AddAttempt(record, {candidate.name, Outcome::kOk, remark});
    record.candidate = candidate.name;
    record.delegate = candidate.kind;
    record.effective_settings = candidate.settings;
  });
  Emit({Event::Kind::kSelected, candidate.name, Outcome::kOk, remark,
        std::chrono::steady_clock::now() - started_});
}

void DecisionLog::OnVerdict(const Verdict& verdict) {
  EditRecord([&](DecisionRecord& record) {
    const auto earlier =
        std::find_if(record.verdicts.begin(), record.verdicts.end(),
                     [&](const Verdict& other) { return other.candidate == verdict.candidate; });
    if (earlier == record.verdicts.end()) {
      record.verdicts.push_back(verdict);
    } else if (!verdict.remembered || earlier->outcome != verdict.outcome) {
      *earlier = verdict;
    }
  });
  if (verdict.remembered) return;
  Emit({Event::Kind::kValidated, verdict.candidate, verdict.outcome, verdict.reason});
}

void DecisionLog::Warn(const std::string& text) {
  bool is_new = false;
  EditRecord([&](DecisionRecord& record) {
    is_new = record.warnings.size() < kMaxWarnings &&
             std::count(record.warnings.begin(), record.warnings.end(), text) == 0;
    if (is_new) record.warnings.push_back(text);
  });
  if (is_new) listener_({Event::Kind::kWarning, "", Outcome::kOk, text});
}

void DecisionLog::Emit(const Event& event) {
  if (event.kind == Event::Kind::kWarning) return Warn(event.reason);
  listener_(event);
}

void DecisionLog::EditRecord(absl::FunctionRef<void(DecisionRecord&)> edit) {
  const std::lock_guard lock(mutex_);
  edit(record_);
}

DecisionRecord DecisionLog::record() const {
  const std::lock_guard lock(mutex_);
  return record_;
}

void DecisionLog::Bar(const Failure& failure) {
  const std::lock_guard lock(mutex_);
  barred_.emplace(failure.candidate, failure);
  has_barred_ = true;
}

std::optional<Failure> DecisionLog::WhyBarred(const Candidate& candidate) const {
  if (!has_barred_.load(std::memory_order_relaxed)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto found = barred_.find(candidate.name);
  return found == barred_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace gearbox
