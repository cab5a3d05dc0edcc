#include "acceleration/validation/validator.h"
namespace gearbox {
Validator::Validator(Supervisor&, const EngineParts&, const ValidationOptions&, EntryPoint,
                     InputShapes) {}
std::optional<Verdict> Validator::Check(const Candidate&) { return std::nullopt; }
std::vector<Candidate> Validator::Rank(std::vector<Candidate> candidates) { return candidates; }
void Validator::Cancel() {}
}  // namespace gearbox
