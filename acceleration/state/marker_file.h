// The file behind a crash marker. docs/stored-formats.md has the layout.

#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "base/file_handle.h"

namespace gearbox {

// Which kind of call into a delegate is in progress. Stored by number.
enum class Stage : uint8_t { kIdle, kSetUp, kRun, kTeardown };

// What is known of how the process ended. Stored by number.
enum class Evidence : uint8_t {
  kNone,
  kCrashInCall,
  kCrashOnDriverThread,
  kReportedHang,
  kOtherCause,  // It ended for a reason that is known, and is not this delegate.
};

// The start of the file. The owner, its signal handler and its watchdog change these in place.
struct MarkerCells {
  std::atomic<Stage> stage{};
  std::atomic<uint8_t> has_run{};
  std::atomic<Evidence> evidence{};
  std::atomic<Stage> stage_of_signal{};
  std::atomic<uint8_t> signal{};
  std::atomic<uint8_t> is_overdue{};  // The call in progress has lasted far too long.
  std::atomic<uint8_t> is_on_main_thread{};
  uint8_t unused = 0;
};
static_assert(sizeof(MarkerCells) == 8);

// schema/state.fbs explains the fields.
struct MarkerLabel {
  std::string key;
  std::string candidate;
  std::string model;
  std::chrono::milliseconds lifetime{};
  uint32_t launch = 0;
  // PackMarker takes the next three from the present process.
  uint64_t process = 0;
  int process_id = 0;
  std::string version;
  uint64_t update = 0;
};

// Tells this process from all others. Process ids alone repeat, across boots and containers.
uint64_t ThisProcess();

inline constexpr char kMarkerFolder[] = "/markers/";
inline constexpr char kMarkerSuffix[] = ".marker";
inline constexpr size_t kMaxMarkerBytes = 1024;

// What follows the cells.
std::string PackMarker(const MarkerLabel& label);

// What a process left behind.
struct DeadMarker {
  // Null if the file is damaged.
  static std::optional<DeadMarker> Read(FileRef marker_file);

  // Whether the delegate ended the process or hung it.
  bool is_crash() const {
    return is_overdue || (evidence != Evidence::kNone && evidence != Evidence::kOtherCause);
  }
  bool is_hang() const {
    return evidence == Evidence::kReportedHang || (is_overdue && signal == 0);
  }
  // Such as "died inside its delegate, in a run". Only for a crash.
  std::string Describe() const;

  MarkerLabel label;
  Stage stage;  // At the signal, or else at the end.
  Evidence evidence;
  int signal;
  bool is_overdue;
  bool is_on_main_thread;
};

}  // namespace gearbox
