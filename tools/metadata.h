// What a model's TFLite metadata says of it: a description, how to normalise its inputs, and the
// labels of its outputs.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/model.h"
#include "tools/image_input.h"
#include "tools/labels.h"

namespace gearbox::tools {

struct TensorMetadata {
  std::string name;
  std::string description;
  Normalization normalization;
  // The first labels file, which is the one in the default language.
  std::string labels_file;
  bool labels_name_values = false;  // As for a detector's classes. Otherwise they name positions.
};

struct Metadata {
  // Null for a tensor that the metadata does not describe.
  const TensorMetadata* Of(int subgraph, int tensor_index) const;

  std::string name;
  std::string description;
  std::string version;
  std::string author;
  std::string license;
  std::map<std::pair<int, int>, TensorMetadata> tensors;  // By subgraph and index.
};

// Empty if the model has none.
absl::StatusOr<std::optional<Metadata>> ReadMetadata(const tflite::FlatBufferModel& model);

// The same, with a warning on standard error in place of an error.
std::optional<Metadata> ReadMetadataOrWarn(const tflite::FlatBufferModel& model);

// From the files that are zipped onto the model.
absl::StatusOr<Labels> EmbeddedLabels(const tflite::FlatBufferModel& model,
                                      const std::string& file_name);

}  // namespace gearbox::tools
