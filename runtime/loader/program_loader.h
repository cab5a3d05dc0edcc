#pragma once

#include "absl/status/status.h"
#include "runtime/core/program.h"
#include "runtime/loader/model_file.h"
#include "runtime/op_resolver.h"

namespace gearbox::loader {

// Fills an empty program from a model, checking all that does not depend on an op's meaning. Ops
// that the resolver lacks become unresolved nodes. Returns whether any of those is a builtin.
absl::StatusOr<bool> LoadProgram(ModelFile& file, const tflite::OpResolver& resolver,
                                 core::Program& program);

}  // namespace gearbox::loader
