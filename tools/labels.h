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

inline constexpr size_t kMaxLabelsBytes = 16 << 20;

// One name a line, in the order of the classes; or "index name" on every line that is not blank.
// Errors begin with `path`.
absl::StatusOr<Labels> ParseLabels(const std::string& bytes, const std::string& path);
absl::StatusOr<Labels> LoadLabels(const std::string& path);

// How many classes they cover. They must not be empty.
inline int64_t LabelCount(const Labels& labels) { return labels.rbegin()->first + 1; }

bool HoldsNumbers(TensorView tensor);
// The innermost dimension above 1, so that [1, 10, 1, 1] has 10 classes too.
int64_t ClassCount(TensorView tensor);

// The labels of the first values of a tensor of class numbers. One that has none stays a number.
std::vector<std::string> NameValues(TensorView tensor, const Labels& labels, int count);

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
