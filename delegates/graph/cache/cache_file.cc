#include "delegates/graph/cache/cache_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/file.h"
#include "base/file_lease.h"
#include "base/fingerprint.h"
#include "base/folder.h"
#include "base/stored_file.h"

namespace gearbox::graph {

// The payload of the envelope that begins the file.
struct CacheFile::Header {
  char key[32];
  uint64_t bytes;    // Where the last committed batch ends.
  uint64_t writers;  // How many delegates have added to the file.
};

namespace {

constexpr StoredFormat kFormat = {"GBXW", 1, 48};
constexpr size_t kAlignment = 64;
constexpr size_t kHeaderBytes = 64;
// Entries for other shapes, and damaged ones, pile up until the file is begun again.
constexpr uint64_t kMaxWriters = 8;

struct BatchHead {
  uint64_t checksum;  // Of the count and the records.
  uint64_t count;
};

struct Record {
  uint64_t id;
  uint64_t bytes;
  uint64_t checksum;
};

constexpr uint64_t Padded(uint64_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Without O_NONBLOCK, opening a named pipe would wait.
int Open(const std::string& path, int mode) {
  return open(path.c_str(), mode | O_CLOEXEC | O_NONBLOCK);
}

// Writing past the process's limit would raise a signal.
bool MayGrowTo(uint64_t bytes) {
  rlimit limit = {};
  return bytes <= CacheFile::kMaxBytes && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
         bytes <= limit.rlim_cur;
}

// The head and the records, padded.
std::string IndexOf(const std::vector<CacheEntry>& entries) {
  std::string index(BytesOf(BatchHead{0, entries.size()}));
  for (const auto& [id, data, bytes] : entries) {
    index += BytesOf(Record{id, bytes, Checksum({static_cast<const char*>(data), bytes})});
  }
  const uint64_t checksum = Checksum(std::string_view(index).substr(sizeof checksum));
  std::memcpy(index.data(), &checksum, sizeof checksum);
  index.resize(Padded(index.size()));
  return index;
}

// In few calls, so that the system can cache the file in large pages. A short write is a full disk.
bool WriteAt(int descriptor, uint64_t offset, const std::vector<iovec>& pieces) {
  if (lseek(descriptor, static_cast<off_t>(offset), SEEK_SET) < 0) return false;
  for (size_t first = 0; first < pieces.size(); first += IOV_MAX) {
    const size_t count = std::min<size_t>(IOV_MAX, pieces.size() - first);
    size_t bytes = 0;
    for (size_t piece = first; piece < first + count; ++piece) bytes += pieces[piece].iov_len;
    if (writev(descriptor, &pieces[first], static_cast<int>(count)) !=
        static_cast<ssize_t>(bytes)) {
      return false;
    }
  }
  return true;
}

iovec Piece(const void* data, size_t bytes) { return {const_cast<void*>(data), bytes}; }

}  // namespace

bool CacheFile::MayWrite(const std::string& path) {
  const int descriptor = Open(path, O_RDONLY);
  if (descriptor < 0) return errno == ENOENT;
  char tag[4];
  const ssize_t count = pread(descriptor, tag, sizeof tag, 0);
  close(descriptor);
  return count == 0 || (count == sizeof tag && std::memcmp(tag, kFormat.tag, sizeof tag) == 0);
}

CacheFile::CacheFile(std::string path, std::string key)
    : path_(std::move(path)), key_(std::move(key)) {
  Map();
  was_empty_ = stored_.empty();
}

// True if the file is whole, of this version, and for this key.
bool CacheFile::ReadHeader(int descriptor, Header& header) const {
  std::string bytes(kHeaderBytes, '\0');
  struct stat facts = {};
  if (pread(descriptor, bytes.data(), bytes.size(), 0) != kHeaderBytes ||
      fstat(descriptor, &facts) != 0) {
    return false;
  }
  const absl::StatusOr<StoredFile> sealed = Unseal(kFormat, std::move(bytes));
  if (!sealed.ok()) return false;
  static_assert(sizeof header == kFormat.max_bytes);
  std::memcpy(&header, sealed->payload.data(), sizeof header);
  return BytesOf(header.key) == key_ && header.bytes >= kHeaderBytes && header.bytes <= kMaxBytes &&
         header.bytes <= static_cast<uint64_t>(facts.st_size);
}

// Earlier mappings stay, since their entries are in use.
void CacheFile::Map() {
  unmapped_.clear();
  const int descriptor = Open(path_, O_RDONLY);
  if (descriptor < 0) return;
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  Header header = {};
  if (!ReadHeader(descriptor, header)) return;
  // Tells writers that it has a reader. The lock lasts as long as the file's pages are mapped.
  flock(descriptor, LOCK_SH | LOCK_NB);
  auto file = MappedFile::Map(descriptor, 0, header.bytes, path_.c_str());
  if (!file.ok()) return;
  const std::string_view all = (*file)->bytes();
  // It may have been overwritten since the header was read.
  if (all.substr(kHeaderBytes - sizeof header, sizeof header.key) != key_) return;
  mappings_.push_back(*std::move(file));
  known_bytes_ = header.bytes;
  is_broken_ = !Index(all.substr(kHeaderBytes));
}

// A later entry replaces an earlier one with its id, which is how a damaged one is mended.
bool CacheFile::Index(std::string_view batches) {
  while (!batches.empty()) {
    BatchHead head = {};
    if (batches.size() < sizeof head) return false;
    std::memcpy(&head, batches.data(), sizeof head);
    if (head.count > (batches.size() - sizeof head) / sizeof(Record)) return false;
    const std::string_view index = batches.substr(0, sizeof head + head.count * sizeof(Record));
    if (Checksum(index.substr(sizeof head.checksum)) != head.checksum) return false;
    uint64_t offset = Padded(index.size());
    for (size_t at = sizeof head; at < index.size(); at += sizeof(Record)) {
      Record record = {};
      std::memcpy(&record, &index[at], sizeof record);
      const uint64_t end = offset + Padded(record.bytes);
      if (record.bytes > kMaxBytes || end + kAlignment > batches.size()) return false;
      stored_[record.id] = {batches.substr(offset, record.bytes), record.checksum, false};
      offset = end;
    }
    batches.remove_prefix(std::min<uint64_t>(offset + kAlignment, batches.size()));
  }
  return true;
}

const void* CacheFile::Find(uint64_t id) {
  if (unmapped_.count(id) != 0) Map();
  const auto found = stored_.find(id);
  if (found == stored_.end()) return nullptr;
  Stored& entry = found->second;
  if (!entry.is_checked && Checksum(entry.bytes) != entry.checksum) {
    stored_.erase(found);
    return nullptr;
  }
  entry.is_checked = true;
  return entry.bytes.data();
}

void CacheFile::Add(const std::vector<CacheEntry>& entries) {
  std::vector<CacheEntry> missing = entries;
  CatchUp(missing);
  if (missing.empty()) return;
  Outcome outcome = TryToAdd(missing);
  if (outcome == Outcome::kHasReaders && ReplaceWithCopy()) outcome = TryToAdd(missing);
  if (outcome != Outcome::kNeedsNewFile || !MayWrite(path_) || !MayGrowTo(kHeaderBytes)) return;
  Header empty = {{}, kHeaderBytes, 0};
  key_.copy(empty.key, sizeof empty.key);
  MakeFolder(path_.substr(0, path_.rfind('/') + 1)).IgnoreError();
  if (!WriteFileAtomically(path_, Seal(kFormat, BytesOf(empty)), Sync::kNo).ok()) return;
  known_bytes_ = kHeaderBytes;
  is_broken_ = false;
  TryToAdd(entries);
}

// Removes the entries that another writer has added meanwhile.
void CacheFile::CatchUp(std::vector<CacheEntry>& entries) {
  const int descriptor = Open(path_, O_RDONLY);
  if (descriptor < 0) return;
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  Header header = {};
  if (!ReadHeader(descriptor, header) || header.bytes == known_bytes_) return;
  Map();
  const auto is_there = [this](const CacheEntry& entry) { return Find(entry.id) != nullptr; };
  entries.erase(std::remove_if(entries.begin(), entries.end(), is_there), entries.end());
}

bool CacheFile::ReplaceWithCopy() {
  const auto file = MappedFile::Open(path_.c_str());
  return file.ok() && MayGrowTo((*file)->bytes().size()) &&
         WriteFileAtomically(path_, {(*file)->bytes().data(), (*file)->bytes().size()}, Sync::kNo)
             .ok();
}

CacheFile::Outcome CacheFile::TryToAdd(const std::vector<CacheEntry>& entries) {
  // Merely opening it for writing would disturb its readers.
  const int locked = Open(path_, O_RDONLY);
  if (locked < 0) return errno == ENOENT ? Outcome::kNeedsNewFile : Outcome::kDone;
  const absl::Cleanup unlocker = [locked] { close(locked); };
  if (access(path_.c_str(), W_OK) != 0) return Outcome::kDone;
  const bool is_alone = flock(locked, LOCK_EX | LOCK_NB) == 0;
  if (!is_alone && flock(locked, LOCK_SH | LOCK_NB) != 0) return Outcome::kDone;
  Header header = {};
  if (!ReadHeader(locked, header)) return Outcome::kNeedsNewFile;
  // Another writer is at work, most likely on the same weights.
  if (header.bytes != known_bytes_) return Outcome::kDone;
  if (is_broken_ || (!has_added_ && header.writers >= kMaxWriters)) return Outcome::kNeedsNewFile;
  if (!is_alone) return Outcome::kHasReaders;
  const int descriptor = Open(path_, O_WRONLY);
  if (descriptor < 0) return Outcome::kDone;
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  if (IsSameFile(locked, descriptor)) Append(descriptor, header, entries);
  return Outcome::kDone;
}

// Nothing is synced: after a power cut, the checksums tell what arrived.
void CacheFile::Append(int descriptor, Header header, const std::vector<CacheEntry>& entries) {
  static constexpr char kZeros[kAlignment] = {};
  const uint64_t start = header.bytes;
  const std::string index = IndexOf(entries);
  std::vector<iovec> pieces = {Piece(index.data(), index.size())};
  for (const auto& [id, data, bytes] : entries) {
    pieces.push_back(Piece(data, bytes));
    if (bytes != Padded(bytes)) pieces.push_back(Piece(kZeros, Padded(bytes) - bytes));
  }
  pieces.push_back(Piece(kZeros, kAlignment));
  for (const iovec& piece : pieces) header.bytes += piece.iov_len;
  if (!MayGrowTo(header.bytes)) return;
  if (!WriteAt(descriptor, start, pieces)) {
    [[maybe_unused]] const int ignored = ftruncate(descriptor, static_cast<off_t>(start));
    return;
  }
  if (!std::exchange(has_added_, true)) ++header.writers;
  const std::string sealed = Seal(kFormat, BytesOf(header));
  if (!WriteAt(descriptor, 0, {Piece(sealed.data(), sealed.size())})) return;
  known_bytes_ = header.bytes;
  for (const CacheEntry& entry : entries) unmapped_.insert(entry.id);
}

}  // namespace gearbox::graph
