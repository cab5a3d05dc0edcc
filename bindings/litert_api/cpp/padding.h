// LiteRT's arithmetic for windows that slide over an image, for custom pooling and convolutions.

#pragma once

#include <algorithm>

#include "runtime/c/builtin_op_data.h"

namespace tflite {
inline namespace gearbox_abi {

// The number of windows along one axis. 0 if the padding is unknown or the stride is 0.
inline int ComputeOutSize(TfLitePadding padding, int size, int window, int stride,
                          int dilation = 1) {
  if (stride == 0 || padding == kTfLitePaddingUnknown) return 0;
  const int starts = padding == kTfLitePaddingSame ? size : size - (window - 1) * dilation;
  return (starts + stride - 1) / stride;
}

inline int ComputePaddingWithOffset(int stride, int dilation, int size, int window, int windows,
                                    int* offset) {
  const int last_read = (windows - 1) * stride + (window - 1) * dilation;
  const int missing = std::max(last_read + 1 - size, 0);
  *offset = missing % 2;
  return missing / 2;
}

inline int ComputePadding(int stride, int dilation, int size, int window, int windows) {
  int offset = 0;
  return ComputePaddingWithOffset(stride, dilation, size, window, windows, &offset);
}

inline TfLitePaddingValues ComputePaddingHeightWidth(int stride_y, int stride_x, int dilation_y,
                                                     int dilation_x, int height, int width,
                                                     int window_height, int window_width,
                                                     TfLitePadding padding, int* output_height,
                                                     int* output_width) {
  *output_height = ComputeOutSize(padding, height, window_height, stride_y, dilation_y);
  *output_width = ComputeOutSize(padding, width, window_width, stride_x, dilation_x);
  TfLitePaddingValues values = {};
  values.height = ComputePaddingWithOffset(stride_y, dilation_y, height, window_height,
                                           *output_height, &values.height_offset);
  values.width = ComputePaddingWithOffset(stride_x, dilation_x, width, window_width, *output_width,
                                          &values.width_offset);
  return values;
}

}  // namespace gearbox_abi
}  // namespace tflite
