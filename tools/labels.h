// Names for a classifier's outputs.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox::tools {

using Labels = std::map<int64_t, std::string>;

// One name a line, in the order of the classes; or "index name" on every line that is not blank.
absl::StatusOr<Labels> LoadLabels(const std::string& path);

struct RankedClass {
  int64_t index;
  std::string label;  // Empty if the labels have none for it.
  double score;       // Dequantised.
};

// The best classes in the first row of the output that has as many classes as there are labels. If
// none has, warns and uses the first output that holds numbers.
absl::StatusOr<std::vector<RankedClass>> TopClasses(const std::vector<TensorView>& outputs,
                                                    const Labels& labels, int count);

}  // namespace gearbox::tools
