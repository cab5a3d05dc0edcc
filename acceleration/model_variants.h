// Other files that a policy may run in place of the model that an app opens:
//
//   options.model_variants.Add("int8", "classifier_int8.tflite");
//
// A policy knows them only by these names, so it can never make an app read a file of its choice.

#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "runtime/model.h"

namespace gearbox {

class VariantList;

class ModelVariants {
 public:
  // How a variant's inputs and outputs relate to those of the model that the app opens.
  enum class Interface : uint8_t {
    // They have the same order, names, types, shapes and quantisation, or the variant is not used.
    kSame,
    // The app looks at the runner's tensors, or at record().model_variant, and adapts. The options'
    // input shapes and validation samples do not apply to the variant.
    kOwn,
  };

  // The file is read only if a policy chooses it. A later variant replaces one of the same name.
  void Add(std::string name, std::string path, Interface tensors = Interface::kSame);
  void Add(std::string name, std::shared_ptr<const tflite::FlatBufferModel> model,
           Interface tensors = Interface::kSame);

 private:
  friend class RunnerCore;

  std::shared_ptr<const VariantList> list_;
};

}  // namespace gearbox
