// NumPy's .npy format.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "tools/array.h"

namespace gearbox::tools {

// Reads either byte order and either element order. Both kinds of string array lose their trailing
// NULs, as in NumPy, and Unicode becomes UTF-8.
//
// The types of the package ml_dtypes, such as bfloat16, are saved as plain bytes of some width.
// They are taken to be of `tensor_type`, if NumPy lacks that type and it has that width.
absl::StatusOr<Array> ParseNpy(absl::string_view file, TfLiteType tensor_type);

// Strings are written as an array of bytes (dtype S).
absl::StatusOr<std::string> FormatNpy(const Array& array);

}  // namespace gearbox::tools
