// Gives each input of a model its values, from --input flags or at random.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/array.h"
#include "tools/image_input.h"
#include "tools/metadata.h"
#include "tools/model_outline.h"
#include "tools/random_input.h"

namespace gearbox::tools {

// One array for each input, of the right type but perhaps of another shape, from the --input
// `arguments`. Unless a `normalization` is given, pictures get the one in the `metadata`.
absl::StatusOr<std::vector<Array>> LoadInputs(const ModelOutline& model,
                                              const std::vector<std::string>& arguments,
                                              const Normalization& normalization,
                                              const Metadata& metadata);

// An input as benchmark_model's flags describe it.
struct InputLayer {
  std::string name;
  Shape shape;
  std::optional<ValueRange> range;
  std::string file;  // Raw bytes in place of random values. A NUL ends each string.
};

// Seeded random arrays of the model's shapes, unless `layers` say otherwise. As in benchmark_model,
// layers for all inputs go by position if the model does not know their names.
absl::StatusOr<std::vector<Array>> MakeInputs(const ModelOutline& model,
                                              const std::vector<InputLayer>& layers);

}  // namespace gearbox::tools
