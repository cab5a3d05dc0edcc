// The flags that the linked back ends bring with them.

#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "configuration/settings.h"
#include "tools/command.h"

namespace gearbox::tools {

class ProviderFlags {
 public:
  void AddTo(Command& command);

  // The name of one that is given, with its dashes, or "".
  std::string AnyGiven() const;

  // What they ask for. Prints the effective flags of each provider that was given any.
  absl::StatusOr<Settings> ToSettings() const;

 private:
  // At most one of the three is set.
  struct Flag {
    std::string name;
    std::optional<bool> truth;
    std::optional<int> number;
    std::optional<std::string> text;
  };

  std::list<Flag> flags_;
};

// "cpu", and the back ends that need no flag.
std::vector<std::string> BackEndNames();

}  // namespace gearbox::tools
