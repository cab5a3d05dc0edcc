#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#ifndef __APPLE__
#include <sys/syscall.h>
#endif

#include <cerrno>
#include <cstring>

#include "base/file_handle.h"
#include "base/pages.h"
#include "base/shared_file.h"
#include "base/shortage.h"
#include "base/status_macros.h"
#include "base/system.h"

namespace gearbox {
namespace {

absl::Status SystemError(absl::string_view what) {
  const int error = errno;
  const std::string message(absl::ErrnoToStatus(error, what).message());
  return IsShortage(error) ? OverLimit(message) : Unavailable(message);
}

#ifdef __APPLE__

constexpr int kReceiveFlags = 0;

int CreateNameless() {
  uint64_t random = 0;
  FillRandomly(&random, sizeof random);
  const std::string name = absl::StrCat("/gearbox-", absl::Hex(random));
  const int descriptor = shm_open(name.c_str(), O_RDWR | O_CREAT | O_EXCL, 0600);
  if (descriptor >= 0) shm_unlink(name.c_str());
  return descriptor;
}

#else

constexpr int kReceiveFlags = MSG_CMSG_CLOEXEC;

// Android's C library has the function only from API level 30.
int CreateNameless() {
  constexpr unsigned kCloseOnExec = 1;
  return static_cast<int>(syscall(SYS_memfd_create, "gearbox", kCloseOnExec));
}

#endif

// One byte, which carries a descriptor.
struct Envelope {
  Envelope() {
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    message.msg_control = control;
    message.msg_controllen = sizeof control;
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  char byte = 0;
  iovec part = {&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message = {};
};

}  // namespace

absl::StatusOr<std::shared_ptr<SharedFile>> SharedFile::Create(uint64_t bytes) {
  if (bytes > MaxFileBytes()) return OverLimit("shared memory is over the limit on files' sizes");
  const int descriptor = CreateNameless();
  if (descriptor < 0) return SystemError("cannot make shared memory");
  auto file = std::make_shared<SharedFile>(descriptor);
  if (!FileRef(descriptor).Truncate(bytes)) return SystemError("cannot size shared memory");
  return file;
}

SharedFile::~SharedFile() { close(descriptor_); }

absl::Status SharedFile::Send(const Channel& channel) const {
  Envelope envelope;
  cmsghdr* const header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof descriptor_);
  std::memcpy(CMSG_DATA(header), &descriptor_, sizeof descriptor_);
  if (sendmsg(channel.descriptor(), &envelope.message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1) {
    return absl::OkStatus();
  }
  if (errno == EPIPE || errno == ECONNRESET) return absl::AbortedError("the other end was closed");
  return OverLimit(SystemError("cannot send shared memory").message());
}

absl::StatusOr<std::shared_ptr<SharedFile>> SharedFile::Receive(const Channel& channel) {
  Envelope envelope;
  pollfd wanted = {channel.descriptor(), POLLIN, 0};
  while (poll(&wanted, 1, -1) < 0 && errno == EINTR) continue;
  if (recvmsg(channel.descriptor(), &envelope.message, kReceiveFlags | MSG_DONTWAIT) != 1) {
    return absl::AbortedError("the other end was closed");
  }
  const cmsghdr* const header = CMSG_FIRSTHDR(&envelope.message);
  int descriptor = -1;
  if (header == nullptr || header->cmsg_len != CMSG_LEN(sizeof descriptor)) {
    return OverLimit("there is no descriptor left for shared memory");
  }
  std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
  return std::make_shared<SharedFile>(descriptor);
}

char* SharedFile::Map(uint64_t offset, size_t bytes, bool is_writable) const {
  void* const area =
      mmap(nullptr, bytes + 2 * PageBytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED) return nullptr;
  char* const mapping = static_cast<char*>(area) + PageBytes();
  if (mmap(mapping, bytes, is_writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED | MAP_FIXED,
           descriptor_, static_cast<off_t>(offset)) != MAP_FAILED) {
    return mapping;
  }
  Unmap(mapping, bytes);
  return nullptr;
}

void SharedFile::Unmap(char* mapping, size_t bytes) {
  munmap(mapping - PageBytes(), bytes + 2 * PageBytes());
}

void SharedFile::Discard([[maybe_unused]] char* mapping, [[maybe_unused]] size_t bytes) {
#ifdef MADV_REMOVE
  madvise(mapping, bytes, MADV_REMOVE);
#endif
}

void SharedFile::MakePrivate(char* mapping, uint64_t offset, size_t bytes,
                             const char* contents) const {
  constexpr int kAccess = PROT_READ | PROT_WRITE;
  constexpr int kFlags = MAP_PRIVATE | MAP_FIXED;
  if (contents != nullptr &&
      mmap(mapping, bytes, kAccess, kFlags | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
    std::memcpy(mapping, contents, bytes);
  } else if (mmap(mapping, bytes, kAccess, kFlags, descriptor_, static_cast<off_t>(offset)) ==
             MAP_FAILED) {
    mprotect(mapping, bytes, PROT_READ);
  }
}

}  // namespace gearbox
