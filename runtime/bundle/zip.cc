// An archive is read from its end. The end record locates the directory, and each record there
// locates a local header, which the file's data follows. Offsets count from the start of the file
// if the archive was appended by a zip program, and from the start of the archive if it was simply
// concatenated. Where the directory really ends tells which.

#include "runtime/bundle/zip.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "base/unaligned.h"

namespace gearbox::bundle {
namespace {

constexpr std::string_view kLocalHeader = "PK\x03\x04";
constexpr std::string_view kDirectoryRecord = "PK\x01\x02";
constexpr std::string_view kEndRecord = "PK\x05\x06";
constexpr std::string_view kEndRecord64 = "PK\x06\x06";
constexpr std::string_view kEndLocator64 = "PK\x06\x07";
constexpr size_t kLocalHeaderBytes = 30;
constexpr size_t kDirectoryRecordBytes = 46;
constexpr size_t kEndRecordBytes = 22;
constexpr size_t kEndRecord64Bytes = 56;
constexpr size_t kEndLocator64Bytes = 20;
constexpr size_t kMaxCommentBytes = 65535;
constexpr uint16_t kZip64Field = 1;
constexpr uint16_t kEncryptedFlag = 1;
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;
constexpr size_t kNone = std::string_view::npos;

template <typename T>
T Field(std::string_view record, size_t offset) {
  return LoadElement<T>(record.data() + offset, 0);
}

// Whether `bytes` has such a record, whole, at `offset`.
bool HasRecord(std::string_view bytes, uint64_t offset, std::string_view signature, size_t size) {
  return offset <= bytes.size() && bytes.size() - offset >= size &&
         bytes.substr(static_cast<size_t>(offset), signature.size()) == signature;
}

absl::Status Damaged(const char* cause) {
  return Invalid("the zip archive is damaged or cut short: ", cause);
}

// Only its comment and zeros may follow it. An archive that is cut short would otherwise be taken
// for one that it holds.
size_t FindEndRecord(std::string_view file) {
  const size_t start = file.size() - std::min(file.size(), kEndRecordBytes + kMaxCommentBytes);
  const std::string_view tail = file.substr(start);
  const size_t padding = tail.find_last_not_of('\0') + 1;
  for (size_t at = tail.size(); at > 0 && (at = tail.rfind(kEndRecord, at - 1)) != kNone;) {
    if (!HasRecord(tail, at, kEndRecord, kEndRecordBytes)) continue;
    const size_t end = at + kEndRecordBytes + Field<uint16_t>(tail, at + 20);
    // The signature may also turn up in a comment.
    const auto directory_size = Field<uint32_t>(tail, at + 12);
    const bool has_room = directory_size <= start + at || directory_size == UINT32_MAX;
    if (has_room && end >= padding && end <= tail.size()) return start + at;
  }
  return kNone;
}

struct Directory {
  std::string_view records;
  std::string_view before;  // Holds the local headers and the data.
  uint64_t shift;           // From a stated offset to one in `before`, modulo 2^64.
};

absl::StatusOr<Directory> FindDirectory(std::string_view file) {
  size_t end = FindEndRecord(file);
  if (end == kNone) return Damaged("its directory is missing");
  uint32_t disk = Field<uint16_t>(file, end + 4);
  uint64_t size = Field<uint32_t>(file, end + 12);
  uint64_t offset = Field<uint32_t>(file, end + 16);
  constexpr size_t kBoth64Bytes = kEndRecord64Bytes + kEndLocator64Bytes;
  if (end >= kBoth64Bytes &&
      HasRecord(file, end - kEndLocator64Bytes, kEndLocator64, kEndLocator64Bytes) &&
      HasRecord(file, end - kBoth64Bytes, kEndRecord64, kEndRecord64Bytes)) {
    end -= kBoth64Bytes;
    disk = Field<uint32_t>(file, end + 16);
    size = Field<uint64_t>(file, end + 40);
    offset = Field<uint64_t>(file, end + 48);
  }
  if (disk != 0) return Unsupported("the zip archive is split over several files; join them");
  if (size > end) return Damaged("its directory is larger than the file");
  const size_t start = end - static_cast<size_t>(size);
  return Directory{file.substr(start, end - start), file.substr(0, start), start - offset};
}

// A number that does not fit its field is in the Zip64 extra field, in the order given.
absl::Status Widen(std::string_view extra, std::initializer_list<uint64_t*> numbers) {
  std::string_view wide;
  while (extra.size() >= 4) {
    const std::string_view field = extra.substr(4, Field<uint16_t>(extra, 2));
    if (Field<uint16_t>(extra, 0) == kZip64Field) wide = field;
    extra.remove_prefix(4 + field.size());
  }
  for (uint64_t* number : numbers) {
    if (*number != UINT32_MAX) continue;
    if (wide.size() < sizeof(uint64_t)) return Damaged("a 64-bit size or offset is missing");
    *number = Field<uint64_t>(wide, 0);
    wide.remove_prefix(sizeof(uint64_t));
  }
  return absl::OkStatus();
}

// Sizes come from the directory, since a writer that cannot seek leaves the local ones at zero.
absl::Status Locate(const Directory& directory, std::string_view record, std::string_view extra,
                    PackedFile& file) {
  if ((Field<uint16_t>(record, 8) & kEncryptedFlag) != 0) return Unsupported("it is encrypted");
  const auto method = Field<uint16_t>(record, 10);
  if (method != kStored && method != kDeflated) {
    return Unsupported("it is compressed by method ", method, "; store it, or use deflate");
  }
  if (method == kDeflated) file.compression = PackedFile::Compression::kDeflate;
  file.crc = Field<uint32_t>(record, 16);
  uint64_t packed_size = Field<uint32_t>(record, 20);
  file.size = Field<uint32_t>(record, 24);
  uint64_t offset = Field<uint32_t>(record, 42);
  GEARBOX_RETURN_IF_ERROR(Widen(extra, {&file.size, &packed_size, &offset}));
  if (method == kStored && packed_size != file.size) return Damaged("its two sizes differ");

  offset += directory.shift;
  if (!HasRecord(directory.before, offset, kLocalHeader, kLocalHeaderBytes)) {
    return Damaged("its header is not where the directory says");
  }
  const std::string_view local = directory.before.substr(static_cast<size_t>(offset));
  const size_t start = kLocalHeaderBytes + Field<uint16_t>(local, 26) + Field<uint16_t>(local, 28);
  if (start > local.size() || packed_size > local.size() - start) {
    return Damaged("its data runs into the directory");
  }
  file.data.bytes = local.substr(start, static_cast<size_t>(packed_size));
  return absl::OkStatus();
}

}  // namespace

bool StartsLikeZip(std::string_view head) {
  return HasRecord(head, head.find_first_not_of('\0'), kLocalHeader, kLocalHeader.size());
}

bool EndsLikeZip(std::string_view file) { return FindEndRecord(file) != kNone; }

absl::StatusOr<std::vector<PackedFile>> ListZip(const HeldBytes& archive) {
  GEARBOX_ASSIGN_OR_RETURN(const Directory directory, FindDirectory(archive.bytes));
  std::vector<PackedFile> files;
  size_t unclaimed = directory.before.size();
  for (std::string_view rest = directory.records; !rest.empty();) {
    if (!HasRecord(rest, 0, kDirectoryRecord, kDirectoryRecordBytes)) {
      return Damaged("its directory has something other than records");
    }
    const std::string_view record = rest;
    const size_t name_size = Field<uint16_t>(record, 28);
    const size_t extra_size = Field<uint16_t>(record, 30);
    const size_t size =
        kDirectoryRecordBytes + name_size + extra_size + Field<uint16_t>(record, 32);
    if (size > rest.size()) return Damaged("a record runs past the end of its directory");
    rest.remove_prefix(size);
    const std::string_view name = record.substr(kDirectoryRecordBytes, name_size);
    if (name.empty() || name.back() == '/') continue;
    if (files.size() == kMaxFiles)
      return OverLimit("it is over the limit of ", kMaxFiles, " files");

    PackedFile& file = files.emplace_back(PackedFile{std::string(name), archive});
    const std::string_view extra = record.substr(kDirectoryRecordBytes + name_size, extra_size);
    GEARBOX_RETURN_IF_ERROR(At(file.name, Locate(directory, record, extra, file)));
    // Files that share their data could make a small archive take any time to read.
    if (file.data.bytes.size() > unclaimed) return Damaged("its files overlap");
    unclaimed -= file.data.bytes.size();
  }
  return files;
}

}  // namespace gearbox::bundle
