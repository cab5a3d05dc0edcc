// The system's calls for files, alike on every platform. Paths are UTF-8 on Windows. A call that
// fails leaves the cause in errno, on Windows too.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gearbox {

struct FileFacts {
  bool IsSameFile(const FileFacts& other) const {
    return device == other.device && inode == other.inode;
  }

  // Whether nothing has been done to the file since `earlier`.
  bool IsUnchanged(const FileFacts& earlier) const {
    return IsSameFile(earlier) && size == earlier.size && changed_at == earlier.changed_at;
  }

  bool is_regular;
  bool is_folder;
  bool is_deleted;       // It is still open, but has no name.
  uint32_t permissions;  // For SetPermissions.
  uint64_t size;
  uint64_t device;
  uint64_t inode;
  int64_t written_at;  // Nanoseconds since 1970.
  int64_t changed_at;  // Likewise, and a rename or a change of permissions counts too.
};

// An open file that is another's to close. On Windows its descriptor is the C library's. Whatever
// is asked of a negative descriptor fails.
class FileRef {
 public:
  enum class Lock : uint8_t { kShared, kExclusive };

  explicit FileRef(int descriptor) : descriptor_(descriptor) {}

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  std::optional<FileFacts> Facts() const;
  bool IsSameFile(FileRef other) const;

  // These two go on from the last call, and work on pipes. Read gives how many bytes it has read:
  // 0 at the end, and -1 on failure.
  int64_t Read(void* to, size_t size) const;
  bool Write(std::string_view bytes) const;

  // How many bytes there were, or -1. It does not move the place that Read goes on from.
  int64_t ReadAt(uint64_t offset, void* to, size_t size) const;
  // For less than 2 GiB. A write that falls short fails with ENOSPC.
  bool WriteAt(uint64_t offset, std::string_view bytes) const;
  // The same in few calls, so that the system can cache the file in large pages.
  bool WriteAt(uint64_t offset, const std::vector<std::string_view>& pieces) const;

  bool Truncate(uint64_t size) const;
  bool Sync() const;
  bool SetPermissions(uint32_t permissions) const;

  // Holds off only other locks, until the file is closed. Fails with EWOULDBLOCK if one is in the
  // way. Call it again only after a failure.
  bool TryLock(Lock lock) const;

 protected:
  int descriptor_;
};

// No spawned program inherits it, and others can rename or delete the file while it is open.
class File : public FileRef {
 public:
  // Only kReadStream waits for the other end of a named pipe. kCreatePrivate is kCreateNew for a
  // file that only its owner may read; on Windows it has its folder's permissions.
  enum class Mode : uint8_t {
    kRead,
    kReadStream,
    kWrite,
    kReadWrite,
    kOpenOrCreate,
    kCreateNew,
    kCreatePrivate
  };

  static File Open(const char* path, Mode mode);
  static File Open(const std::string& path, Mode mode) { return Open(path.c_str(), mode); }

  explicit File(int descriptor = -1) : FileRef(descriptor) {}
  File(File&& other) noexcept : FileRef(other.Release()) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  int Release() { return std::exchange(descriptor_, -1); }
};

// Part of a file in memory. It outlives the file's descriptor.
class FileMapping {
 public:
  // Stores to a kShared mapping reach the file and other processes, even if this one is killed.
  enum class Access : uint8_t { kReadOnly, kShared };

  FileMapping() = default;
  // The bytes must be in the file. data() is null on failure.
  FileMapping(FileRef file, uint64_t offset, size_t size, Access access);
  FileMapping(FileMapping&& other) noexcept { *this = std::move(other); }
  FileMapping& operator=(FileMapping&& other) noexcept {
    std::swap(start_, other.start_);
    std::swap(lead_, other.lead_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~FileMapping();

  char* data() const { return start_ + lead_; }
  size_t size() const { return size_; }
  // How many more bytes are mapped before data(), since a mapping begins with a page.
  size_t lead() const { return lead_; }

 private:
  char* start_ = nullptr;
  size_t lead_ = 0;
  size_t size_ = 0;
};

enum class Links : uint8_t { kFollow, kDoNotFollow };
std::optional<FileFacts> FactsOf(const std::string& path, Links links = Links::kFollow);

bool IsReadable(const std::string& path);
bool IsWritable(const std::string& path);

// The absolute path of an existing file, without links. Empty on failure.
std::string RealPath(const std::string& path);

bool RemoveFile(const std::string& path);
// Replaces `to`, even if that is open or mapped.
bool RenameFile(const std::string& from, const std::string& to);
// Without its parents.
bool MakeOneFolder(const std::string& path);
// In any order, and with "." and "..". None if the folder cannot be read.
std::vector<std::string> FolderEntries(const std::string& path);

// Writing past this size would end the process.
uint64_t MaxFileBytes();

}  // namespace gearbox
