// The way from bytes to a FlatBufferModel, for the library that finds models inside bundles.

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/held_bytes.h"
#include "runtime/model.h"

namespace gearbox {

struct ModelSource {
  // Verifies the model. Errors begin with `name`, and do not go to `reporter`.
  absl::StatusOr<std::unique_ptr<tflite::FlatBufferModel>> Build(
      tflite::ErrorReporter* reporter) &&;

  HeldBytes file;
  std::string name;
  bool is_path = false;  // `name` is where the file is, so weights may lie beside it.
  // For a model in a bundle, which has its weights too.
  std::function<absl::StatusOr<HeldBytes>(const char* group)> bundled_weights;
};

// It is a library of its own, so that an app whose models are single files does not carry the
// formats of bundles, zlib and the search for weights.
struct BundleReader {
  // Gives the only model of a bundle, and anything else back as it is.
  absl::StatusOr<ModelSource> (*only_model_of)(ModelSource source);
  absl::Status (*append_external_weights)(ModelSource& source);
};
// `reader` is borrowed for ever.
void SetBundleReader(const BundleReader& reader);

}  // namespace gearbox
