#include "base/shared_file.h"
#include "base/status_macros.h"
#include "base/win32.h"

namespace gearbox {
namespace {

absl::Status SystemError(absl::string_view what) {
  const DWORD code = GetLastError();
  return OverLimit(what, ": ", win32::DescribeError(code));
}

// The receiver takes a copy of the handle from the sender.
struct Envelope {
  DWORD process;
  int handle;
};

}  // namespace

absl::StatusOr<std::shared_ptr<SharedFile>> SharedFile::Create(uint64_t bytes) {
  HANDLE section =
      CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE | SEC_RESERVE,
                         static_cast<DWORD>(bytes >> 32), static_cast<DWORD>(bytes), nullptr);
  if (section == nullptr) return SystemError("cannot make shared memory");
  return std::make_shared<SharedFile>(HandleToLong(section));
}

SharedFile::~SharedFile() { CloseHandle(LongToHandle(descriptor_)); }

absl::Status SharedFile::Send(const Channel& channel) const {
  const Envelope envelope = {GetCurrentProcessId(), descriptor_};
  return channel.Write({reinterpret_cast<const char*>(&envelope), sizeof envelope},
                       Channel::Forever);
}

absl::StatusOr<std::shared_ptr<SharedFile>> SharedFile::Receive(const Channel& channel) {
  Envelope envelope = {};
  GEARBOX_RETURN_IF_ERROR(channel.Read(&envelope, sizeof envelope, Channel::Forever));
  const win32::Handle sender(OpenProcess(PROCESS_DUP_HANDLE, FALSE, envelope.process));
  HANDLE section = nullptr;
  if (sender == nullptr ||
      DuplicateHandle(sender.get(), LongToHandle(envelope.handle), GetCurrentProcess(), &section, 0,
                      FALSE, DUPLICATE_SAME_ACCESS) == 0) {
    return SystemError("cannot take shared memory");
  }
  return std::make_shared<SharedFile>(HandleToLong(section));
}

char* SharedFile::Map(uint64_t offset, size_t bytes, bool is_writable) const {
  void* const mapping =
      MapViewOfFile(LongToHandle(descriptor_), is_writable ? FILE_MAP_WRITE : FILE_MAP_READ,
                    static_cast<DWORD>(offset >> 32), static_cast<DWORD>(offset), bytes);
  // What one process has committed is so for all.
  if (mapping != nullptr && is_writable &&
      VirtualAlloc(mapping, bytes, MEM_COMMIT, PAGE_READWRITE) == nullptr) {
    UnmapViewOfFile(mapping);
    return nullptr;
  }
  return static_cast<char*>(mapping);
}

void SharedFile::Unmap(char* mapping, size_t /*bytes*/) { UnmapViewOfFile(mapping); }

void SharedFile::Discard(char* mapping, size_t bytes) {
  VirtualAlloc(mapping, bytes, MEM_RESET, PAGE_READWRITE);
}

// Windows has no fork.
void SharedFile::MakePrivate(char* /*mapping*/, uint64_t /*offset*/, size_t /*bytes*/,
                             const char* /*contents*/) const {}

}  // namespace gearbox
