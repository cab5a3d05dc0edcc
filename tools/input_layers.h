// benchmark_model's --input_layer, and the three flags that go with it.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/inputs.h"

namespace gearbox::tools {

struct InputLayerFlags {
  // Every fault is a usage error.
  absl::StatusOr<std::vector<InputLayer>> Parse() const;

  std::optional<std::string> names;   // a,b
  std::optional<std::string> shapes;  // 1,8:1,4
  std::optional<std::string> ranges;  // a,0,9:b,1,2
  std::optional<std::string> files;   // a:a.bin,b:b.bin, where "::" is a colon in a name
};

}  // namespace gearbox::tools
