// One file of a bundle as it lies there, and the way to its contents.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/held_bytes.h"

namespace gearbox::bundle {

inline constexpr size_t kMaxFiles = 4096;
inline constexpr size_t kMaxNameBytes = 1024;
inline constexpr int kMaxInflatedGiB = sizeof(size_t) == 8 ? 4 : 1;

struct PackedFile {
  // kZlib is kDeflate with a header and a checksum of its own.
  enum class Compression : uint8_t { kNone, kDeflate, kZlib };

  std::string name;
  HeldBytes data;
  Compression compression = Compression::kNone;
  uint64_t size = 0;            // Of the contents, as the bundle states it.
  std::optional<uint32_t> crc;  // Of the contents.
  bool is_model = false;
};

// The first bytes of the contents: at most `count`, and fewer if the file is damaged.
std::string Head(const PackedFile& file, size_t count);

// A file that is not compressed stays in place, and is not read. Any other is inflated and checked.
absl::StatusOr<HeldBytes> Contents(const PackedFile& file);

// A copy, which is checked in either case.
absl::StatusOr<std::string> ReadContents(const PackedFile& file);

}  // namespace gearbox::bundle
