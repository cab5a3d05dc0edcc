// Tells a later process that a delegate crashed or hung this one. A marker is a small file that its
// owner keeps locked and mapped. The lock says that the owner lives, and stores to memory say where
// it is and what went wrong. A process that is merely killed leaves no evidence in it.

#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "acceleration/state/crash_site.h"
#include "acceleration/state/marker_file.h"
#include "acceleration/state/watchdog.h"
#include "base/file_lock.h"
#include "base/fork_safety.h"

namespace gearbox {

// Use it from one thread at a time. In a forked child it makes a file of its own.
class CrashMarker {
 public:
  // A call is overdue after the longer of a least time and a multiple of the longest call so far.
  static constexpr std::chrono::seconds kOverdueRun{5};
  static constexpr int kOverdueRatio = 10;

  struct Options {
    std::string state_dir;  // If empty, nothing is recorded.
    MarkerLabel label;
    std::string driver;  // As in CrashSite.
    // Built-in CPU code starts no threads in later runs, and only loops as long as its model does.
    bool is_built_in_cpu = false;
    bool notes_hangs = true;
    // If positive, `on_late_run` is called once, on another thread, within 1.25 times this time of
    // the start of a run that outlasts it.
    std::chrono::milliseconds run_timeout{};
    std::function<void()> on_late_run;
  };

  // Covers calls into a delegate for as long as it lives. Scopes may nest, and the outermost
  // counts.
  class [[nodiscard]] Scope {
   public:
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (marker_ != nullptr) marker_->Leave();
    }

   private:
    friend class CrashMarker;
    explicit Scope(CrashMarker* marker) : marker_(marker) {}

    CrashMarker* marker_;
  };

  explicit CrashMarker(Options options);
  CrashMarker(const CrashMarker&) = delete;
  CrashMarker& operator=(const CrashMarker&) = delete;
  ~CrashMarker();

  // Why nothing is recorded although there is a state folder.
  const absl::Status& status() const { return status_; }

  Scope Enter(Stage stage);

 private:
  void Open();
  absl::Status CreateFile();
  void Close();
  void Leave();
  void OnBusy(Watchdog::Duration busy);
  MarkerCells& cells() { return site_ == nullptr ? unmapped_ : site_->cells(); }

  Options options_;
  absl::Status status_;
  ForkDetector fork_;
  std::string path_;
  std::optional<FileLock> lock_;
  CrashSite* site_ = nullptr;  // Null if there is no file.
  MarkerCells unmapped_;

  // The watchdog's own.
  Watchdog::Duration longest_{};  // Of the calls that have ended.
  Watchdog::Duration last_busy_{};
  std::unique_ptr<Watchdog> watchdog_;
};

}  // namespace gearbox
