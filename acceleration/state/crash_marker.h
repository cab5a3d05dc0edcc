// Tells a later process that this one died inside a delegate. A marker is a small file that its
// owner keeps locked and mapped: the lock says that the owner lives, and a store to memory says
// where it is, so a run costs no system call.

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/file_lock.h"

namespace gearbox {

// Stored by number.
enum class Stage : uint8_t { kIdle, kSetUp, kRun, kTeardown };

// "set-up", "a run" or "teardown".
const char* StageName(Stage stage);

struct MarkerLabel {
  std::string key;  // In the history.
  std::string candidate;
  uint32_t deaths_before = 0;  // Standing::deaths when the marker was made.
  uint64_t process = 0;
};

// Use it from one thread at a time.
class CrashMarker {
 public:
  // Hears of each scope, even in a marker that records nothing.
  class Watcher {
   public:
    virtual ~Watcher() = default;
    virtual void Enter(Stage stage) = 0;
    virtual void Leave(Stage stage) = 0;
  };

  // Covers calls into a delegate for as long as it lives. Scopes may nest.
  class [[nodiscard]] Scope {
   public:
    Scope(CrashMarker& marker, Stage stage)
        : stage_(marker.cells_->stage),
          outer_(stage_.load(std::memory_order_relaxed)),
          own_(stage),
          watcher_(marker.watcher_) {
      if (watcher_ != nullptr) watcher_->Enter(stage);
      stage_.store(stage, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      stage_.store(outer_, std::memory_order_release);
      if (watcher_ != nullptr) watcher_->Leave(own_);
    }

   private:
    std::atomic<Stage>& stage_;
    Stage outer_;
    Stage own_;
    Watcher* watcher_;
  };

  // One that records nothing.
  CrashMarker() = default;
  static absl::StatusOr<std::unique_ptr<CrashMarker>> Create(const std::string& state_dir,
                                                             MarkerLabel label);
  CrashMarker(const CrashMarker&) = delete;
  CrashMarker& operator=(const CrashMarker&) = delete;
  ~CrashMarker();

  // `watcher` must outlive the marker.
  void Watch(Watcher& watcher) { watcher_ = &watcher; }
  Scope Enter(Stage stage) { return {*this, stage}; }
  // The delegate has finished a run, which counts in its favour if the process later ends well.
  void NoteRun() { cells_->has_run.store(1, std::memory_order_relaxed); }
  bool has_run() const { return cells_->has_run.load(std::memory_order_relaxed) != 0; }
  const MarkerLabel& label() const { return label_; }

  // What a dead process left.
  struct Remains {
    MarkerLabel label;
    Stage stage;
    bool has_run;
  };
  // Shows `found` each marker whose owner is dead, and then deletes it. Each is shown to one
  // process at a time.
  static void Collect(const std::string& state_dir, absl::FunctionRef<void(const Remains&)> found);

 private:
  // The start of the file.
  struct Cells {
    std::atomic<Stage> stage{Stage::kIdle};
    std::atomic<uint8_t> has_run{0};
  };

  MarkerLabel label_;
  std::string path_;
  std::optional<FileLock> lock_;
  Cells unmapped_;
  Cells* cells_ = &unmapped_;
  Watcher* watcher_ = nullptr;
};

}  // namespace gearbox
