#include "acceleration/state/default_folder.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/os.h"
#include "base/platform.h"
#include "base/system.h"

namespace gearbox {
namespace {

// Android gives each user of a device a range of this many ids.
constexpr uint32_t kIdsPerUser = 100000;

// An app's process is named for its package, and a further process as "package:name". What lies in
// no_backup is never restored to another device, whose drivers would differ.
std::string AndroidFolder() {
  const std::string name = ReadFile("/proc/self/cmdline", 4096).value_or("");
  const std::string package = name.substr(0, name.find_first_of(std::string_view(":\0", 2)));
  if (!absl::StrContains(package, '.') || absl::StrContains(package, '/')) return "";
  return absl::StrCat("/data/user/", UserId() / kIdsPerUser, "/", package, "/no_backup/gearbox");
}

// Where a user's programs keep what belongs to this machine. Empty if it is unknown.
std::string UserFolder() {
  if constexpr (kIsWindows) return EnvironmentVariable("LOCALAPPDATA");
  // As the XDG Base Directory Specification has it.
  std::string given = kIsApple ? "" : EnvironmentVariable("XDG_STATE_HOME");
  if (absl::StartsWith(given, "/")) return given;
  // In Apple's sandbox it is the app's own container. Library/Caches is left out of backups, and so
  // never reaches another device.
  const std::string home = EnvironmentVariable("HOME");
  return home.empty() ? "" : home + (kIsApple ? "/Library/Caches" : "/.local/state");
}

}  // namespace

std::string DefaultStateDir() {
  const std::string given = EnvironmentVariable("GEARBOX_STATE_DIR");
  if (!given.empty()) return given == kNoStateDir ? "" : given;
  if (platform::IsAndroid()) return AndroidFolder();
  const std::string root = UserFolder();
  const std::string program = ProgramName();
  return root.empty() || program.empty() ? "" : absl::StrCat(root, "/gearbox/", program);
}

}  // namespace gearbox
