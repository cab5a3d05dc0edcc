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
  const auto pack_column = [=](const uint8_t* from, int8_t* to, ptrdiff_t stride) {
    for (int segment = 0; segment < shape.segments; ++segment) {
      int left = shape.depth;
      for (; left >= kCount && strides.depth == 1; left -= kCount, from += kCount, to += stride) {
        Step step;
        std::memcpy(&step, from, kCount);
        step ^= static_cast<Step>(flip * 0x01010101U);
        std::memcpy(to, &step, kCount);
      }
      for (; left > 0; left -= kCount, to += stride) {
        for (int at = 0; at < kCount; ++at) {
          to[at] = static_cast<int8_t>(at < left ? from[at * strides.depth] ^ flip : filler);
        }
        from += std::min(left, kCount) * strides.depth;
      }
    }
  };
  const int64_t steps = shape.segments * ((int64_t{shape.depth} + kCount - 1) / kCount);
  ForEachVector(lanes, shape.columns, steps, [&](int first, int64_t offset, ptrdiff_t stride) {
    for (int lane = 0; lane < lanes; ++lane) {
      // Lanes past the last column repeat it, and are thrown away.
      const int column = std::min(first + lane, shape.columns - 1);
      pack_column(weights + column * strides.column, packed + kCount * (offset + lane),
                  kCount * stride);
    }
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
