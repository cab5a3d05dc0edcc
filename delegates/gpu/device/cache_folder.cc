#include "delegates/gpu/device/cache_folder.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/folder.h"
#include "base/stored_file.h"

namespace gearbox::gpu {
namespace {

constexpr size_t kMegabyte = 1 << 20;
constexpr size_t kMaxFiles = 2048;

// By CacheFolder::Kind.
constexpr struct {
  StoredFormat format;
  const char* suffix;
  size_t max_total_bytes;
} kKinds[] = {{{"GCLP", 1, 16 * kMegabyte}, ".gearbox-program", 128 * kMegabyte},
              {{"GCLT", 1, kMegabyte}, ".gearbox-tuning", 8 * kMegabyte}};

}  // namespace

std::string CacheFolder::PathOf(Kind kind, const std::string& key) const {
  return absl::StrCat(path_, "/", key, kKinds[kind].suffix);
}

std::optional<std::string> CacheFolder::Read(Kind kind, const std::string& key) const {
  if (path_.empty()) return std::nullopt;
  const absl::StatusOr<StoredFile> file = ReadStoredFile(PathOf(kind, key), kKinds[kind].format);
  if (!file.ok() || !absl::StartsWith(file->payload, key)) return std::nullopt;
  return file->payload.substr(key.size());
}

void CacheFolder::Write(Kind kind, const std::string& key, std::string_view contents) const {
  if (path_.empty()) return;
  WriteStoredFile(PathOf(kind, key), kKinds[kind].format, std::string(key).append(contents))
      .IgnoreError();
}

void CacheFolder::Trim() const {
  if (path_.empty()) return;
  for (const auto& kind : kKinds) TrimFolder(path_, kind.suffix, kMaxFiles, kind.max_total_bytes);
}

}  // namespace gearbox::gpu
