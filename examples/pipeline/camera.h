// A camera that films a moving face: a grey square with a red, a green and a blue dot.

#pragma once

#include <array>

#include "acceleration/runner.h"

namespace pipeline {

struct Point {
  int x;
  int y;
};

// Floats in rows, columns and channels, laid out so that a runner needs no copy of them.
template <int kSideLength, int kChannels>
struct alignas(gearbox::kBufferAlignment) Image {
  static constexpr int kSide = kSideLength;

  float values[kSide][kSide][kChannels];
  char padding[gearbox::kBufferPadding];
};
using Frame = Image<256, 3>;

inline constexpr int kFaceSide = 48;

inline Point FaceCorner(int time) { return {16 + time * 3 % 170, 16 + time * 5 % 170}; }

inline std::array<Point, 3> TrueLandmarks(int time) {
  const auto [x, y] = FaceCorner(time);
  return {{{x + 10, y + 12}, {x + 38, y + 12}, {x + 24, y + 36}}};
}

inline void Capture(int time, Frame& frame) {
  const auto paint = [&frame](Point corner, int side, int channel, float value) {
    for (int y = corner.y; y < corner.y + side; ++y) {
      for (int x = corner.x; x < corner.x + side; ++x) frame.values[y][x][channel] = value;
    }
  };
  for (int channel = 0; channel < 3; ++channel) {
    const Point dot = TrueLandmarks(time)[channel];
    paint({0, 0}, Frame::kSide, channel, 0);
    paint(FaceCorner(time), kFaceSide, channel, 0.4F);
    paint({dot.x - 2, dot.y - 2}, 5, channel, 1);
  }
}

}  // namespace pipeline
