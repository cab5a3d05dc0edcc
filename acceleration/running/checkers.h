// The two parts that check candidates are large, and are linked only by EnableValidation.

#pragma once

#include <atomic>
#include <memory>

#include "acceleration/running/guard.h"
#include "acceleration/validation/linked_validator.h"

namespace gearbox {

struct Checkers {
  std::unique_ptr<LinkedValidator> (*new_validator)(Supervisor&, const EngineParts&,
                                                    const ValidationOptions&, const EntryPoint&,
                                                    const InputShapes&);
  decltype(&Guard::For) new_guard;
};

// Null until EnableValidation is called.
inline std::atomic<const Checkers*> linked_checkers{nullptr};

}  // namespace gearbox
