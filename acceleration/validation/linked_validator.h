// What a runner sees of validation, so that an app that never validates need not link it.

#pragma once

#include <optional>
#include <vector>

#include "acceleration/policy/candidate.h"
#include "acceleration/record.h"

namespace gearbox {

// Proves and times candidates for one model before a runner uses them. Use it from one thread at a
// time, Cancel aside.
class LinkedValidator {
 public:
  virtual ~LinkedValidator() = default;

  // The remembered verdict, or else a new one, which the supervisor is given to record and
  // remember. Null if the settings ask for no validation, for the CPU kernels, and after Cancel.
  virtual std::optional<Verdict> Check(const Candidate& candidate) = 0;

  // The remembered verdict alone.
  virtual std::optional<Verdict> Recall(const Candidate& candidate) = 0;

  // Under FASTEST, the same candidates: those that failed, so that their failures get recorded, and
  // then the rest from fastest to slowest. Otherwise unchanged.
  virtual std::vector<Candidate> Rank(std::vector<Candidate> candidates) = 0;

  // From any thread: ends the work in progress and any later, kills its children, stores nothing.
  virtual void Cancel() = 0;
};

}  // namespace gearbox
