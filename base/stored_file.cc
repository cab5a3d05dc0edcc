#include "base/stored_file.h"

#include <sys/stat.h>

#include <cstring>

#include "base/file.h"
#include "base/fingerprint.h"
#include "base/folder.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

// Little-endian, as FlatBuffers' files and every supported processor are.
struct Header {
  char tag[4];
  uint32_t version;
  uint64_t checksum;  // Of the payload, seeded with the version.
};

}  // namespace

absl::StatusOr<StoredFile> ReadStoredFile(const std::string& path, const StoredFormat& format) {
  const absl::Status damaged = absl::DataLossError(absl::StrCat(path, ": the file is damaged"));
  // Opening a pipe would wait for a writer.
  if (struct stat facts = {}; stat(path.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode)) {
    return damaged;
  }
  GEARBOX_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path, sizeof(Header) + format.max_bytes));
  Header header = {};
  if (bytes.size() < sizeof header) return damaged;
  std::memcpy(&header, bytes.data(), sizeof header);
  bytes.erase(0, sizeof header);
  if (std::string_view(header.tag, sizeof header.tag) != format.tag ||
      header.checksum != Checksum(bytes, header.version)) {
    return damaged;
  }
  if (header.version > format.version) {
    return Unsupported(path, ": format version ", header.version, " is newer than this library's ",
                       format.version);
  }
  return StoredFile{header.version, std::move(bytes)};
}

absl::Status WriteStoredFile(const std::string& path, const StoredFormat& format,
                             std::string_view payload) {
  if (payload.size() > format.max_bytes) {
    return OverLimit(path, ": larger than the limit of ", format.max_bytes, " bytes");
  }
  GEARBOX_RETURN_IF_ERROR(MakeFolder(path.substr(0, path.rfind('/') + 1)));
  Header header = {{}, format.version, Checksum(payload, format.version)};
  std::memcpy(header.tag, format.tag, sizeof header.tag);
  const std::string_view head(reinterpret_cast<const char*>(&header), sizeof header);
  return WriteFileAtomically(path, absl::StrCat(head, payload));
}

}  // namespace gearbox
