// The flags of benchmark_model that Gearbox has no use for. Scripts pass them, often with their
// default values, so they are accepted unless they ask for something that would not happen.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tools/command.h"

namespace gearbox::tools {

class UnusedFlags {
 public:
  // They are left out of the help.
  void AddTo(Command& command);

  absl::Status Check() const;

 private:
  struct Value {
    std::optional<bool> truth;
    std::optional<std::string> text;
  };

  std::vector<Value> values_;  // One for each row of the table.
};

}  // namespace gearbox::tools
