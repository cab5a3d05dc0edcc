#include "base/folder.h"

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <set>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/path.h"

namespace gearbox {
namespace {

// No live writer takes this long between making its temporary file and renaming it.
constexpr time_t kAbandonedAfterSeconds = 600;

}  // namespace

absl::Status MakeFolder(const std::string& path) {
  if (path.empty() || MakeOneFolder(path) || errno == EEXIST) return absl::OkStatus();
  const size_t slash = path.find_last_of(kFolderEnds, path.find_last_not_of(kFolderEnds));
  if (errno == ENOENT && slash != std::string::npos) {
    if (absl::Status parent = MakeFolder(path.substr(0, slash)); !parent.ok()) return parent;
    if (MakeOneFolder(path) || errno == EEXIST) return absl::OkStatus();
  }
  return FileError(path, "make the folder");
}

std::vector<std::string> ListFolder(const std::string& path) {
  std::vector<std::string> names = FolderEntries(path);
  for (const char* dots : {".", ".."}) {
    names.erase(std::remove(names.begin(), names.end(), dots), names.end());
  }
  std::sort(names.begin(), names.end());
  return names;
}

void TrimFolder(const std::string& path, std::string_view suffix, size_t max_files,
                uint64_t max_bytes, const std::function<bool(std::string_view)>& is_precious) {
  std::set<std::tuple<int64_t, uint64_t, std::string>, std::greater<>> files;  // Newest first.
  for (const std::string& name : ListFolder(path)) {
    const bool temporary = absl::StartsWith(name, ".gearbox-") && absl::EndsWith(name, ".tmp");
    if (!temporary && !absl::EndsWith(name, suffix)) continue;
    std::string file = absl::StrCat(path, "/", name);
    const std::optional<FileFacts> facts = FactsOf(file, Links::kDoNotFollow);
    if (!facts || !facts->is_regular) continue;
    if (!temporary) {
      files.emplace(facts->written_at, facts->size, std::move(file));
    } else if (std::time(nullptr) - facts->written_at / 1'000'000'000 > kAbandonedAfterSeconds) {
      RemoveFile(file);
    }
  }
  uint64_t total = 0;
  size_t count = 0;
  size_t spared = 0;
  for (const auto& [changed_at, size, file] : files) {
    total += size;
    if (++count <= max_files && total <= max_bytes) continue;
    if (is_precious && spared < max_files && is_precious(file.substr(path.size() + 1))) {
      ++spared;
    } else {
      RemoveFile(file);
    }
  }
}

std::string FileStamp(const std::string& path) {
  const std::optional<FileFacts> facts = FactsOf(path);
  if (!facts) return absl::StrCat(path, " missing");
  return absl::StrCat(path, " ", facts->size, " ", facts->written_at);
}

}  // namespace gearbox
