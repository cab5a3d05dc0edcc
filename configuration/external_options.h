// The options of an external delegate, written as in "key1:value1;key2:value2".

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace gearbox {

inline constexpr size_t kMaxExternalOptions = 256;

struct ExternalOption {
  std::string key;
  std::string value;
};

// In the order written, a repeated key included. A key ends at the first colon, so a value may hold
// colons or be empty. Nothing is trimmed. A piece between semicolons that is blank is no option;
// any other without a key and a colon is an error.
absl::StatusOr<std::vector<ExternalOption>> ParseExternalOptions(absl::string_view text);

}  // namespace gearbox
