// Matrix products (GEMM). The output is computed in tiles of a few rows by a few vectors of
// columns, and a tile's sums stay in registers from the bias to the store. Each step loads one row
// of a packed panel of weights, broadcasts one number from each row of the left side, and
// multiplies every pair. A tile of 6 by 2 thus makes 12 multiplications from 8 loads, which keeps
// the multipliers busy. Panels are the outer loop, so that one stays in the cache while all rows
// pass.
//
// Each kind of number has a class like the two below, which says how to load, add and finish.

#if GEARBOX_NEON64
#include "compute/neon_steps-inl.h"
#else
using FloatSteps = void;
using WordSteps = void;
using ByteSteps = void;
#endif

// A tile's rows, by the vectors of its panel: the most that compilers keep in registers.
constexpr int TileRows(int vectors) {
  if (kLanes == 16) return vectors == 4 ? 6 : 8;
  if (kIsArm64) return vectors >= 3 ? 6 : 8;
  return vectors == 1 ? 8 : vectors == 2 ? 6 : 3;
}

// Calls store(sum, offset in the output) for each of a tile's sums.
template <int kRows, int kVectors, class Sum, class Store>
HWY_INLINE void ForEachSum(const GemmParams& gemm, int first_row, const int* starts,
                           const Sum* sums, const Store& store) {
  const ptrdiff_t stride = gemm.out_stride;
  const ptrdiff_t last = starts[kVectors - 1] - starts[0];
  ptrdiff_t at = first_row * stride + starts[0];
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row, at += stride) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      store(sums[row * kVectors + v], at + (v == kVectors - 1 ? last : v * kLanes));
    }
  }
}

struct FloatSums {
  using Element = float;
  using Result = float;
  using Sum = Floats;
  using Steps = FloatSteps;
  static constexpr int kColumns = kLanes;  // In a vector.
  static constexpr int kDepthStep = 1;

  static HWY_INLINE Sum Start(const float* bias) { return LoadFloats(bias); }
  static HWY_INLINE Floats Load(const GemmParams& /*gemm*/, const float* weights) {
    return LoadInPlace(kF32, weights);
  }
  static HWY_INLINE Floats Broadcast(const float* a) { return Splat(*a); }
  static HWY_INLINE void Add(Sum& sum, Floats a, Floats b) { sum = hn::MulAdd(a, b, sum); }

  template <int kRows, int kVectors>
  static HWY_INLINE void Finish(const GemmParams& gemm, int row, const int* starts, Sum* sums) {
    AddAddend<kRows, kVectors>(gemm, row, starts, sums);
    Store<kRows, kVectors>(gemm, gemm.limits, row, starts, sums);
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void AddAddend(const GemmParams& gemm, int row, const int* starts, Sum* sums) {
    if (!StoresPartly(kLanes) || gemm.addend.data == nullptr) return;
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      const auto within =
          hn::FirstN(kF32, HWY_MIN(HWY_MAX(gemm.addend.columns - starts[v], 0), kLanes));
      const float* from = gemm.addend.data + row * gemm.addend.stride + starts[v];
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r, from += gemm.addend.stride) {
        Sum& sum = sums[r * kVectors + v];
        sum = hn::MaskedAddOr(sum, within, sum, hn::MaskedLoad(within, kF32, from));
      }
    }
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void Store(const GemmParams& gemm, const Limits& limits, int row,
                               const int* starts, Sum* sums) {
    LimitAll<kRows * kVectors>(sums, limits);
    auto* out = static_cast<float*>(gemm.out);
    const size_t count = HWY_MIN(gemm.columns, kLanes);
    ForEachSum<kRows, kVectors>(gemm, row, starts, sums, [=](Sum sum, ptrdiff_t at) HWY_ATTR {
      if (kVectors == 1 && StoresPartly(kLanes)) return hn::StoreN(sum, kF32, out + at, count);
      StoreFloats(sum, out + at);
    });
  }

  static const float* Panel(const GemmParams& gemm, int64_t offset, int64_t /*count*/) {
    return static_cast<const float*>(gemm.weights) + offset;
  }
};

// Pairs of 16-bit numbers are multiplied and added in one instruction, which is twice the rate of
// floats.
struct WordSums {
  using Element = int16_t;
  using Result = int32_t;
  struct Sum {
    Ints first;
    Ints second;  // Only 32-bit NEON and plain C++ need it.
  };
  using Steps = WordSteps;
  static constexpr bool kHasOneSum = HWY_ARCH_X86 || GEARBOX_NEON64;
  static constexpr int kColumns = kLanes;
  static constexpr int kDepthStep = 2;

  static HWY_INLINE Sum Start(const int32_t* bias) {
    if constexpr (kHasOneSum) return {hn::LoadU(kI32, bias), hn::Zero(kI32)};
    const Ints start = hn::LoadU(kI32, bias);
    return {hn::InterleaveLower(kI32, start, hn::Zero(kI32)),
            hn::InterleaveUpper(kI32, start, hn::Zero(kI32))};
  }
  static HWY_INLINE Words Load(const GemmParams& /*gemm*/, const int16_t* weights) {
    return kIsArm64 ? LoadInPlace(kI16, weights) : hn::Load(kI16, weights);
  }
  static HWY_INLINE Words Broadcast(const int16_t* a) {
#if HWY_TARGET == HWY_AVX2
    // Compilers prefer the integer form, which costs the loop a tenth of its speed on AMD's cores.
    Words pairs;
    asm("vbroadcastss %1, %0" : "=x"(pairs.raw) : "m"(*reinterpret_cast<const char(*)[4]>(a)));
    return pairs;
#else
    int32_t pair;
    std::memcpy(&pair, a, sizeof(pair));
    return hn::BitCast(kI16, hn::Set(kI32, pair));
#endif
  }
  static HWY_INLINE void Add(Sum& sum, Words a, Words b) {
    sum.first = hn::ReorderWidenMulAccumulate(kI32, a, b, sum.first, sum.second);
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void Finish(const GemmParams& gemm, int row, const int* starts, Sum* sums) {
    auto* out = static_cast<int32_t*>(gemm.out);
    ForEachSum<kRows, kVectors>(gemm, row, starts, sums, [out](Sum sum, ptrdiff_t at) HWY_ATTR {
      hn::StoreU(kHasOneSum ? sum.first : hn::RearrangeToOddPlusEven(sum.first, sum.second), kI32,
                 out + at);
    });
  }

  // A step of a panel, as Add() or WordSteps want it.
  static HWY_INLINE Words Widen(const int8_t* weights, Words addend) {
    const hn::Rebind<int8_t, decltype(kI16)> tag;
    auto bytes = hn::LoadU(tag, weights);
#if GEARBOX_NEON64
    bytes.raw = vtbl1_s8(bytes.raw, vcreate_s8(0x0705030106040200));
#endif
    return hn::Add(hn::PromoteTo(kI16, bytes), addend);
  }

  // 8-bit weights are kept as bytes, to halve their memory, and widened once for all rows.
  static const int16_t* Panel(const GemmParams& gemm, int64_t offset, int64_t count) {
    if (gemm.widened == nullptr) return static_cast<const int16_t*>(gemm.weights) + offset;
    const int8_t* bytes = static_cast<const int8_t*>(gemm.weights) + offset;
    const Words addend = hn::Set(kI16, static_cast<int16_t>(gemm.weight_offset));
    int16_t* words = gemm.widened;
    if constexpr (kGroup > 1) {
      WriteRow(kI16, count, words, [=](int64_t at) HWY_ATTR { return Widen(bytes + at, addend); });
      return words;
    }
    HWY_UNROLL(4)
    for (int64_t at = 0; at < count; at += 2 * kLanes)
      hn::Store(Widen(bytes + at, addend), kI16, words + at);
    return words;
  }
};

#if GEARBOX_NEON64
template <class Sums, int kRows, int kVectors, class Element, class Weight>
HWY_INLINE void AddSegments(const GemmParams& gemm, typename Sums::Sum* sums,
                            const Element* const* first_elements, const Weight* weights) {
  using Steps = typename Sums::Steps;
  constexpr ptrdiff_t kStepBytes = Steps::kStepBytes;
  constexpr ptrdiff_t kElementBytes = sizeof(Element);
  const uint8_t* rows[kRows];
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row)
    rows[row] = reinterpret_cast<const uint8_t*>(first_elements[row]);
  const auto next = [&](int /*vector*/) HWY_ATTR {
    return Sums::Load(gemm, std::exchange(weights, weights + kLanes * Sums::kDepthStep));
  };
  const int32_t* segment = gemm.segment_offsets;
  const int32_t* const segments_end = segment + gemm.segments;
  const size_t bytes = kElementBytes * gemm.depth;
  if constexpr (kStepBytes == 2) {
    Steps::template AddSegments<kRows, kVectors>(gemm, sums, rows, weights);
  } else if constexpr (kStepBytes == 8) {
    WideTile<Steps, kRows, kVectors, typename Sums::Sum> tile(sums);
    do {
      ptrdiff_t at = kElementBytes * *segment;
      const ptrdiff_t end = at + static_cast<ptrdiff_t>(bytes);
      HWY_UNROLL(1)
      do {
        tile.Add(rows, at, [&](int v, int /*half*/) HWY_ATTR { return hn::BitCast(kU8, next(v)); });
      } while ((at += kStepBytes) != end);
    } while (++segment != segments_end);
    tile.Get(sums);
  } else {
    const ptrdiff_t stride = kStepBytes * (std::is_same_v<Element, float> ? gemm.step_stride : 1);
    do {
      AddRun<Steps, kRows, kVectors>(sums, rows, kElementBytes * *segment,
                                     static_cast<ptrdiff_t>(bytes / kStepBytes), stride, next);
    } while (++segment != segments_end);
  }
}
#else
template <class Sums, int kRows, int kVectors, class Element, class Weight>
HWY_INLINE void AddSegments(const GemmParams& gemm, typename Sums::Sum* sums,
                            const Element* const* rows, const Weight* weights) {
  using Result = typename Sums::Result;
  const int32_t* segment = gemm.segment_offsets;
  const int32_t* const segments_end = segment + gemm.segments;
  const ptrdiff_t step = Sums::kDepthStep * (std::is_same_v<Result, float> ? gemm.step_stride : 1);
  do {
    ptrdiff_t at = *segment;
    const ptrdiff_t end = at + gemm.depth * (step / Sums::kDepthStep);
    HWY_UNROLL(1)
    do {
      decltype(Sums::Load(gemm, weights)) panel_row[kVectors];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        panel_row[v] = Sums::Load(gemm, weights);
        weights += Sums::kColumns * Sums::kDepthStep;
      }
      HWY_UNROLL(8)
      for (int row = 0; row < kRows; ++row) {
        const auto a = Sums::Broadcast(rows[row] + at);
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) Sums::Add(sums[row * kVectors + v], a, panel_row[v]);
      }
      at += step;
    } while (at != end);
  } while (++segment != segments_end);
}
#endif

// `starts` holds the first column of each vector of the panel.
template <class Sums, int kRows, int kVectors, class Weight>
HWY_INLINE void MultiplyTile(const GemmParams& gemm, int first_row, const Weight* weights,
                             const int* starts) {
  using Element = typename Sums::Element;
  using Result = typename Sums::Result;
  typename Sums::Sum sums[kRows * kVectors];
  const Element* rows[kRows];
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    rows[row] = static_cast<const Element*>(gemm.a) + gemm.row_offsets[first_row + row];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      sums[row * kVectors + v] = Sums::Start(static_cast<const Result*>(gemm.bias) + starts[v]);
    }
  }
  AddSegments<Sums, kRows, kVectors>(gemm, sums, rows, weights);
  Sums::template Finish<kRows, kVectors>(gemm, first_row, starts, sums);
}

// `tiles` tiles, from `row` on. One that would reach past the last row overlaps the one before.
template <class Sums, int kVectors, int kRows, class Weight>
HWY_NOINLINE void MultiplyTiles(const GemmParams& gemm, int row, int tiles, const Weight* weights,
                                const int* starts) {
  for (; tiles > 0; --tiles, row += kRows) {
    MultiplyTile<Sums, kRows, kVectors>(gemm, HWY_MIN(row, gemm.rows - kRows), weights, starts);
  }
}

template <class Sums, int kVectors, class Weight>
HWY_INLINE void MultiplyPanel(const GemmParams& gemm, const Weight* weights, const int* starts) {
  constexpr int kTall = TileRows(kVectors);
  constexpr int kLow = kTall / 2 + 1;
  const auto [tall, low, single] = CoverWithTiles<kTall, kLow>(gemm.rows);
  if (tall > 0) MultiplyTiles<Sums, kVectors, kTall>(gemm, 0, tall, weights, starts);
  if (low > 0) MultiplyTiles<Sums, kVectors, kLow>(gemm, tall * kTall, low, weights, starts);
  if (single > 0)
    MultiplyTiles<Sums, kVectors, 1>(gemm, gemm.rows - single, single, weights, starts);
}

template <class Sums>
void Multiply(const GemmParams& gemm) {
  const int vectors = VectorsFor(gemm.columns, Sums::kColumns);
  const int64_t vector_weights = int64_t{gemm.segments} * gemm.depth * Sums::kColumns;
  for (int vector = 0; vector < vectors;) {
    const int width = PanelVectors(vectors - vector, kLanes);
    const auto* weights = Sums::Panel(gemm, vector * vector_weights, width * vector_weights);
    int starts[4];
    HWY_UNROLL(4)
    for (int v = 0; v < 4; ++v) {
      starts[v] = Sums::kColumns == kLanes ? VectorStart(vector + v, gemm.columns, kLanes)
                                           : (vector + v) * Sums::kColumns;
    }
    vector += width;
    if (width == 1) MultiplyPanel<Sums, 1>(gemm, weights, starts);
    if (width == 2) MultiplyPanel<Sums, 2>(gemm, weights, starts);
    if (width == 3) MultiplyPanel<Sums, 3>(gemm, weights, starts);
    if constexpr (WidestPanel(kLanes) == 4) {
      if (width == 4) MultiplyPanel<Sums, 4>(gemm, weights, starts);
    }
  }
}

void PackVector(const float* in, ptrdiff_t in_stride, ptrdiff_t depth_stride, int columns,
                int depth, float* out, ptrdiff_t out_stride) {
  if (columns == kLanes && in_stride == 1) {
    for (int at = 0; at < depth; ++at)
      StoreFloats(LoadFloats(in + at * depth_stride), out + at * out_stride);
    return;
  }
  if (columns == kLanes && depth_stride == 1 && depth >= kLanes) {
    return ForEachVector(depth, [=](int64_t at) HWY_ATTR {
      Floats square[kLanes];
      HWY_UNROLL(16)
      for (int i = 0; i < kLanes; ++i) square[i] = LoadFloats(in + i * in_stride + at);
      TransposeSquare(square);
      HWY_UNROLL(16)
      for (int i = 0; i < kLanes; ++i) StoreFloats(square[i], out + (at + i) * out_stride);
    });
  }
  for (int at = 0; at < depth; ++at) {
    HWY_UNROLL(1)
    for (int lane = 0; lane < kLanes; ++lane) {
      out[at * out_stride + lane] = lane < columns ? in[lane * in_stride + at * depth_stride] : 0;
    }
  }
}
