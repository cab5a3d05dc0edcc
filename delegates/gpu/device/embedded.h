#pragma once

#include <zlib.h>

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/status_macros.h"

namespace gearbox::gpu {

// Kernels that the build compressed. See tools/codegen.
inline absl::StatusOr<std::string> Uncompress(absl::Span<const unsigned char> compressed) {
  uLongf size = 0;
  for (int byte = 0; byte < 4; ++byte) size |= uLongf{compressed[byte]} << (8 * byte);
  std::string plain(size, '\0');
  if (size > 0 && uncompress(reinterpret_cast<Bytef*>(plain.data()), &size, &compressed[4],
                             static_cast<uLong>(compressed.size() - 4)) != Z_OK) {
    return OverLimit("there is no memory to unpack the GPU's kernels");
  }
  return plain;
}

}  // namespace gearbox::gpu
