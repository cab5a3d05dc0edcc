#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "base/file_handle.h"
#include "base/pages.h"

namespace gearbox {
namespace {

static_assert(sizeof(off_t) == 8, "compile with _FILE_OFFSET_BITS=64");

int64_t Nanoseconds(const timespec& time) {
  // A file may be dated after 2262.
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

FileFacts Convert(const struct stat& facts) {
#ifdef __APPLE__
  const timespec written = facts.st_mtimespec, changed = facts.st_ctimespec;
#else
  const timespec written = facts.st_mtim, changed = facts.st_ctim;
#endif
  return {S_ISREG(facts.st_mode),
          S_ISDIR(facts.st_mode),
          facts.st_nlink == 0,
          facts.st_mode & 0777U,
          static_cast<uint64_t>(facts.st_size),
          static_cast<uint64_t>(facts.st_dev),
          facts.st_ino,
          Nanoseconds(written),
          Nanoseconds(changed)};
}

bool IsWhole(ssize_t written, size_t size) {
  if (written >= 0 && static_cast<size_t>(written) != size) errno = ENOSPC;
  return static_cast<size_t>(written) == size;
}

// Some systems refuse to move 2 GiB in one call.
size_t OneCall(size_t size) { return std::min<size_t>(size, 1 << 30); }

}  // namespace

std::optional<FileFacts> FileRef::Facts() const {
  struct stat facts = {};
  if (fstat(descriptor_, &facts) != 0) return std::nullopt;
  return Convert(facts);
}

int64_t FileRef::Read(void* to, size_t size) const {
  while (true) {
    const ssize_t count = read(descriptor_, to, OneCall(size));
    if (count >= 0 || errno != EINTR) return count;
  }
}

bool FileRef::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), OneCall(bytes.size()));
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

int64_t FileRef::ReadAt(uint64_t offset, void* to, size_t size) const {
  size_t done = 0;
  while (done < size) {
    const ssize_t count = pread(descriptor_, static_cast<char*>(to) + done, OneCall(size - done),
                                static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return -1;
    if (count > 0) done += count;
  }
  return static_cast<int64_t>(done);
}

bool FileRef::WriteAt(uint64_t offset, std::string_view bytes) const {
  return IsWhole(pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)),
                 bytes.size());
}

bool FileRef::WriteAt(uint64_t offset, const std::vector<std::string_view>& pieces) const {
  if (lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0) return false;
  for (size_t next = 0; next < pieces.size();) {
    iovec batch[IOV_MAX];
    int count = 0;
    size_t bytes = 0;
    for (; count < IOV_MAX && next < pieces.size(); ++next) {
      batch[count++] = {const_cast<char*>(pieces[next].data()), pieces[next].size()};
      bytes += pieces[next].size();
    }
    if (!IsWhole(writev(descriptor_, batch, count), bytes)) return false;
  }
  return true;
}

bool FileRef::Truncate(uint64_t size) const {
  return ftruncate(descriptor_, static_cast<off_t>(size)) == 0;
}

bool FileRef::Sync() const { return fsync(descriptor_) == 0; }

bool FileRef::SetPermissions(uint32_t permissions) const {
  return fchmod(descriptor_, static_cast<mode_t>(permissions)) == 0;
}

bool FileRef::TryLock(Lock lock) const {
  if (flock(descriptor_, (lock == Lock::kShared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0) return true;
  if (errno == EINTR) errno = EWOULDBLOCK;
  return false;
}

File File::Open(const char* path, Mode mode) {
  constexpr int kFlags[] = {O_RDONLY | O_NONBLOCK,         O_RDONLY,
                            O_WRONLY | O_NONBLOCK,         O_RDWR | O_NONBLOCK,
                            O_RDWR | O_CREAT | O_NONBLOCK, O_WRONLY | O_CREAT | O_EXCL,
                            O_WRONLY | O_CREAT | O_EXCL};
  const int permissions = mode == Mode::kCreatePrivate ? 0600 : 0666;
  while (true) {
    const int descriptor = open(path, kFlags[static_cast<int>(mode)] | O_CLOEXEC, permissions);
    if (descriptor >= 0 || errno != EINTR) return File(descriptor);
  }
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

FileMapping::FileMapping(FileRef file, uint64_t offset, size_t size, Access access) {
  const size_t lead = offset % PageBytes();
  const bool is_shared = access == Access::kShared;
  void* const start = mmap(nullptr, lead + size, is_shared ? PROT_READ | PROT_WRITE : PROT_READ,
                           is_shared ? MAP_SHARED : MAP_PRIVATE, file.descriptor(),
                           static_cast<off_t>(offset - lead));
  if (start == MAP_FAILED) return;
  start_ = static_cast<char*>(start);
  lead_ = lead;
  size_ = size;
}

FileMapping::~FileMapping() {
  if (start_ != nullptr) munmap(start_, lead_ + size_);
}

std::optional<FileFacts> FactsOf(const std::string& path, Links links) {
  struct stat facts = {};
  if ((links == Links::kFollow ? stat(path.c_str(), &facts) : lstat(path.c_str(), &facts)) != 0) {
    return std::nullopt;
  }
  return Convert(facts);
}

bool IsReadable(const std::string& path) { return access(path.c_str(), R_OK) == 0; }

bool IsWritable(const std::string& path) { return access(path.c_str(), W_OK) == 0; }

std::string RealPath(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : "";
}

bool RemoveFile(const std::string& path) { return unlink(path.c_str()) == 0; }

bool RenameFile(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0;
}

bool MakeOneFolder(const std::string& path) { return mkdir(path.c_str(), 0777) == 0; }

std::vector<std::string> FolderEntries(const std::string& path) {
  std::vector<std::string> names;
  DIR* folder = opendir(path.c_str());
  if (folder == nullptr) return names;
  while (const dirent* entry = readdir(folder)) names.emplace_back(entry->d_name);
  closedir(folder);
  return names;
}

uint64_t MaxFileBytes() {
  rlimit limit = {};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : 0;
}

}  // namespace gearbox
