// Zip archives: MediaPipe's .task bundles, and the files that follow a model with metadata.

#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/bundle/packed_file.h"

namespace gearbox::bundle {

// Whether an entry comes first, but for the zeros with which bundlers align it.
bool StartsLikeZip(std::string_view head);

// Whether an archive's directory comes last. Anything may come before the archive.
bool EndsLikeZip(std::string_view file);

// The files in the directory's order, without folders.
absl::StatusOr<std::vector<PackedFile>> ListZip(const HeldBytes& archive);

}  // namespace gearbox::bundle
