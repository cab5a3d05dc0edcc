#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "base/file_handle.h"
#include "base/path.h"
#include "base/win32.h"

namespace gearbox {
namespace {

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
constexpr std::wstring_view kLongPrefix = LR"(\\?\)";
constexpr std::wstring_view kLongNetworkPrefix = LR"(\\?\UNC\)";
// Windows' locks stop reads and writes, so ours are on a byte that no file reaches.
constexpr uint64_t kLockedByte = uint64_t{1} << 62;
// Readers of a small file and virus scanners let go of it within this time.
constexpr int kRenameAttempts = 10;
constexpr DWORD kRenamePauseMilliseconds = 10;

int ErrnoOf(DWORD error) {
  switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
    case ERROR_DELETE_PENDING:
      return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
      return EEXIST;
    case ERROR_ACCESS_DENIED:
      return EACCES;
    case ERROR_WRITE_PROTECT:
      return EROFS;
    case ERROR_SHARING_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
      return EBUSY;
    case ERROR_LOCK_VIOLATION:
      return EWOULDBLOCK;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
    case ERROR_DISK_QUOTA_EXCEEDED:
      return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_NO_SYSTEM_RESOURCES:
    case ERROR_COMMITMENT_LIMIT:
      return ENOMEM;
    case ERROR_TOO_MANY_OPEN_FILES:
      return EMFILE;
    case ERROR_FILENAME_EXCED_RANGE:
      return ENAMETOOLONG;
    case ERROR_DIRECTORY:
      return ENOTDIR;
    case ERROR_INVALID_HANDLE:
      return EBADF;
    default:
      return EIO;
  }
}

bool Succeeded(BOOL result) {
  if (result == 0) errno = ErrnoOf(GetLastError());
  return result != 0;
}

// Only with a prefix may a path be longer than MAX_PATH, less room for a short name.
std::wstring SystemPath(const std::string& path) {
  std::wstring full = FullPath(Widen(path));
  if (full.size() < MAX_PATH - 12 || full.rfind(kLongPrefix, 0) == 0) return full;
  return full[0] == L'\\' ? full.replace(0, 2, kLongNetworkPrefix) : full.insert(0, kLongPrefix);
}

HANDLE HandleOf(int descriptor) {
  return descriptor < 0 ? INVALID_HANDLE_VALUE
                        : reinterpret_cast<HANDLE>(_get_osfhandle(descriptor));
}

File OpenPath(const std::string& path, DWORD access, DWORD disposition, DWORD flags) {
  HANDLE handle = CreateFileW(SystemPath(path).c_str(), access, kShareAll, nullptr, disposition,
                              flags, nullptr);
  if (!Succeeded(handle != INVALID_HANDLE_VALUE)) return File();
  File file(_open_osfhandle(reinterpret_cast<intptr_t>(handle), _O_NOINHERIT));
  if (!file) CloseHandle(handle);
  return file;
}

// A file or a folder.
File OpenExisting(const std::string& path, DWORD access, Links links = Links::kFollow) {
  const DWORD link = links == Links::kFollow ? 0 : FILE_FLAG_OPEN_REPARSE_POINT;
  return OpenPath(path, access, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | link);
}

OVERLAPPED Position(uint64_t offset) {
  OVERLAPPED position = {};
  position.Offset = static_cast<DWORD>(offset);
  position.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return position;
}

DWORD OneCall(size_t size) { return static_cast<DWORD>(std::min<size_t>(size, 1 << 30)); }

int64_t ReadOnce(int descriptor, void* to, size_t size, OVERLAPPED* position) {
  DWORD count = 0;
  const bool has_read = ReadFile(HandleOf(descriptor), to, OneCall(size), &count, position) != 0 ||
                        GetLastError() == ERROR_HANDLE_EOF || GetLastError() == ERROR_BROKEN_PIPE;
  return Succeeded(has_read) ? int64_t{count} : -1;
}

int64_t Nanoseconds(LARGE_INTEGER time) {
  constexpr uint64_t kTicksBefore1970 = 116'444'736'000'000'000;
  return static_cast<int64_t>((time.QuadPart - kTicksBefore1970) * 100);
}

// As POSIX renames, which NTFS can do since Windows 10.
bool RenameOverOpenFile(const std::string& from, const std::wstring& to) {
  constexpr auto kFileRenameInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr DWORD kReplaceAsPosix = 3;
  std::vector<char> bytes(sizeof(FILE_RENAME_INFO) + to.size() * sizeof to[0]);
  auto* request = reinterpret_cast<FILE_RENAME_INFO*>(bytes.data());
  std::memcpy(request, &kReplaceAsPosix, sizeof kReplaceAsPosix);
  request->FileNameLength = static_cast<DWORD>(to.size() * sizeof to[0]);
  std::memcpy(&bytes[offsetof(FILE_RENAME_INFO, FileName)], to.data(), request->FileNameLength);
  const File file = OpenExisting(from, DELETE, Links::kDoNotFollow);
  return file && SetFileInformationByHandle(HandleOf(file.descriptor()), kFileRenameInfoEx, request,
                                            static_cast<DWORD>(bytes.size())) != 0;
}

}  // namespace

std::optional<FileFacts> FileRef::Facts() const {
  HANDLE handle = HandleOf(descriptor_);
  const DWORD type = GetFileType(handle);
  if (type == FILE_TYPE_CHAR || type == FILE_TYPE_PIPE) return FileFacts{};
  BY_HANDLE_FILE_INFORMATION file = {};
  FILE_BASIC_INFO basic = {};
  FILE_STANDARD_INFO standard = {};
  if (!Succeeded(
          GetFileInformationByHandle(handle, &file) &&
          GetFileInformationByHandleEx(handle, FileBasicInfo, &basic, sizeof basic) &&
          GetFileInformationByHandleEx(handle, FileStandardInfo, &standard, sizeof standard))) {
    return std::nullopt;
  }
  const bool is_folder = standard.Directory != 0;
  return FileFacts{!is_folder,
                   is_folder,
                   standard.DeletePending != 0 || standard.NumberOfLinks == 0,
                   0,
                   static_cast<uint64_t>(standard.EndOfFile.QuadPart),
                   file.dwVolumeSerialNumber,
                   uint64_t{file.nFileIndexHigh} << 32 | file.nFileIndexLow,
                   Nanoseconds(basic.LastWriteTime),
                   Nanoseconds(basic.ChangeTime)};
}

int64_t FileRef::Read(void* to, size_t size) const {
  return ReadOnce(descriptor_, to, size, nullptr);
}

bool FileRef::Write(std::string_view bytes) const {
  for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    if (!Succeeded(WriteFile(HandleOf(descriptor_), bytes.data(), OneCall(bytes.size()), &count,
                             nullptr))) {
      return false;
    }
  }
  return true;
}

int64_t FileRef::ReadAt(uint64_t offset, void* to, size_t size) const {
  HANDLE handle = HandleOf(descriptor_);
  LARGE_INTEGER before = {};
  if (!Succeeded(SetFilePointerEx(handle, {}, &before, FILE_CURRENT))) return -1;
  size_t done = 0;
  while (done < size) {
    OVERLAPPED position = Position(offset + done);
    const int64_t count =
        ReadOnce(descriptor_, static_cast<char*>(to) + done, size - done, &position);
    if (count < 0) return -1;
    if (count == 0) break;
    done += count;
  }
  SetFilePointerEx(handle, before, nullptr, FILE_BEGIN);
  return static_cast<int64_t>(done);
}

bool FileRef::WriteAt(uint64_t offset, std::string_view bytes) const {
  OVERLAPPED position = Position(offset);
  DWORD count = 0;
  errno = ENOSPC;
  return Succeeded(WriteFile(HandleOf(descriptor_), bytes.data(), static_cast<DWORD>(bytes.size()),
                             &count, &position)) &&
         count == bytes.size();
}

bool FileRef::WriteAt(uint64_t offset, const std::vector<std::string_view>& pieces) const {
  for (const std::string_view piece : pieces) {
    if (!WriteAt(offset, piece)) return false;
    offset += piece.size();
  }
  return true;
}

bool FileRef::Truncate(uint64_t size) const {
  FILE_END_OF_FILE_INFO end = {};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
  return Succeeded(
      SetFileInformationByHandle(HandleOf(descriptor_), FileEndOfFileInfo, &end, sizeof end));
}

bool FileRef::Sync() const { return Succeeded(FlushFileBuffers(HandleOf(descriptor_))); }

// A file has the permissions that its folder hands down.
bool FileRef::SetPermissions(uint32_t) const { return true; }

bool FileRef::TryLock(Lock lock) const {
  OVERLAPPED position = Position(kLockedByte);
  const DWORD kind = lock == Lock::kShared ? 0 : LOCKFILE_EXCLUSIVE_LOCK;
  return Succeeded(
      LockFileEx(HandleOf(descriptor_), kind | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &position));
}

File File::Open(const char* path, Mode mode) {
  constexpr DWORD kBoth = GENERIC_READ | GENERIC_WRITE;
  switch (mode) {
    case Mode::kRead:
      return OpenExisting(path, GENERIC_READ);
    case Mode::kReadStream:
      return OpenPath(path, GENERIC_READ, OPEN_EXISTING, 0);
    case Mode::kWrite:
    case Mode::kReadWrite:
      return OpenPath(path, kBoth, OPEN_EXISTING, 0);
    case Mode::kOpenOrCreate:
      return OpenPath(path, kBoth, OPEN_ALWAYS, 0);
    case Mode::kCreateNew:
    case Mode::kCreatePrivate:
      return OpenPath(path, kBoth, CREATE_NEW, 0);
  }
  return File();
}

File::~File() {
  if (descriptor_ >= 0) _close(descriptor_);
}

FileMapping::FileMapping(FileRef file, uint64_t offset, size_t size, Access access) {
  constexpr size_t kGranularity = 64 << 10;
  const bool is_shared = access == Access::kShared;
  HANDLE section = CreateFileMappingW(HandleOf(file.descriptor()), nullptr,
                                      is_shared ? PAGE_READWRITE : PAGE_READONLY, 0, 0, nullptr);
  if (!Succeeded(section != nullptr)) return;
  const size_t lead = offset % kGranularity;
  const OVERLAPPED position = Position(offset - lead);
  start_ = static_cast<char*>(MapViewOfFile(section, is_shared ? FILE_MAP_WRITE : FILE_MAP_READ,
                                            position.OffsetHigh, position.Offset, lead + size));
  if (Succeeded(start_ != nullptr)) {
    lead_ = lead;
    size_ = size;
  }
  CloseHandle(section);
}

FileMapping::~FileMapping() {
  if (start_ != nullptr) UnmapViewOfFile(start_);
}

std::optional<FileFacts> FactsOf(const std::string& path, Links links) {
  const File file = OpenExisting(path, FILE_READ_ATTRIBUTES, links);
  return file ? file.Facts() : std::nullopt;
}

bool IsReadable(const std::string& path) { return !!OpenExisting(path, GENERIC_READ); }

// That a reader holds off writers for now says nothing about permission.
bool IsWritable(const std::string& path) {
  return OpenExisting(path, GENERIC_WRITE) || errno == EBUSY;
}

std::string RealPath(const std::string& path) {
  const File file = OpenExisting(path, FILE_READ_ATTRIBUTES);
  if (!file) return "";
  HANDLE handle = HandleOf(file.descriptor());
  std::wstring real(GetFinalPathNameByHandleW(handle, nullptr, 0, 0) + 1, L'\0');
  real.resize(GetFinalPathNameByHandleW(handle, real.data(), static_cast<DWORD>(real.size()), 0));
  if (real.rfind(kLongNetworkPrefix, 0) == 0) real.replace(0, kLongNetworkPrefix.size(), LR"(\\)");
  if (real.rfind(kLongPrefix, 0) == 0) real.erase(0, kLongPrefix.size());
  return Narrow(real);
}

bool RemoveFile(const std::string& path) {
  return Succeeded(DeleteFileW(SystemPath(path).c_str()));
}

bool RenameFile(const std::string& from, const std::string& to) {
  const std::wstring source = SystemPath(from);
  const std::wstring target = SystemPath(to);
  for (int attempt = 0; attempt < kRenameAttempts; ++attempt) {
    if (Succeeded(MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING))) {
      return true;
    }
    if (errno != EACCES && errno != EBUSY) return false;
    if (RenameOverOpenFile(from, target)) return true;
    Sleep(kRenamePauseMilliseconds);
  }
  // A file that stays open can still be moved out of the way, which leaves its name free for a
  // moment. If it cannot be deleted yet, TrimFolder does that later.
  if (!IsWritable(to)) return false;
  const std::wstring aside =
      SystemPath(FolderOf(to) + ".gearbox-" + std::string(NameOf(from)) + ".tmp");
  if (!Succeeded(MoveFileExW(target.c_str(), aside.c_str(), 0))) return false;
  if (!Succeeded(MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING))) {
    MoveFileExW(aside.c_str(), target.c_str(), 0);
    return false;
  }
  DeleteFileW(aside.c_str());
  return true;
}

bool MakeOneFolder(const std::string& path) {
  if (Succeeded(CreateDirectoryW(SystemPath(path).c_str(), nullptr))) return true;
  // A drive's root is refused rather than found.
  if (errno == EACCES) errno = FactsOf(path) ? EEXIST : EACCES;
  return false;
}

std::vector<std::string> FolderEntries(const std::string& path) {
  std::vector<std::string> names;
  if (path.empty()) return names;
  WIN32_FIND_DATAW entry = {};
  HANDLE search = FindFirstFileW(SystemPath(path + "/*").c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) return names;
  do {
    names.push_back(Narrow(entry.cFileName));
  } while (FindNextFileW(search, &entry) != 0);
  FindClose(search);
  return names;
}

uint64_t MaxFileBytes() { return UINT64_MAX; }

}  // namespace gearbox
