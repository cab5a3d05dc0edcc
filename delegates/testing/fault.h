#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace gearbox::faults {

enum class Kind : uint8_t { kNone, kFail, kCrash, kHang, kDawdle, kLie, kNan, kIdle };
enum class Stage : uint8_t { kCreate, kApply, kAllocate, kResize, kRun, kTeardown, kThread };

// What goes wrong, and when.
struct Fault {
  static absl::StatusOr<Fault> Parse(const std::map<std::string, std::string>& options);

  // Crashes, hangs or dawdles if this is the stage for it. False if the stage must fail.
  bool Pass(Stage reached) const;

  Kind kind = Kind::kNone;
  Stage stage = Stage::kRun;
  // The first run that is affected, counting from 1.
  int from_run = 1;
  // If set, only runs with a float32 input value above this are affected.
  std::optional<float> input_above;
  // Only runs with an input of more elements than this are affected.
  int size_above = -1;
  // If not empty, only results of this op are false.
  std::string op;
  std::chrono::milliseconds delay{100};
};

}  // namespace gearbox::faults
