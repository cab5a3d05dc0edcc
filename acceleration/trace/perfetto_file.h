// Writes Perfetto's own format: a protobuf `Trace`, whose packets hold track events. Packets follow
// one another with nothing around them, so a file is valid however early its process dies.

#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "base/file_handle.h"
#include "base/fork_safety.h"

namespace gearbox {

// Thread-safe. A forked child writes nothing. Each event goes on the calling thread's track.
class PerfettoFile {
 public:
  using Time = std::chrono::steady_clock::time_point;
  // Shown with an event, unless the value is empty.
  struct Argument {
    std::string_view name;
    std::string_view value;
  };
  using Arguments = std::initializer_list<Argument>;

  // Nothing is added beyond this, which is about all that a browser can load.
  static constexpr uint64_t kMaxBytes = 256 << 20;

  // `file` is empty, and errors call it `path`.
  PerfettoFile(File file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}
  ~PerfettoFile() { Flush().IgnoreError(); }

  // Readers sort by time alone, so a slice must begin strictly before those inside it.
  void AddSlice(std::string_view category, std::string_view name, Time start, Time end,
                Arguments arguments = {});
  void AddInstant(std::string_view category, std::string_view name, Arguments arguments);
  absl::Status Flush();

 private:
  void Append(const std::string& packets);
  void WriteBuffer();

  const File file_;
  const std::string path_;
  const ForkDetector fork_;
  ForkSafeMutex mutex_;  // For what follows.
  std::string buffer_;
  uint64_t written_ = 0;
  std::set<uint64_t> described_tracks_;
  absl::Status status_;
};

}  // namespace gearbox
