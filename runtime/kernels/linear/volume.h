#pragma once

#include <cstdint>

#include "runtime/c/views/window.h"

namespace gearbox::kernels {

// A window over depth, height and width. A 2D op leaves the depth at its default.
struct Volume {
  // A place in the output.
  struct Position {
    int z;
    int y;
    int x;
  };

  int64_t inputs() const { return int64_t{depth.input} * height.input * width.input; }
  int64_t outputs() const { return int64_t{depth.output} * height.output * width.output; }
  int64_t taps() const { return int64_t{depth.filter} * height.filter * width.filter; }

  Position PositionOf(int64_t index) const {
    const int64_t row = index / width.output;
    return {static_cast<int>(row / height.output), static_cast<int>(row % height.output),
            static_cast<int>(index % width.output)};
  }

  void Advance(Position& position) const {
    if (++position.x < width.output) return;
    position.x = 0;
    if (++position.y < height.output) return;
    position.y = 0;
    ++position.z;
  }

  WindowAxis depth;
  WindowAxis height;
  WindowAxis width;
};

}  // namespace gearbox::kernels
