// Finds the files and the models in a bundle of any format, by their contents alone.

#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/bundle/packed_file.h"

namespace gearbox::bundle {

// False for a model, even if files are zipped onto it.
bool IsBundle(std::string_view file);

// The files of a bundle, or those that are zipped onto a model. A bundle inside the bundle is
// replaced by its files, as "inner.task/name". No two names are the same: a second "name" becomes
// "name#2".
absl::StatusOr<std::vector<PackedFile>> List(const HeldBytes& file);

// Their errors list the names to choose from. For a model, the empty name means the only one.
absl::StatusOr<const PackedFile*> FindFile(const std::vector<PackedFile>& files,
                                           std::string_view name);
absl::StatusOr<const PackedFile*> FindModel(const std::vector<PackedFile>& files,
                                            std::string_view name);

}  // namespace gearbox::bundle
