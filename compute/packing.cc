#include "compute/packing.h"

#include <algorithm>
#include <cstring>

#include "hwy/highway.h"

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

// Packs the next 16 bytes of four columns as four steps of four bytes: a transpose of 32-bit words.
void PackBlock(const uint8_t* const (&columns)[4], int64_t at, uint8_t flip, int8_t* to,
               ptrdiff_t stride) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::Full128<uint8_t> bytes;
  const hn::Full128<uint32_t> words;
  const hn::Full128<uint64_t> pairs;
  const auto load = [&](int lane) {
    return hn::BitCast(words, hn::Xor(hn::LoadU(bytes, columns[lane] + at), hn::Set(bytes, flip)));
  };
  const auto store_two = [&](auto first_columns, auto last_columns, int8_t* step) {
    const auto first = hn::BitCast(pairs, first_columns);
    const auto last = hn::BitCast(pairs, last_columns);
    auto* const out = reinterpret_cast<uint8_t*>(step);
    hn::StoreU(hn::BitCast(bytes, hn::InterleaveLower(pairs, first, last)), bytes, out);
    hn::StoreU(hn::BitCast(bytes, hn::InterleaveUpper(pairs, first, last)), bytes, out + stride);
  };
  const auto a = load(0);
  const auto b = load(1);
  const auto c = load(2);
  const auto d = load(3);
  store_two(hn::InterleaveLower(words, a, b), hn::InterleaveLower(words, c, d), to);
  store_two(hn::InterleaveUpper(words, a, b), hn::InterleaveUpper(words, c, d), to + 2 * stride);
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
      for (; kCount == 4 && left >= 16 && strides.depth == 1;
           left -= 16, at += 16, to += 4 * stride) {
        PackBlock(from, at, flip, to, stride);
      }
      for (; left >= kCount && strides.depth == 1; left -= kCount, at += kCount, to += stride) {
        Step steps[4];
        for (int lane = 0; lane < 4; ++lane) std::memcpy(&steps[lane], from[lane] + at, kCount);
        for (Step& step : steps) step ^= static_cast<Step>(flip * uint64_t{0x0101010101010101});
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

void PackPairs(const float* weights, int64_t column_stride, int columns, int depth, float* packed) {
  constexpr int kColumns = kMaxLanes / 2;
  const int vectors = VectorsFor(columns, kColumns);
  for (int first = 0, end = 0; first < vectors; first = end) {
    end += PanelVectors(vectors - first, kMaxLanes);
    for (int at = 0; at < depth; at += 2) {
      for (int column = first * kColumns; column < end * kColumns; ++column, packed += 2) {
        const float* from = weights + std::min(column, columns - 1) * column_stride + at;
        std::memcpy(packed, from, 2 * sizeof(float));
      }
    }
  }
}

void PackBytes(int lanes, Encoding left, const uint8_t* weights, Strides strides, Format format,
               const PanelShape& shape, int8_t* packed) {
  // What fills a segment's last step must add nothing. Only beside words is each weight offset.
  if (left == Encoding::kInt16) {
    PackSteps<uint16_t>(lanes, weights, strides, format.flip, format.zero_point - 128, shape,
                        packed);
  } else if (kIsArm64 && shape.has_wide_steps) {
    PackSteps<uint64_t>(lanes, weights, strides, format.flip, 0, shape, packed);
  } else {
    PackSteps<uint32_t>(lanes, weights, strides, format.flip, 0, shape, packed);
  }
}

// As pairs of bytes, which a flip of 0x80 and a zero point of 128 leave as they are.
void PackHalves(int lanes, Encoding encoding, const void* weights, const PanelShape& shape,
                void* packed) {
  PackBytes(lanes, encoding == Encoding::kFloat16 ? Encoding::kInt16 : Encoding::kInt8,
            static_cast<const uint8_t*>(weights), {int64_t{2} * shape.segments * shape.depth, 1},
            {Encoding::kInt8, 0x80, 128},
            {shape.columns, shape.segments, 2 * shape.depth, shape.has_wide_steps},
            static_cast<int8_t*>(packed));
}

}  // namespace gearbox::compute
