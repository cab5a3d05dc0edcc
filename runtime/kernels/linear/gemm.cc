#include "runtime/kernels/linear/gemm.h"

#include <algorithm>
#include <cstring>

#include "runtime/kernels/linear/simd.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace gearbox::kernels {
namespace {

// The sums of six rows by one panel fill 12 of AVX2's 16 registers.
constexpr int kTileRows = 6;

// Some rows times one panel.
struct Tile {
  const char* lhs;
  int64_t lhs_stride;  // In elements, as is `sums_stride`.
  const char* panel;
  int64_t depth;
  int16_t zero_point;
  char* sums;
  int64_t sums_stride;
};

template <int kRows>
GEARBOX_INLINE void MultiplyFloatTile(const Tile* tile) {
  const auto* lhs = reinterpret_cast<const float*>(tile->lhs);
  const auto* panel = reinterpret_cast<const float*>(tile->panel);
  Lanes<float> left[kRows] = {};
  Lanes<float> right[kRows] = {};
  for (int64_t k = 0; k < tile->depth; ++k, panel += kPanelWidth) {
    const Lanes<float> left_weights = Load(panel);
    const Lanes<float> right_weights = Load(panel + kLanes);
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const float value = lhs[row * tile->lhs_stride + k];
      left[row] += value * left_weights;
      right[row] += value * right_weights;
    }
  }
  auto* sums = reinterpret_cast<float*>(tile->sums);
  const int64_t stride = tile->sums_stride;
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    Store<float>(left[row], sums + row * stride);
    Store<float>(right[row], sums + row * stride + kLanes);
  }
}

// Half a panel at a time, so that the sums fit 128-bit registers.
template <int kRows>
void MultiplyIntegerTile(const Tile& tile) {
  const auto* lhs = reinterpret_cast<const int16_t*>(tile.lhs);
  for (int column = 0; column < kPanelWidth; column += kLanes) {
    Lanes<uint32_t> sums[kRows] = {};
    for (int64_t k = 0; k < tile.depth; k += 2) {
      // Each lane holds a pair of weights, the first in its low byte.
      const Lanes<uint16_t> pairs =
          Load(reinterpret_cast<const uint16_t*>(tile.panel + k * kPanelWidth) + column);
      const auto first = Convert<int32_t>((Convert<int16_t>(pairs << 8) >> 8) - tile.zero_point);
      const auto second = Convert<int32_t>((Convert<int16_t>(pairs) >> 8) - tile.zero_point);
#pragma GCC unroll 6
      for (int row = 0; row < kRows; ++row) {
        const int16_t* values = lhs + row * tile.lhs_stride + k;
        sums[row] += Convert<uint32_t>(first * int32_t{values[0]} + second * int32_t{values[1]});
      }
    }
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      Store<uint32_t>(sums[row],
                      reinterpret_cast<uint32_t*>(tile.sums) + row * tile.sums_stride + column);
    }
  }
}

#ifdef __x86_64__
GEARBOX_AVX2 GEARBOX_INLINE __m256i WidenWeights(const char* weights, __m256i zero_point) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(weights));
  return _mm256_sub_epi16(_mm256_cvtepi8_epi16(bytes), zero_point);
}

template <int kRows>
GEARBOX_AVX2 void MultiplyIntegerTileWithAvx2(const Tile& tile) {
  const auto* lhs = reinterpret_cast<const int16_t*>(tile.lhs);
  const __m256i zero_point = _mm256_set1_epi16(tile.zero_point);
  __m256i left[kRows] = {};
  __m256i right[kRows] = {};
  for (int64_t k = 0; k < tile.depth; k += 2) {
    const __m256i left_weights = WidenWeights(tile.panel + k * kPanelWidth, zero_point);
    const __m256i right_weights = WidenWeights(tile.panel + (k + 1) * kPanelWidth, zero_point);
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      int32_t pair = 0;
      std::memcpy(&pair, lhs + row * tile.lhs_stride + k, sizeof(pair));
      const __m256i values = _mm256_set1_epi32(pair);
      left[row] = _mm256_add_epi32(left[row], _mm256_madd_epi16(values, left_weights));
      right[row] = _mm256_add_epi32(right[row], _mm256_madd_epi16(values, right_weights));
    }
  }
  auto* sums = reinterpret_cast<int32_t*>(tile.sums);
  const int64_t stride = tile.sums_stride;
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(sums + row * stride), left[row]);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(sums + row * stride + kLanes), right[row]);
  }
}
#endif

// Multiplies as many tiles of kRows rows as `rows` holds, and moves past them.
template <int kRows>
void MultiplyTiles(bool integer, Tile& tile, int64_t& rows) {
  for (; rows >= kRows; rows -= kRows) {
    if (!integer) {
      Vectorized<MultiplyFloatTile<kRows>>(&tile);
#ifdef __x86_64__
    } else if (HasAvx2()) {
      MultiplyIntegerTileWithAvx2<kRows>(tile);
#endif
    } else {
      MultiplyIntegerTile<kRows>(tile);
    }
    tile.lhs += kRows * tile.lhs_stride * (integer ? 2 : 4);
    tile.sums += kRows * tile.sums_stride * 4;
  }
}

}  // namespace

void Multiply(const void* lhs, int64_t stride, int64_t rows, const PackedMatrix& weights,
              void* sums) {
  for (int64_t column = 0; column < weights.columns; column += kPanelWidth) {
    Tile tile = {static_cast<const char*>(lhs),
                 stride,
                 weights.data + column / kPanelWidth * weights.panel_bytes(),
                 weights.depth,
                 weights.zero_point,
                 static_cast<char*>(sums) + column * 4,
                 weights.padded_columns()};
    int64_t rows_left = rows;
    MultiplyTiles<kTileRows>(weights.integer, tile, rows_left);
    MultiplyTiles<2>(weights.integer, tile, rows_left);
    MultiplyTiles<1>(weights.integer, tile, rows_left);
  }
}

int64_t RowsPerBlock(const PackedMatrix& weights, int64_t total_rows) {
  constexpr int64_t kCacheBytes = int64_t{192} * 1024;
  const int64_t row_bytes = weights.depth * (weights.integer ? 2 : 4) + weights.columns * 4 + 1;
  const int64_t tiles = std::clamp<int64_t>(kCacheBytes / row_bytes / kTileRows, 4, 16);
  return std::min(tiles * kTileRows, total_rows);
}

}  // namespace gearbox::kernels
