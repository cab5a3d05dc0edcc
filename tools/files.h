#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace gearbox::tools {

// Reads a file or a pipe. Errors begin with the path.
absl::StatusOr<std::string> ReadWholeFile(const std::string& path, uint64_t max_mebibytes);

// Replaces the file in one step, so that a failure leaves the old one whole.
absl::Status ReplaceFile(const std::string& path, absl::string_view contents);

}  // namespace gearbox::tools
