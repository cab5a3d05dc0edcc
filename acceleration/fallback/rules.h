// The rules of choosing a candidate. CandidateChain applies them to a model, and the plug-in for
// LiteRT also to a subgraph whose nodes it gives out.

#pragma once

#include <optional>

#include "acceleration/execution/executor.h"
#include "acceleration/failure.h"
#include "acceleration/validation/validator.h"

namespace gearbox {

// Why validation does not let the candidate serve this graph, if it does not. kDeadlineExceeded
// means that its verdict is not known yet.
std::optional<Failure> CheckVerdict(Validator& validator, const Candidate& candidate,
                                    ReferenceSource& source, const EntryShapes& graph,
                                    const ValidationWait& wait);

// For an error in creating, applying or preparing its delegate.
Failure SetUpFailure(const Candidate& candidate, absl::Status cause);

// Whether the settings let the next candidate be tried after this one has failed to start.
bool MayPassOver(const Decision& decision, const Candidate& candidate, Outcome outcome);

}  // namespace gearbox
