#include "acceleration/state/crash_marker.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <utility>

#include "absl/strings/match.h"
#include "acceleration/state/payload.h"
#include "base/folder.h"
#include "base/status_macros.h"
#include "base/stored_file.h"
#include "schema/state_generated.h"

namespace gearbox {
namespace {

constexpr StoredFormat kFormat = {"GBCM", 1, 4000};
constexpr char kSuffix[] = ".marker";
// The cells change, so they come before the envelope.
constexpr size_t kCellBytes = 8;
constexpr size_t kMaxFileBytes = 4096;
constexpr size_t kMaxNameBytes = 200;
// A collector may briefly hold a file that has only just been made.
constexpr std::chrono::milliseconds kLockPatience(100);

std::string FolderIn(const std::string& state_dir) { return state_dir + "/markers/"; }

// Process ids alone repeat, across boots and containers.
std::string UniqueName() {
  static std::atomic<unsigned> counter;
  return absl::StrCat(getpid(), "-", std::chrono::system_clock::now().time_since_epoch().count(),
                      "-", counter++, kSuffix);
}

std::string Contents(const MarkerLabel& label) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(stored::CreateMarkerDirect(builder, label.key.c_str(),
                                            label.candidate.substr(0, kMaxNameBytes).c_str(),
                                            label.deaths_before, label.process));
  return std::string(kCellBytes, '\0') + Seal(kFormat, BytesOf(builder));
}

bool IsFingerprint(const std::string& text) {
  return !text.empty() && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::optional<CrashMarker::Remains> ReadRemains(int descriptor) {
  char bytes[kMaxFileBytes];
  const ssize_t size = pread(descriptor, bytes, sizeof bytes, 0);
  if (size < static_cast<ssize_t>(kCellBytes)) return std::nullopt;
  const absl::StatusOr<StoredFile> file = Unseal(kFormat, {bytes + kCellBytes, bytes + size});
  const auto* marker = file.ok() ? VerifiedRoot<stored::Marker>(file->payload) : nullptr;
  const auto stage = static_cast<Stage>(bytes[0]);
  if (marker == nullptr || stage > Stage::kTeardown) return std::nullopt;
  MarkerLabel label = {flatbuffers::GetString(marker->key()),
                       flatbuffers::GetString(marker->candidate()), marker->deaths_before(),
                       marker->process()};
  if (!IsFingerprint(label.key)) return std::nullopt;
  return CrashMarker::Remains{std::move(label), stage, bytes[1] != 0};
}

}  // namespace

const char* StageName(Stage stage) {
  constexpr const char* kNames[] = {"idleness", "set-up", "a run", "teardown"};
  return kNames[static_cast<int>(stage)];
}

absl::StatusOr<std::unique_ptr<CrashMarker>> CrashMarker::Create(const std::string& state_dir,
                                                                 MarkerLabel label) {
  auto marker = std::make_unique<CrashMarker>();
  const std::string contents = Contents(label);
  marker->label_ = std::move(label);
  marker->path_ = FolderIn(state_dir) + UniqueName();
  GEARBOX_ASSIGN_OR_RETURN(marker->lock_, FileLock::Take(marker->path_, kLockPatience));
  // Written before it is mapped, so that a full disk is an error here rather than a signal later.
  const int descriptor = marker->lock_->descriptor();
  errno = ENOSPC;
  void* memory = MAP_FAILED;
  if (write(descriptor, contents.data(), contents.size()) ==
      static_cast<ssize_t>(contents.size())) {
    memory = mmap(nullptr, kCellBytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  }
  if (memory == MAP_FAILED) {
    const int error = errno;
    return absl::ErrnoToStatus(error, absl::StrCat(marker->path_, ": cannot write"));
  }
  marker->cells_ = new (memory) Cells;
  return marker;
}

CrashMarker::~CrashMarker() {
  if (lock_) unlink(path_.c_str());
  if (cells_ != &unmapped_) munmap(cells_, kCellBytes);
}

void CrashMarker::Collect(const std::string& state_dir,
                          absl::FunctionRef<void(const Remains&)> found) {
  const std::string folder = FolderIn(state_dir);
  for (const std::string& name : ListFolder(folder)) {
    if (!absl::EndsWith(name, kSuffix)) continue;
    const std::string path = folder + name;
    const absl::StatusOr<FileLock> lock = FileLock::Take(path, std::chrono::milliseconds(0));
    if (!lock.ok()) continue;
    if (const std::optional<Remains> remains = ReadRemains(lock->descriptor())) found(*remains);
    unlink(path.c_str());
  }
}

}  // namespace gearbox
