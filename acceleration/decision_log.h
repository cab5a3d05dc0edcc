#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "acceleration/failure.h"
#include "acceleration/policy/candidate.h"
#include "acceleration/record.h"
#include "base/fork_safety.h"

namespace gearbox {

// What has happened in one launch: the record, and the events that tell of it. Thread-safe.
class DecisionLog {
 public:
  // `listener` is called with no lock held.
  explicit DecisionLog(std::function<void(const Event&)> listener)
      : listener_(std::move(listener)) {}

  void OnFailed(const Failure& failure);
  void OnSelected(const Candidate& candidate, const std::string& remark);
  // The record has one verdict for each candidate: the latest, though a remembered pass does not
  // replace a fresh one.
  void OnVerdict(const Verdict& verdict);
  // Each text is recorded once.
  void Warn(const std::string& text);
  void Emit(const Event& event);

  // `edit` must be quick, and call nothing else of this class.
  void EditRecord(absl::FunctionRef<void(DecisionRecord&)> edit);
  DecisionRecord record() const;

  // Keeps a candidate from the rest of this launch.
  void Bar(const Failure& failure);
  // Costs one load while nothing is barred.
  std::optional<Failure> WhyBarred(const Candidate& candidate) const;

 private:
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  const std::function<void(const Event&)> listener_;
  std::atomic<bool> has_barred_{false};
  mutable ForkSafeMutex mutex_;  // For what follows.
  DecisionRecord record_;
  std::map<std::string, Failure> barred_;  // By name.
};

}  // namespace gearbox
