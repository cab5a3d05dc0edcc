#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace gearbox::kernels {

// Options that are a FlexBuffer map, as those of most custom ops are. It remembers the first thing
// wrong, so read all values and then ask for the status. No bytes at all are an empty map.
class OptionMap {
 public:
  explicit OptionMap(absl::Span<const uint8_t> bytes);

  // A bool reads as 0 or 1.
  double Number(const char* key, double absent = 0);
  // A number from `least` to the largest int, without its fraction.
  int Count(const char* key, int least, int absent = 0);
  // Empty if absent.
  std::string Text(const char* key);

  const absl::Status& status() const { return status_; }

 private:
  std::vector<uint8_t> bytes_;  // With a zero after them. Empty unless they are a map.
  absl::Status status_;
};

}  // namespace gearbox::kernels
