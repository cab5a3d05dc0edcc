// Weights that a model keeps in other files.
//
// They are read when the model is opened, and appended to its bytes. Those bytes are then the whole
// model, as fingerprints, caches and child processes expect, and no later change to a file matters.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/held_bytes.h"
#include "runtime/loader/model_file.h"

namespace gearbox::loader {

// Gives the file that a group of weights names, from the bundle that holds the model.
using BundledWeights = std::function<absl::StatusOr<HeldBytes>(const char* group)>;

// Replaces `file`, a verified model, with a copy that has its weights after it. A model without
// such weights is left alone. They come from `bundled` if it is set, and otherwise from beside
// `path`. No file outside the model's folder is opened.
absl::Status AppendExternalWeights(const std::string& path, const BundledWeights& bundled,
                                   HeldBytes& file);

// The data of each external buffer by its id, in a file whose weights have been appended.
using ExternalBuffers = std::map<uint32_t, std::string_view>;
absl::StatusOr<ExternalBuffers> FindExternalBuffers(const ModelFile& file);

}  // namespace gearbox::loader
