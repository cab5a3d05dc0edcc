// Streams logs into a fleet, as they come from real pipelines: joined, repeated, cut short, with
// any line ending, and in UTF-8 or UTF-16.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tools/report/fleet.h"

namespace gearbox::report {

struct BadLine {
  std::string file;
  int64_t line;
  std::string reason;
};

struct InputSummary {
  static constexpr size_t kMaxNamed = 100;

  int64_t records = 0;         // Without the duplicates.
  int64_t outside_period = 0;  // Of those.
  int64_t duplicates = 0;
  int64_t skipped = 0;
  std::vector<BadLine> bad_lines;  // The first of the skipped.
};

// "-" is standard input. Fails only if the file cannot be read; bad lines go into `summary`.
// `on_progress` is given the size of each block that is read.
absl::Status ReadLog(const std::string& path, Fleet& fleet, InputSummary& summary,
                     const std::function<void(size_t)>& on_progress);

}  // namespace gearbox::report
