#include "tools/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "base/status_macros.h"

namespace gearbox::tools {
namespace {

absl::Status SystemError(const std::string& path, absl::string_view action) {
  return Invalid(path, ": cannot ", action, ": ", std::strerror(errno));
}

}  // namespace

absl::StatusOr<std::string> ReadWholeFile(const std::string& path, uint64_t max_mebibytes) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  if (file == nullptr) return SystemError(path, "open");
  const absl::Cleanup close = [file] { std::fclose(file); };
  const uint64_t limit = max_mebibytes << 20;
  const auto too_large = [&] {
    return OverLimit(path, ": the file is over the limit of ", max_mebibytes, " MiB");
  };
  struct stat facts{};
  if (fstat(fileno(file), &facts) != 0) return SystemError(path, "read");
  if (S_ISCHR(facts.st_mode)) return Invalid(path, ": this is a device, not a file");
  if (static_cast<uint64_t>(facts.st_size) > limit) return too_large();
  std::string contents;
  contents.reserve(facts.st_size);
  std::array<char, 65536> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file)) {
    if (contents.size() + count > limit) return too_large();
    contents.append(block.data(), count);
  }
  if (std::ferror(file) != 0) return SystemError(path, "read");
  return contents;
}

absl::Status ReplaceFile(const std::string& path, absl::string_view contents) {
  const std::string draft = absl::StrCat(path, ".", getpid(), ".tmp");
  std::FILE* file = std::fopen(draft.c_str(), "wb");
  if (file == nullptr) return SystemError(path, "write");
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  if (std::fclose(file) == 0 && written && std::rename(draft.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status status = SystemError(path, "write");
  std::remove(draft.c_str());
  return status;
}

}  // namespace gearbox::tools
