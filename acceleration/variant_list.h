#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/model.h"

namespace gearbox {

// What stands behind ModelVariants. It is abstract so that an app without variants links none of
// it.
class VariantList {
 public:
  struct Loaded {
    std::shared_ptr<const tflite::FlatBufferModel> model;
    bool has_own_interface = false;
  };

  virtual ~VariantList() = default;

  virtual bool Has(const std::string& name) const = 0;
  // Fails if the variant cannot be read, or cannot stand in for `opened`.
  virtual absl::StatusOr<Loaded> Load(const std::string& name,
                                      const tflite::FlatBufferModel& opened) const = 0;
};

// As Runner::Open reads it.
absl::StatusOr<std::shared_ptr<const tflite::FlatBufferModel>> LoadModel(const std::string& path);

}  // namespace gearbox
