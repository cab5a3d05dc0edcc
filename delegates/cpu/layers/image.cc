#include "delegates/cpu/layers/image.h"

#include <algorithm>
#include <cmath>

namespace gearbox::cpu {

bool IsFloatsOrBytes(TensorView tensor) {
  const bool is_bytes = (tensor.type() == kTfLiteInt8 || tensor.type() == kTfLiteUInt8) &&
                        !tensor.is_per_channel() && std::isnormal(tensor.scale()) &&
                        tensor.scale() > 0;
  return (is_bytes || tensor.type() == kTfLiteFloat32) && tensor.elements() > 0;
}

compute::Format FormatOf(TensorView tensor) {
  if (tensor.type() == kTfLiteFloat32) return {};
  if (tensor.type() == kTfLiteFloat16) return {compute::Encoding::kFloat16};
  if (tensor.type() == kTfLiteBFloat16) return {compute::Encoding::kBFloat16};
  if (tensor.type() == kTfLiteInt16) return {compute::Encoding::kInt16};
  const uint8_t flip = tensor.type() == kTfLiteInt8 ? 0x80 : 0;
  return {compute::Encoding::kInt8, flip, tensor.zero_point() + flip};
}

Image ImageOf(TensorView tensor) {
  if (tensor.rank() == 4) {
    return {tensor.dim(0), tensor.dim(1), tensor.dim(2), tensor.dim(3), FormatOf(tensor)};
  }
  const auto channels = static_cast<int>(tensor.shape().last());
  return {1, static_cast<int>(tensor.elements() / channels), 1, channels, FormatOf(tensor)};
}

Image PixelsOf(TensorView tensor) {
  const Image image = ImageOf(tensor);
  return image.height == 1 ? image.Transposed() : image;
}

Image ElementwiseImage(TensorView tensor) {
  Image image = PixelsOf(tensor);
  for (int axis = tensor.rank() - 2; axis >= 0 && image.channels == 1; --axis) {
    image = {1, static_cast<int>(tensor.elements() / tensor.dim(axis)), 1, tensor.dim(axis),
             image.format};
  }
  return image;
}

Range RowsUnder(const WindowAxis& window, Range output_rows) {
  const auto edge = [&window](int row, int tap, int past) {
    const int64_t within = window.InputAt(row % window.output, tap) + past;
    return row / window.output * window.input +
           static_cast<int>(std::clamp<int64_t>(within, 0, window.input));
  };
  return {edge(output_rows.begin, 0, 0), edge(output_rows.end - 1, window.filter - 1, 1)};
}

}  // namespace gearbox::cpu
