// Text for terminals.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/printable.h"

namespace gearbox::tools {

// Writes to standard output.
void Print(absl::string_view text);
// False if some of what was printed could not be written.
bool FlushOutput();
// From now on only Print reaches standard output, and what a delegate writes there goes to standard
// error.
void ReserveOutput();

// Writes "<kind>: <message>" to standard error, with each line made printable.
void PrintMessage(absl::string_view kind, absl::string_view message);

// "1 node", "2 nodes".
std::string Counted(int64_t count, absl::string_view noun);

// Indented lines with the cells made printable and lined up in columns.
std::string Table(const std::vector<std::vector<std::string>>& rows);

}  // namespace gearbox::tools
