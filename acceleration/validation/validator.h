#pragma once

#include <optional>
#include <string>
#include <vector>

#include "acceleration/engine.h"
#include "acceleration/record.h"
#include "acceleration/supervisor.h"
#include "acceleration/validation/options.h"

namespace gearbox {

// Proves and times candidates for one model before a runner uses them.
class Validator {
 public:
  // Borrows all but the shapes. Does no work yet.
  Validator(Supervisor& supervisor, const EngineParts& parts, const ValidationOptions& options,
            EntryPoint entry, InputShapes shapes);

  // The remembered verdict, or else a new one, which the supervisor is given to record and
  // remember. Null if the settings ask for no validation, or after Cancel.
  std::optional<Verdict> Check(const Candidate& candidate);

  // Under FASTEST, the same candidates with the fastest that passes first. Otherwise unchanged.
  std::vector<Candidate> Rank(std::vector<Candidate> candidates);

  // From any thread: ends the work in progress and any later, kills its children, stores nothing.
  void Cancel();
};

}  // namespace gearbox
