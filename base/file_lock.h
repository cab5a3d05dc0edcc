#pragma once

#include <chrono>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace gearbox {

// An exclusive lock on a file, against other processes and other FileLocks of this one. The system
// releases it when its holder dies. Spawned children do not inherit it.
class FileLock {
 public:
  // Makes the file and its folders if they are missing. kDeadlineExceeded if another holds it for
  // longer than `timeout`, so that a stopped process cannot hang the rest.
  static absl::StatusOr<FileLock> Take(const std::string& path, std::chrono::milliseconds timeout);

  FileLock(FileLock&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileLock& operator=(FileLock&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileLock();

  // Open for reading and writing.
  int descriptor() const { return descriptor_; }

 private:
  explicit FileLock(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

}  // namespace gearbox
