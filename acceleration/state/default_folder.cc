#include "acceleration/state/default_folder.h"

#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/platform.h"

namespace gearbox {
namespace {

// Android gives each user of a device a range of this many ids.
constexpr uid_t kIdsPerUser = 100000;

absl::string_view Variable(const char* name) { return absl::NullSafeStringView(std::getenv(name)); }

// An app's process is named for its package, and a further process as "package:name". What lies in
// no_backup is never restored to another device, whose drivers would differ.
std::string AndroidFolder() {
  const std::string name = ReadFile("/proc/self/cmdline", PATH_MAX).value_or("");
  const std::string package = name.substr(0, name.find_first_of(std::string_view(":\0", 2)));
  if (!absl::StrContains(package, '.') || absl::StrContains(package, '/')) return "";
  return absl::StrCat("/data/user/", getuid() / kIdsPerUser, "/", package, "/no_backup/gearbox");
}

// As the XDG Base Directory Specification has it.
std::string LinuxFolder() {
  char path[PATH_MAX];
  const ssize_t size = readlink("/proc/self/exe", path, sizeof path);
  if (size <= 0) return "";
  const absl::string_view program = absl::StripSuffix(absl::string_view(path, size), " (deleted)");
  std::string root(Variable("XDG_STATE_HOME"));
  if (!absl::StartsWith(root, "/")) {
    if (Variable("HOME").empty()) return "";
    root = absl::StrCat(Variable("HOME"), "/.local/state");
  }
  return absl::StrCat(root, "/gearbox/", program.substr(program.rfind('/') + 1));
}

}  // namespace

std::string DefaultStateDir() {
  const absl::string_view given = Variable("GEARBOX_STATE_DIR");
  if (!given.empty()) return given == kNoStateDir ? "" : std::string(given);
  return platform::IsAndroid() ? AndroidFolder() : LinuxFolder();
}

}  // namespace gearbox
