#include "compute/packing.h"

#include <algorithm>
#include <cstring>

namespace gearbox::compute {
namespace {

// Calls pack(first_column, offset, stride) for each vector of columns. One step of depth lies at
// `offset` + step * `stride`, in lanes.
template <typename Pack>
void ForEachVector(int lanes, int columns, int64_t steps, const Pack& pack) {
  const int vectors = VectorsFor(columns, lanes);
  for (int first = 0; first < vectors;) {
    const int width = PanelVectors(vectors - first, lanes);
    for (int v = 0; v < width; ++v) {
      pack(VectorStart(first + v, columns, lanes), (first * steps + v) * lanes, width * lanes);
    }
    first += width;
  }
}

// A Step holds the weights of one column that a product takes at once.
template <typename Step>
void PackSteps(int lanes, const uint8_t* weights, Strides strides, uint8_t stored_flip, int filler,
               const PanelShape shape, int8_t* packed) {
  constexpr int kCount = sizeof(Step);
  const auto flip = static_cast<uint8_t>(stored_flip ^ 0x80);
  // Four columns at a time, so that one store serves them all. Lanes come in multiples of four.
  const auto pack_four = [=](int first, int8_t* to, ptrdiff_t stride) {
    const uint8_t* from[4];
    for (int lane = 0; lane < 4; ++lane) {
      // Lanes past the last column repeat it, and are thrown away.
      from[lane] = weights + std::min(first + lane, shape.columns - 1) * strides.column;
    }
    int64_t at = 0;
    for (int segment = 0; segment < shape.segments; ++segment) {
      int left = shape.depth;
      for (; left >= kCount && strides.depth == 1; left -= kCount, at += kCount, to += stride) {
        Step steps[4];
        for (int lane = 0; lane < 4; ++lane) std::memcpy(&steps[lane], from[lane] + at, kCount);
        for (Step& step : steps) step ^= static_cast<Step>(flip * 0x01010101U);
        std::memcpy(to, steps, sizeof steps);
      }
      for (; left > 0; left -= kCount, to += stride) {
        for (int byte = 0; byte < 4 * kCount; ++byte) {
          const int k = byte % kCount;
          to[byte] = static_cast<int8_t>(
              k < left ? from[byte / kCount][at + k * strides.depth] ^ flip : filler);
        }
        at += std::min(left, kCount) * strides.depth;
      }
    }
  };
  const int64_t steps = shape.segments * ((int64_t{shape.depth} + kCount - 1) / kCount);
  ForEachVector(lanes, shape.columns, steps, [&](int first, int64_t offset, ptrdiff_t stride) {
    for (int lane = 0; lane < lanes; lane += 4)
      pack_four(first + lane, packed + kCount * (offset + lane), kCount * stride);
  });
}

}  // namespace

int64_t PackedElements(const PanelShape& shape, int lanes) {
  return int64_t{1} * VectorsFor(shape.columns, lanes) * lanes * shape.segments * shape.depth;
}

void PackFloats(int lanes, PackVectorFunction* pack_vector, const float* weights, Strides strides,
                int columns, int depth, float* packed) {
  ForEachVector(lanes, columns, depth, [&](int column, int64_t offset, int stride) {
    pack_vector(weights + column * strides.column, strides.column, strides.depth,
                std::min(columns, lanes), depth, packed + offset, stride);
  });
}

void PackBytes(int lanes, Encoding left, const uint8_t* weights, Strides strides, Format format,
               const PanelShape& shape, int8_t* packed) {
  // What fills a segment's last step must add nothing. Only beside words is each weight offset.
  if (left == Encoding::kInt16) {
    PackSteps<uint16_t>(lanes, weights, strides, format.flip, format.zero_point - 128, shape,
                        packed);
  } else {
    PackSteps<uint32_t>(lanes, weights, strides, format.flip, 0, shape, packed);
  }
}

}  // namespace gearbox::compute
