// A file's bytes as they were when it was opened, whatever is done to the file later.
//
// A plain mapping shows later writes, and raises SIGBUS once the file is truncated. A copy costs
// time at each launch, and memory that can be neither shared nor evicted. So the file is mapped
// under a lease, and copied only when a writer turns up: a thread that waits for that puts the copy
// at the mapping's address, and then lets the writer in. A small file is copied at once, and so is
// one that cannot be leased.

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>

#include "absl/status/statusor.h"
#include "base/file_lease.h"
#include "base/pages.h"

namespace gearbox {

// Thread-safe, and stays valid in a child of fork().
class MappedFile {
 public:
  // A process with one thread allocates memory faster than one with two. So while this exists,
  // modest files that its thread maps go without the listening thread, and a writer waits. It is
  // for work that takes moments.
  class LateListening {
   public:
    LateListening();
    LateListening(const LateListening&) = delete;
    LateListening& operator=(const LateListening&) = delete;
    ~LateListening() { End(); }

    // Ends the calling thread's, if it has one.
    static void End();
  };

  static absl::StatusOr<std::unique_ptr<MappedFile>> Open(const char* path);
  // Without a length, maps to the end of the file. The descriptor stays the caller's. Its `path`,
  // if known, saves time.
  static absl::StatusOr<std::unique_ptr<MappedFile>> Map(int descriptor, uint64_t offset,
                                                         std::optional<uint64_t> length,
                                                         const char* path = nullptr);

  // The one whose bytes include `address`, or null.
  static const MappedFile* Holding(const void* address);
  // Takes the whole pages of `bytes` out of the process's resident memory, if they are mapped from
  // such a file. They can still be read, and then come back.
  static void Release(std::string_view bytes);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

  // Succeeds if all that has been read from bytes() so far was right. It is kDataLoss if a writer
  // got in before the copy, because the process was stopped or had no memory for it; the bytes then
  // read as zeros. It seldom makes a system call.
  absl::Status Check() const;

 private:
  class Registry;
  // Device, inode, size, and the time of the last change.
  using Stamp = std::tuple<uint64_t, uint64_t, uint64_t, int64_t, int64_t>;

  static Stamp StampOf(int descriptor);

  MappedFile() = default;

  absl::Status MapPages(int descriptor, uint64_t offset, size_t size);
  absl::Status ReadCopy(int descriptor, uint64_t offset, size_t size);

  // These need the registry's lock, and a lease.
  bool ReplaceWithCopy();
  void AnswerBrokenLease();
  void LeaseAgainAfterFork();
  void MarkLost();

  std::string_view bytes_;
  Pages copy_;
  char* mapping_ = nullptr;
  size_t mapping_size_ = 0;
  uint64_t mapping_offset_ = 0;

  // Under the registry's lock.
  bool is_file_backed_ = false;
  std::optional<FileLease> lease_;
  Stamp stamp_;

  std::atomic<bool> is_lost_{false};
  // No writer can get in before this many milliseconds of the system's uptime.
  mutable std::atomic<int64_t> safe_until_{INT64_MAX};
};

}  // namespace gearbox
