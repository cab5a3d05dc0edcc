// Turns a picture into a model's input.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/c/views/tensor_view.h"
#include "tools/array.h"

namespace gearbox::tools {

// A pixel from 0 to 255 stands for the real value (pixel - mean) / deviation, which is quantised if
// the input is. Each list has one number, or one for each channel; an empty one means 0 or 1.
//
// When both are empty, the input's type decides: floats get 0 to 1, int8 gets -128 to 127,
// quantised int16 gets 0 to 32767, and other integers get the pixels as they are.
struct Normalization {
  bool empty() const { return mean.empty() && deviation.empty(); }
  // "mean 127.5, std 127.5".
  std::string ToString() const;

  std::vector<double> mean;
  std::vector<double> deviation;
};

// Whether a normalisation from the model's metadata makes sense for the input. Such metadata is
// often copied from the float model to one that takes plain pixels.
bool Suits(const Normalization& normalization, TensorView tensor);

// Decodes a PNG or JPEG file and stretches it to the tensor's height and width.
absl::StatusOr<Array> ImageInput(absl::string_view file, TensorView tensor,
                                 const Normalization& normalization);

}  // namespace gearbox::tools
