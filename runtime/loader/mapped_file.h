#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/pages.h"

namespace gearbox::loader {

// A read-only mapping of a regular file, or of a part of one.
class MappedFile {
 public:
  static absl::StatusOr<std::unique_ptr<MappedFile>> Open(const char* path);
  // Without a length, maps to the end of the file. The descriptor stays the caller's.
  static absl::StatusOr<std::unique_ptr<MappedFile>> Map(int descriptor, uint64_t offset,
                                                         std::optional<uint64_t> length);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  MappedFile() = default;

  void* mapping_ = nullptr;
  size_t mapping_size_ = 0;
  std::string_view bytes_;
  std::optional<FilePages> pages_;
};

}  // namespace gearbox::loader
