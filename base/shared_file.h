// The system's calls behind SharedMemory.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "base/process.h"

namespace gearbox {

// Memory without a name, which the system frees when the last process that holds or maps it lets go
// or dies. A part costs nothing until it is used.
class SharedFile {
 public:
  // Mappings begin at multiples of this.
  static constexpr size_t kGranularity = 64 << 10;

  static absl::StatusOr<std::shared_ptr<SharedFile>> Create(uint64_t bytes);
  // Nothing else may be waiting to be read on the channel, at either end.
  absl::Status Send(const Channel& channel) const;
  static absl::StatusOr<std::shared_ptr<SharedFile>> Receive(const Channel& channel);

  explicit SharedFile(int descriptor) : descriptor_(descriptor) {}
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile();

  // Null on failure. The mapping outlives this object. Except on Windows it lies between two pages
  // that cannot be touched, so that a driver which overruns it crashes before it spoils the next.
  char* Map(uint64_t offset, size_t bytes, bool is_writable) const;
  static void Unmap(char* mapping, size_t bytes);
  // Frees a writable mapping's part of the file for all processes, where the system can.
  static void Discard(char* mapping, size_t bytes);
  // In a child of fork(): makes a mapping this process's own, with these contents. Without them it
  // may go on showing what others write, but they never see what this process does.
  void MakePrivate(char* mapping, uint64_t offset, size_t bytes, const char* contents) const;

 private:
  const int descriptor_;  // On Windows it is a handle, of which only 32 bits count.
};

}  // namespace gearbox
