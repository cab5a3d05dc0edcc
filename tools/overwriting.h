// Keeps a command from writing over a file that it was given.

#pragma once

#include <string>

#include "absl/status/status.h"
#include "tools/command.h"

namespace gearbox::tools {

// Whether both lead to one existing regular file, by whatever links or spelling.
bool IsSameFile(const std::string& first, const std::string& second);

// A usage error if an output of the parsed command is a file that another of its arguments names.
// Any argument that takes free text counts, so that a new input flag is safe without being marked.
absl::Status CheckOutputs(const Command& command);

}  // namespace gearbox::tools
