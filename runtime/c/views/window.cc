#include "runtime/c/views/window.h"

#include <limits>

#include "base/status_macros.h"

namespace gearbox {

absl::StatusOr<WindowAxis> SlideWindow(TfLitePadding padding, int input, int filter, int stride,
                                       int dilation) {
  if (padding != kTfLitePaddingSame && padding != kTfLitePaddingValid) {
    return Invalid("the padding must be SAME or VALID");
  }
  if (input < 0) return Invalid("a size is ", input, ", but must not be negative");
  if (filter < 1) return Invalid("the filter size is ", filter, ", but must be positive");
  if (stride < 1) return Invalid("the stride is ", stride, ", but must be positive");
  if (dilation < 1) return Invalid("the dilation is ", dilation, ", but must be positive");
  const int64_t extent = int64_t{filter - 1} * dilation + 1;
  if (extent > std::numeric_limits<int>::max()) {
    return OverLimit("a filter of size ", filter, " with dilation ", dilation,
                     " spans more than the limit of ", std::numeric_limits<int>::max());
  }
  const int64_t reach = int64_t{input} + stride - (padding == kTfLitePaddingSame ? 1 : extent);
  if (reach < 0) {
    return Invalid("the filter spans ", extent, ", which does not fit an input of size ", input,
                   " with VALID padding");
  }
  WindowAxis axis{input, filter, stride, dilation, static_cast<int>(reach / stride)};
  if (axis.output > 0) {
    const int64_t total = std::max<int64_t>(int64_t{axis.output - 1} * stride + extent - input, 0);
    axis.pad_before = static_cast<int>(total / 2);
    axis.pad_after = static_cast<int>(total - total / 2);
  }
  return axis;
}

absl::StatusOr<WindowAxis> SlideTransposedWindow(TfLitePadding padding, int from, int to,
                                                 int filter, int stride, int dilation) {
  GEARBOX_ASSIGN_OR_RETURN(const WindowAxis axis,
                           SlideWindow(padding, to, filter, stride, dilation));
  if (axis.output != from) {
    return Invalid("an output of size ", to, " needs an input of size ", axis.output, ", not ",
                   from, ", with this filter, stride and padding");
  }
  return axis;
}

}  // namespace gearbox
