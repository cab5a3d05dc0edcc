// Results as LiteRT's BenchmarkEvents, in the file format that its mini-benchmark keeps them in.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/policy/candidate.h"
#include "acceleration/validation/timing.h"

namespace tflite {
inline namespace gearbox_abi {
struct BenchmarkEventT;
}  // namespace gearbox_abi
}  // namespace tflite

namespace gearbox {

// An END, or an ERROR. Wrong results make an END that is not ok.
tflite::BenchmarkEventT EventFor(const Candidate& candidate, const TimingResult& result);

// Appends a START and then that event.
absl::Status LogTrial(const std::string& path, const Candidate& candidate,
                      const TimingResult& result);

// The ENDs and ERRORs since the last LOGGED, after which it appends one.
absl::StatusOr<std::vector<tflite::BenchmarkEventT>> TakeUnloggedEvents(const std::string& path);

}  // namespace gearbox
