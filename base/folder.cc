#include "base/folder.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"

namespace gearbox {
namespace {

// No live writer takes this long between making its temporary file and renaming it.
constexpr time_t kAbandonedAfterSeconds = 600;

int64_t ChangedAt(const struct stat& facts) {
  return int64_t{facts.st_mtim.tv_sec} * 1'000'000'000 + facts.st_mtim.tv_nsec;
}

}  // namespace

absl::Status MakeFolder(const std::string& path) {
  if (path.empty() || mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return absl::OkStatus();
  const size_t slash = path.rfind('/', path.find_last_not_of('/'));
  if (errno == ENOENT && slash != std::string::npos) {
    if (absl::Status parent = MakeFolder(path.substr(0, slash)); !parent.ok()) return parent;
    if (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return absl::OkStatus();
  }
  return FileError(path, "make the folder");
}

std::vector<std::string> ListFolder(const std::string& path) {
  std::vector<std::string> names;
  DIR* folder = opendir(path.c_str());
  if (folder == nullptr) return names;
  while (const dirent* entry = readdir(folder)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(folder);
  std::sort(names.begin(), names.end());
  return names;
}

void TrimFolder(const std::string& path, std::string_view suffix, size_t max_files,
                uint64_t max_bytes, const std::function<bool(std::string_view)>& is_precious) {
  std::vector<std::tuple<int64_t, uint64_t, std::string>> files;
  for (const std::string& name : ListFolder(path)) {
    const bool temporary = absl::StartsWith(name, ".gearbox-") && absl::EndsWith(name, ".tmp");
    if (!temporary && !absl::EndsWith(name, suffix)) continue;
    std::string file = absl::StrCat(path, "/", name);
    struct stat facts = {};
    if (lstat(file.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) continue;
    if (!temporary) {
      files.emplace_back(ChangedAt(facts), facts.st_size, std::move(file));
    } else if (std::time(nullptr) - facts.st_mtime > kAbandonedAfterSeconds) {
      unlink(file.c_str());
    }
  }
  std::sort(files.rbegin(), files.rend());
  uint64_t total = 0;
  size_t count = 0;
  size_t spared = 0;
  for (const auto& [changed_at, size, file] : files) {
    total += size;
    if (++count <= max_files && total <= max_bytes) continue;
    if (is_precious && spared < max_files && is_precious(file.substr(path.size() + 1))) {
      ++spared;
    } else {
      unlink(file.c_str());
    }
  }
}

std::string FileStamp(const std::string& path) {
  struct stat facts = {};
  if (stat(path.c_str(), &facts) != 0) return absl::StrCat(path, " missing");
  return absl::StrCat(path, " ", facts.st_size, " ", ChangedAt(facts));
}

}  // namespace gearbox
