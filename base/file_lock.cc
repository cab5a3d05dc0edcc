#include "base/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <set>

#include "base/file.h"
#include "base/folder.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

constexpr int kPollMicroseconds = 500;

// A lock lasts while any copy of its descriptor is open, so a forked child closes its copies.
struct OpenLocks {
  ForkSafeMutex mutex;
  std::set<int> descriptors;
};

OpenLocks& TheOpenLocks() {
  static auto* const kLocks = new OpenLocks;
  return *kLocks;
}

void CloseInherited() {
  for (const int descriptor : std::exchange(TheOpenLocks().descriptors, {})) close(descriptor);
}

[[maybe_unused]] const bool kHandlesForks = (TheOpenLocks(), OnFork(nullptr, CloseInherited), true);

int OpenOrCreate(const std::string& path) {
  const std::lock_guard lock(TheOpenLocks().mutex);
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor >= 0) TheOpenLocks().descriptors.insert(descriptor);
  return descriptor;
}

}  // namespace

absl::StatusOr<FileLock> FileLock::Take(const std::string& path,
                                        std::chrono::milliseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (true) {
    FileLock lock(OpenOrCreate(path));
    if (lock.descriptor_ < 0 && errno == ENOENT) {
      GEARBOX_RETURN_IF_ERROR(MakeFolder(path.substr(0, path.rfind('/') + 1)));
      lock.descriptor_ = OpenOrCreate(path);
    }
    if (lock.descriptor_ < 0) return FileError(path, "lock");
    if (flock(lock.descriptor_, LOCK_EX | LOCK_NB) == 0) {
      struct stat facts = {};
      if (fstat(lock.descriptor_, &facts) != 0) return FileError(path, "lock");
      if (!S_ISREG(facts.st_mode)) return Invalid(path, ": cannot lock: not a regular file");
      // Otherwise its last holder deleted it, and the name is free for a new file.
      if (facts.st_nlink > 0) return lock;
    } else if (errno != EWOULDBLOCK && errno != EINTR) {
      return FileError(path, "lock");
    }
    if (std::chrono::steady_clock::now() >= deadline) {
      return absl::DeadlineExceededError(absl::StrCat(path, ": locked by another process"));
    }
    usleep(kPollMicroseconds);
  }
}

FileLock::~FileLock() {
  if (descriptor() < 0) return;
  const std::lock_guard lock(TheOpenLocks().mutex);
  TheOpenLocks().descriptors.erase(descriptor_);
  close(descriptor_);
}

}  // namespace gearbox
