#include "base/file_lease.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "base/platform.h"

namespace gearbox {
namespace {

// The types that statfs gives. Only this kernel writes to these: ext4, XFS, Btrfs, F2FS, ZFS,
// tmpfs, overlayfs, FAT, exFAT and UBIFS.
constexpr uint32_t kLocalTypes[] = {0xEF53,     0x58465342, 0x9123683E, 0xF2F52010, 0x2FC12FC1,
                                    0x01021994, 0x794C7630, 0x4D44,     0x2011BAB0, 0x24051905};
// SquashFS and EROFS.
constexpr uint32_t kImageTypes[] = {0x73717368, 0xE0F5E1E2};

template <size_t kCount>
bool IsOnOneOf(int descriptor, const uint32_t (&types)[kCount]) {
  struct statfs facts = {};
  return fstatfs(descriptor, &facts) == 0 &&
         std::count(types, types + kCount, static_cast<uint32_t>(facts.f_type)) != 0;
}

std::string LinkTo(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

}  // namespace

std::optional<FileLease> FileLease::Take(int descriptor, const char* path, pid_t listener) {
  // The system does not count the descriptor that memfd_create gives among a file's writers.
  struct stat facts = {};
  if (!IsOnOneOf(descriptor, kLocalTypes) || fstat(descriptor, &facts) != 0 ||
      (facts.st_nlink == 0 && fcntl(descriptor, F_GET_SEALS) >= 0)) {
    return std::nullopt;
  }
  constexpr int kMode = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
  FileLease lease(path == nullptr ? -1 : open(path, kMode));
  if (!IsSameFile(descriptor, lease.descriptor_))
    lease = FileLease(open(LinkTo(descriptor).c_str(), kMode));
  if (lease.descriptor_ < 0 || fcntl(lease.descriptor_, F_SETSIG, kSignal) != 0) {
    return std::nullopt;
  }
  if (listener != 0) lease.SetListener(listener);
  if (fcntl(lease.descriptor_, F_SETLEASE, F_RDLCK) != 0) return std::nullopt;
  return lease;
}

FileLease::~FileLease() {
  if (descriptor_ >= 0) close(descriptor_);
}

void FileLease::SetListener(pid_t thread) const {
  const f_owner_ex owner = {F_OWNER_TID, thread};
  fcntl(descriptor_, F_SETOWN_EX, &owner);
}

bool FileLease::IsBroken() const { return fcntl(descriptor_, F_GETLEASE) != F_RDLCK; }

bool FileLease::End() const { return fcntl(descriptor_, F_SETLEASE, F_UNLCK) == 0; }

bool IsSameFile(int descriptor, int other) {
  struct stat first = {};
  struct stat second = {};
  return other >= 0 && fstat(descriptor, &first) == 0 && fstat(other, &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool IsImmutableFile(int descriptor) {
  if (IsOnOneOf(descriptor, kImageTypes)) return true;
  // Android installs each version of an app in a folder of its own.
  constexpr std::string_view kInstalled = "/data/app/";
  char start[kInstalled.size()];
  return platform::IsAndroid() &&
         readlink(LinkTo(descriptor).c_str(), start, sizeof start) == sizeof start &&
         std::string_view(start, sizeof start) == kInstalled;
}

}  // namespace gearbox
