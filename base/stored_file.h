// The envelope of what Gearbox stores: versioned, checksummed and written atomically.
// docs/stored-formats.md has the layout.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace gearbox {

struct StoredFormat {
  char tag[5];       // Four characters that no other format has.
  uint32_t version;  // The one that is written. Earlier ones are read too.
  size_t max_bytes;  // Of the payload.
};

struct StoredFile {
  uint32_t version;
  std::string payload;
};

// For an envelope that is only a part of its file. Unseal fails as ReadStoredFile does.
std::string Seal(const StoredFormat& format, std::string_view payload);
absl::StatusOr<StoredFile> Unseal(const StoredFormat& format, std::string bytes);

// kNotFound if there is no file, kDataLoss if it is damaged, kUnimplemented if it is too new.
absl::StatusOr<StoredFile> ReadStoredFile(const std::string& path, const StoredFormat& format);

// Makes the folders that are missing.
absl::Status WriteStoredFile(const std::string& path, const StoredFormat& format,
                             std::string_view payload);

}  // namespace gearbox
