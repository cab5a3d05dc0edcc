#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

bool WriteAll(int descriptor, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

// Creates a new file in the folder of `target`, as a rename cannot cross file systems.
int CreateBeside(const std::string& target, std::string& name) {
  static std::atomic<unsigned> counter;
  const std::string folder = target.substr(0, target.rfind('/') + 1);
  int descriptor = -1;
  do {
    name = absl::StrCat(folder, ".gearbox-", getpid(), "-", counter++, ".tmp");
    descriptor = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor < 0 && (errno == EEXIST || errno == EINTR));
  return descriptor;
}

}  // namespace

absl::Status FileError(const std::string& path, const char* action) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat(path, ": cannot ", action));
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return FileError(path, "open");
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  std::string contents;
  char block[16384];
  struct stat facts = {};
  const bool too_large =
      fstat(descriptor, &facts) == 0 && static_cast<uintmax_t>(facts.st_size) > max_bytes;
  if (!too_large) contents.reserve(facts.st_size);
  while (!too_large && contents.size() <= max_bytes) {
    const ssize_t count = read(descriptor, block, sizeof block);
    if (count == 0) return contents;
    if (count < 0 && errno != EINTR) return FileError(path, "read");
    if (count > 0) contents.append(block, count);
  }
  return OverLimit(path, ": larger than the limit of ", max_bytes, " bytes");
}

bool IsReadable(const std::string& path) { return access(path.c_str(), R_OK) == 0; }

absl::Status WriteFileAtomically(const std::string& path, absl::string_view contents, Sync sync) {
  char resolved[PATH_MAX];
  const std::string target = realpath(path.c_str(), resolved) != nullptr ? resolved : path;
  struct stat old = {};
  const bool exists = stat(target.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) return Invalid(path, ": cannot write: not a regular file");

  std::string temporary;
  const int descriptor = CreateBeside(target, temporary);
  if (descriptor < 0) return FileError(path, "write");
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  if ((!exists || fchmod(descriptor, old.st_mode & 0777) == 0) && WriteAll(descriptor, contents) &&
      (sync == Sync::kNo || fsync(descriptor) == 0) &&
      rename(temporary.c_str(), target.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status error = FileError(path, "write");
  unlink(temporary.c_str());
  return error;
}

}  // namespace gearbox
