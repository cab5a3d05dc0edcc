// The geometry of the windows that convolutions and pooling slide over their input.

#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox {

// A window's course along one axis. The defaults describe an axis that is not there.
struct WindowAxis {
  // The half-open range of a window's taps that fall on the input rather than on padding.
  struct Taps {
    int count() const { return end - begin; }

    int begin;
    int end;
  };

  // The input position under `tap` of the window for output `position`; it may lie in the padding.
  int64_t InputAt(int position, int tap = 0) const {
    return int64_t{position} * stride - pad_before + int64_t{tap} * dilation;
  }

  Taps TapsAt(int position) const {
    const int64_t start = InputAt(position);
    if (start >= 0 && InputAt(position, filter - 1) < input) return {0, filter};
    const int64_t begin = start < 0 ? StepsToCover(-start) : 0;
    const int64_t end = std::min<int64_t>(filter, StepsToCover(input - start));
    return {static_cast<int>(begin), static_cast<int>(std::max(begin, end))};
  }

  int64_t StepsToCover(int64_t distance) const { return (distance + dilation - 1) / dilation; }

  int input = 1;
  int filter = 1;
  int stride = 1;
  int dilation = 1;
  int output = 1;
  int pad_before = 0;
  int pad_after = 0;
};

// Works out the output size and padding. Fails unless the padding is SAME or VALID, the filter,
// stride and dilation are positive, and the dilated filter's extent fits an int. The output size is
// 0 for an empty input, and for a VALID filter that overhangs the input by up to a stride.
absl::StatusOr<WindowAxis> SlideWindow(TfLitePadding padding, int input, int filter, int stride,
                                       int dilation = 1);

// For a transposed convolution from `from` positions to `to`: the window of the convolution that it
// reverses, whose `input` is `to`. Also fails if that convolution would not give `from` positions.
absl::StatusOr<WindowAxis> SlideTransposedWindow(TfLitePadding padding, int from, int to,
                                                 int filter, int stride, int dilation = 1);

}  // namespace gearbox
