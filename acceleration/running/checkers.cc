#include "acceleration/running/checkers.h"

#include "acceleration/validation/validator.h"

namespace gearbox {
namespace {

std::unique_ptr<LinkedValidator> NewValidator(Supervisor& supervisor, const EngineParts& parts,
                                              const ValidationOptions& options,
                                              const EntryPoint& entry, const InputShapes& shapes) {
  return std::make_unique<Validator>(supervisor, parts, options, entry, shapes);
}

constexpr Checkers kCheckers = {NewValidator, Guard::For};

}  // namespace

void EnableValidation() { linked_checkers = &kCheckers; }

}  // namespace gearbox
