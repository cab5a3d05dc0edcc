// Gives each input of a model its values, from --input flags or at random.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/array.h"
#include "tools/image_input.h"
#include "tools/model_outline.h"

namespace gearbox::tools {

// One array for each input, of the right type but perhaps of another shape. Each argument is
// NAME=FILE, or a FILE for the next input that no argument names. With none, all are random.
absl::StatusOr<std::vector<Array>> LoadInputs(const ModelOutline& model,
                                              const std::vector<std::string>& arguments,
                                              const Normalization& normalization);

struct NamedShape {
  std::string name;
  Shape shape;
};

// Seeded random arrays, of the model's shapes unless `shapes` has another. As in benchmark_model,
// shapes for all inputs go by position if the model does not know their names.
absl::StatusOr<std::vector<Array>> RandomInputs(const ModelOutline& model,
                                                const std::vector<NamedShape>& shapes);

}  // namespace gearbox::tools
