// Bytes together with whatever keeps them valid: a mapped file, a block of memory, or nothing if
// they are borrowed. A part of them can be held by changing `bytes` in a copy.

#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/mapped_file.h"

namespace gearbox {

struct HeldBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

absl::StatusOr<HeldBytes> Hold(absl::StatusOr<std::unique_ptr<MappedFile>> file);

// Zeros for the caller to overwrite, aligned for any type.
absl::StatusOr<HeldBytes> AllocateHeldBytes(size_t size);

// MappedFile::Check, if the bytes lie in such a file.
absl::Status CheckHeldBytes(const HeldBytes& held);

}  // namespace gearbox
