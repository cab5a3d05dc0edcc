// Weights that a model keeps in other files.
//
// They are read when the model is opened, and appended to its bytes. Those bytes are then the whole
// model, as fingerprints, caches and child processes expect, and no later change to a file matters.
// After the model come the used stretch of each file, then for each external buffer its offset in
// the whole, and last a mark by which that table is known to be there.

#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/loader/model_file.h"

namespace gearbox::loader {

inline constexpr std::string_view kExternalWeightsMark = "GEARBOX:EXTERNAL";

// Whether a verified model has such weights, and they have not been appended.
bool LacksExternalWeights(std::string_view file);

// The data of each external buffer by its id, in a file whose weights have been appended.
using ExternalBuffers = std::map<uint32_t, std::string_view>;
absl::StatusOr<ExternalBuffers> FindExternalBuffers(const ModelFile& file);

}  // namespace gearbox::loader
