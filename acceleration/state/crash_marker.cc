#include "acceleration/state/crash_marker.h"

#include <algorithm>
#include <utility>

#include "base/file.h"
#include "base/status_macros.h"
#include "base/system.h"

namespace gearbox {
namespace {

// A collector may briefly hold a file that has only just been made.
constexpr std::chrono::milliseconds kLockTimeout(100);

// Set-up and the first run after it may compile programs, and have no precedent.
constexpr std::chrono::seconds kOverdueSetUp(20);
constexpr std::chrono::milliseconds kLookInterval(250);
constexpr int kLooksPerTimeout = 4;

// Process ids alone repeat, across boots and containers.
std::string UniqueName() {
  static std::atomic<unsigned> counter;
  return absl::StrCat(ProcessId(), "-", std::chrono::system_clock::now().time_since_epoch().count(),
                      "-", counter++, kMarkerSuffix);
}

}  // namespace

CrashMarker::CrashMarker(Options options) : options_(std::move(options)) { Open(); }

CrashMarker::~CrashMarker() { Close(); }

void CrashMarker::Open() {
  if (!options_.state_dir.empty()) status_ = CreateFile();
  if (!status_.ok()) Close();
  options_.notes_hangs &= site_ != nullptr && !options_.is_built_in_cpu;
  Watchdog::Duration interval = kLookInterval;
  if (options_.run_timeout.count() > 0) {
    interval = std::min(interval, Watchdog::Duration(options_.run_timeout) / kLooksPerTimeout);
  } else if (!options_.notes_hangs) {
    return;
  }
  watchdog_ = std::make_unique<Watchdog>(interval, [this](auto busy) { OnBusy(busy); });
}

absl::Status CrashMarker::CreateFile() {
  path_ = options_.state_dir + kMarkerFolder + UniqueName();
  GEARBOX_ASSIGN_OR_RETURN(lock_, FileLock::Take(path_, kLockTimeout));
  // Written before it is mapped, so that a full disk is an error here rather than a signal later.
  const std::string label = PackMarker(options_.label);
  const std::string contents = std::string(sizeof(MarkerCells), '\0') + label;
  if (!lock_->file().WriteAt(0, contents)) return FileError(path_, "write");
  GEARBOX_ASSIGN_OR_RETURN(site_, CrashSite::Open(options_.driver, path_, lock_->file(), label));
  return absl::OkStatus();
}

void CrashMarker::Close() {
  // In a forked child, the file is the parent's and the watchdog's thread does not exist.
  const bool is_inherited = fork_.HasForked();
  if (is_inherited) Abandon(watchdog_);
  watchdog_.reset();
  // A driver's thread may be crashing at this moment, while a crash reporter takes its time.
  const bool has_evidence = cells().evidence == Evidence::kCrashOnDriverThread;
  const bool is_left_over = lock_ && !is_inherited && !has_evidence && !RemoveFile(path_);
  if (site_ != nullptr) std::exchange(site_, nullptr)->Close();
  if (is_left_over) RemoveFile(path_);  // Windows may refuse while it is mapped.
  lock_.reset();
}

CrashMarker::Scope CrashMarker::Enter(Stage stage) {
  if (fork_.HasForked()) {
    Close();
    fork_ = {};
    Open();
  }
  if (cells().stage.load(std::memory_order_relaxed) != Stage::kIdle) return Scope(nullptr);
  if (stage != Stage::kRun) cells().has_run.store(0, std::memory_order_relaxed);
  cells().stage.store(stage, std::memory_order_relaxed);
  if (watchdog_ != nullptr) watchdog_->Step();
  if (site_ != nullptr) {
    site_->Enter(!options_.is_built_in_cpu || cells().has_run.load(std::memory_order_relaxed) == 0);
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return Scope(this);
}

void CrashMarker::Leave() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (site_ != nullptr) site_->Leave();
  if (watchdog_ != nullptr) watchdog_->Step();
  if (cells().stage.load(std::memory_order_relaxed) == Stage::kRun) {
    cells().has_run.store(1, std::memory_order_relaxed);
  }
  // Were this store relaxed, Arm could let it pass the step, and OnBusy() could miss both.
  if (watchdog_ != nullptr) cells().is_overdue = 0;
  cells().stage.store(Stage::kIdle, std::memory_order_release);
}

void CrashMarker::OnBusy(Watchdog::Duration busy) {
  const bool is_run = cells().stage == Stage::kRun;
  if (busy <= last_busy_) longest_ = std::max(longest_, last_busy_);
  last_busy_ = busy;
  if (is_run && options_.run_timeout.count() > 0 && busy >= options_.run_timeout &&
      options_.on_late_run) {
    std::exchange(options_.on_late_run, nullptr)();
  }
  const Watchdog::Duration least = is_run && cells().has_run != 0 ? kOverdueRun : kOverdueSetUp;
  // An app that states a deadline knows how long its runs may take.
  const Watchdog::Duration limit =
      std::max({least, kOverdueRatio * longest_, Watchdog::Duration(options_.run_timeout)});
  if (!options_.notes_hangs || busy < limit) return;
  cells().is_overdue = 1;
  if (watchdog_->HasMovedOn()) cells().is_overdue = 0;
}

}  // namespace gearbox
