// The header of NumPy's .npy format: a magic string, a version, a length and a Python dictionary.

#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/shape.h"

namespace gearbox::tools {

struct NpyHeader {
  std::string dtype;  // As NumPy spells it: "<f4".
  bool fortran_order = false;
  Shape shape;
};

// Reads a header of version 1, 2 or 3 and removes it from `file`. The shape passes Check().
absl::StatusOr<NpyHeader> ConsumeNpyHeader(absl::string_view& file);

// A version 1 header for data in row-major order.
std::string FormatNpyHeader(absl::string_view dtype, const Shape& shape);

}  // namespace gearbox::tools
