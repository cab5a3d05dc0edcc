// Matches the --input arguments to a model's inputs.

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/bundle/bundle.h"
#include "tools/model_outline.h"

namespace gearbox::tools {

// A file, or an array in an .npz file.
struct InputSource {
  absl::StatusOr<std::string> Read() const;
  std::string place() const { return archive ? path + ": " + entry : path; }

  std::string path;
  std::optional<Bundle> archive;
  std::string entry;
};

// One for each input. Each argument is NAME=FILE, an .npz file for the inputs that it names, or a
// FILE for the next input that is left.
absl::StatusOr<std::vector<InputSource>> AssignInputSources(
    const ModelOutline& model, const std::vector<std::string>& arguments);

// The arguments of each sample, for a command that takes several. A folder stands for the arrays
// and pictures in it. Each .npz file that has every input is a sample; other files make up samples
// in their order, as many at a time as the model has inputs.
absl::StatusOr<std::vector<std::vector<std::string>>> SplitIntoSamples(
    const ModelOutline& model, const std::vector<std::string>& arguments);

// For messages: "input 0 'x'", and "the model has 2 inputs: ...".
std::string InputLabel(const ModelOutline& model, size_t position);
std::string ListInputs(const ModelOutline& model);

}  // namespace gearbox::tools
