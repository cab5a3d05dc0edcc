// Memory that a child process can map too.
//
// It has no name, so none of it outlives the processes that use it, however they end. Blocks are
// cut from a few large files, since a model may have more tensors than a process has descriptors.
// Each is mapped on its own, so that a child can be given one to read and another to write.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/fork_safety.h"
#include "base/process.h"

namespace gearbox {

class SharedFile;

// Thread-safe.
class SharedMemory {
 public:
  enum class Access : uint8_t { kReadOnly, kWritable };
  // What a child of fork() finds. It must not share with its parent what either goes on writing.
  enum class AfterFork : uint8_t { kOwnCopy, kUnusable };

  // Zeroed, and in whole pages.
  static absl::StatusOr<std::shared_ptr<SharedMemory>> Create(
      size_t bytes, AfterFork after_fork = AfterFork::kOwnCopy);
  // The block that this process created and that includes `address`, or null.
  static std::shared_ptr<SharedMemory> Holding(const void* address);

  // The other end must be about to call Receive. Its block is of use for as long as this one lives.
  absl::Status Send(const Channel& channel, Access access) const;
  static absl::StatusOr<std::unique_ptr<SharedMemory>> Receive(const Channel& channel);

  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  char* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  class Registry;

  SharedMemory() = default;

  char* data_ = nullptr;
  size_t size_ = 0;
  // These are of the process that created it.
  std::shared_ptr<SharedFile> file_;
  uint64_t offset_ = 0;
  AfterFork after_fork_ = AfterFork::kUnusable;
  ForkDetector fork_;
};

}  // namespace gearbox
