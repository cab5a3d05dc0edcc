#pragma once

#include "delegates/gpu/lowering/builder.h"
#include "runtime/c/views/window.h"

namespace gearbox::gpu {

// How a window slides over an image.
struct Window {
  // Fails the builder unless both are sound, and every position fits an int with room to spare.
  Window(Builder& builder, const absl::StatusOr<WindowAxis>& down,
         const absl::StatusOr<WindowAxis>& across)
      : y(down.value_or(WindowAxis())), x(across.value_or(WindowAxis())) {
    builder.Fail(down.status());
    builder.Fail(across.status());
    for (const WindowAxis& axis : {y, x}) {
      builder.Require(axis.InputAt(axis.output + 4, axis.filter) + axis.pad_before < 1 << 28,
                      "its window reaches past position 268435456");
    }
  }

  int64_t taps() const { return int64_t{y.filter} * x.filter; }

  // Adds the arguments `extent`, `filter` and `stride_pad`.
  Launch& AddTo(Launch& launch) const {
    return launch.Ints({y.input, x.input, y.output, x.output})
        .Ints({y.filter, x.filter, y.dilation, x.dilation})
        .Ints({y.stride, x.stride, y.pad_before, x.pad_before});
  }

  WindowAxis y;
  WindowAxis x;
};

inline bool RequireImages(Builder& builder, graph::Value input, graph::Value output) {
  return builder.Require(input.rank() == 4 && output.rank() == 4 && input.type() == output.type(),
                         "its input and output are not 4-D tensors of one type");
}

}  // namespace gearbox::gpu
