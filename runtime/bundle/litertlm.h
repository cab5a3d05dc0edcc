// LiteRT-LM's .litertlm files: a language model's .tflite files, tokenizers and settings.

#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/bundle/packed_file.h"

namespace gearbox::bundle {

bool StartsLikeLitertlm(std::string_view head);

// One file for each section. Sections have no names, so each is named for its kind and its model.
absl::StatusOr<std::vector<PackedFile>> ListLitertlm(const HeldBytes& bundle);

}  // namespace gearbox::bundle
