#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "acceleration/policy/candidate.h"
#include "acceleration/state/history.h"
#include "base/fork_safety.h"
#include "configuration/delegate_registry.h"

namespace gearbox {

// One launch's view of the history of its model's candidates. What the launch stores is also kept
// in memory, so a missing folder or a full disk only means that the next launch starts afresh.
// Thread-safe.
class VerdictStore {
 public:
  struct Options {
    std::string state_dir;  // May be empty.
    std::chrono::milliseconds lifetime;
    std::string model_fingerprint;
    const Settings* settings;
    const PluginRegistry* registry;
    std::function<std::string()> system_stamp;
    std::function<void(const std::string&)> warn;
  };

  explicit VerdictStore(Options options);

  const std::string& state_dir() const { return options_.state_dir; }
  std::chrono::milliseconds lifetime() const { return options_.lifetime; }

  // For quarantines: a fingerprint of the model, the candidate's own settings, its driver, the
  // system and this library. It depends on no other candidate.
  std::string KeyOf(const Candidate& candidate);
  // For verdicts: the same, with the policy's validation settings and whatever `scope` stands for.
  // A failure whose scope is empty keeps its candidate out of later decisions.
  std::string VerdictKeyOf(const Candidate& candidate, const std::string& scope = "");

  CandidateHistory Get(const std::string& key) const;
  // Returns whether the change will outlast this launch.
  bool Update(const std::string& key, const Candidate& candidate,
              absl::FunctionRef<void(CandidateHistory&)> edit);
  void Erase(const std::string& key);

 private:
  const Options options_;
  const History history_;
  mutable ForkSafeMutex mutex_;              // For what follows.
  std::map<std::string, std::string> keys_;  // By the fingerprint of a candidate's settings.
  std::map<std::string, CandidateHistory> written_;
};

}  // namespace gearbox
