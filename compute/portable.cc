// Highway compiles this file for the baseline of the architecture, and on x86 for AVX2 too. The
// matrix product uses the tiles of gemm-inl.h, but only a few sizes of them, which
// keeps the code small. Its int8 weights are widened as they are loaded: the recurrent ops multiply
// one row at a time, and a pass of its own would double their cost.

#include "compute/portable.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <utility>

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES | HWY_EMU128))

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/portable.cc"
#include "hwy/foreach_target.h"  // NOLINT(misc-header-include-cycle)
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gearbox::compute::HWY_NAMESPACE {
namespace {

#include "compute/vectors-inl.h"
// This builds on that one.
#include "compute/gemm-inl.h"

constexpr int kPanelColumns = 2 * kLanes;

struct NarrowWeightSums : WordSums {
  static HWY_INLINE Words Load(const GemmParams& gemm, const int8_t* weights) {
    return Widen(weights, hn::Set(kI16, static_cast<int16_t>(gemm.weight_offset)));
  }
};

void PackPanels(const void* weights, Strides strides, uint8_t flip, const PackedMatrix& shape,
                char* packed) {
  const auto depth = static_cast<int>(shape.depth);
  const Format format = {Encoding::kInt8, static_cast<uint8_t>(flip ^ 0x80),
                         shape.zero_point + 128};
  for (int64_t first = 0; first < shape.columns; first += kPanelColumns) {
    const auto columns = static_cast<int>(std::min<int64_t>(shape.columns - first, kPanelColumns));
    char* panel = packed + first * shape.column_bytes();
    if (shape.integer) {
      PackBytes(kLanes, Encoding::kInt16,
                static_cast<const uint8_t*>(weights) + first * strides.column, strides, format,
                {columns, 1, depth}, reinterpret_cast<int8_t*>(panel));
    } else {
      PackFloats(kLanes, PackVector, static_cast<const float*>(weights) + first * strides.column,
                 strides, columns, depth, reinterpret_cast<float*>(panel));
    }
  }
}

// Multiplies as many tiles of kRows as fit from `row` on, and returns the row after them.
template <class Sums, int kRows, int kVectors, class Weight>
HWY_NOINLINE int MultiplyTiles(const GemmParams& gemm, int row, const Weight* panel) {
  const int starts[] = {0, VectorStart(1, gemm.columns, kLanes)};
  for (; row + kRows <= gemm.rows; row += kRows)
    MultiplyTile<Sums, kRows, kVectors>(gemm, row, panel, starts);
  return row;
}

template <class Sums, class Weight>
void MultiplyPanels(GemmParams& gemm, const PackedMatrix& weights) {
  // Widening needs registers too.
  constexpr int kTallest = sizeof(Weight) == 1 ? 5 : 6;
  auto* const sums = static_cast<typename Sums::Result*>(gemm.out);
  for (int64_t first = 0; first < weights.columns; first += kPanelColumns) {
    gemm.columns = static_cast<int>(std::min<int64_t>(weights.columns - first, kPanelColumns));
    gemm.out = sums + first;
    const auto* panel =
        reinterpret_cast<const Weight*>(weights.data + first * weights.column_bytes());
    int row = 0;
    if (gemm.columns <= kLanes) {
      row = MultiplyTiles<Sums, 4, 1>(gemm, row, panel);
      MultiplyTiles<Sums, 1, 1>(gemm, row, panel);
      continue;
    }
    if (gemm.rows >= kTallest) row = MultiplyTiles<Sums, kTallest, 2>(gemm, row, panel);
    if (gemm.rows - row >= 2) row = MultiplyTiles<Sums, 2, 2>(gemm, row, panel);
    // Inline, because the recurrent ops multiply one short row at a time.
    const int starts[] = {0, gemm.columns - kLanes};
    if (row < gemm.rows) MultiplyTile<Sums, 1, 2>(gemm, row, panel, starts);
  }
}

void MultiplyRows(const void* lhs, int64_t stride, int64_t rows, const PackedMatrix& weights,
                  void* sums) {
  constexpr int kRowsAtOnce = 96;
  static constexpr int32_t kIntegerZeros[kPanelColumns] = {};
  static constexpr float kFloatZeros[kPanelColumns] = {};
  int32_t offsets[kRowsAtOnce];
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    const auto count = static_cast<int>(std::min<int64_t>(rows - first, kRowsAtOnce));
    HWY_UNROLL(1)
    for (int row = 0; row < count; ++row) offsets[row] = static_cast<int32_t>(row * stride);
    GemmParams gemm = {static_cast<const char*>(lhs) + first * stride * (weights.integer ? 2 : 4),
                       offsets,
                       count,
                       kIntegerZeros,
                       1,
                       static_cast<int>(weights.padded_depth())};
    gemm.out = static_cast<char*>(sums) + first * weights.padded_columns() * 4;
    gemm.out_stride = weights.padded_columns();
    if (weights.integer) {
      gemm.bias = kIntegerZeros;
      gemm.weight_offset = -weights.zero_point;
      MultiplyPanels<NarrowWeightSums, int8_t>(gemm, weights);
    } else {
      gemm.bias = kFloatZeros;
      MultiplyPanels<FloatSums, float>(gemm, weights);
    }
  }
}

// e^x as power * (1 + rest). It takes more steps than ExpOfNegative, because the oracle needs every
// digit, and tanh needs e^x - 1 near zero.
struct ExpParts {
  Floats power;
  Floats rest;
};

HWY_INLINE ExpParts SplitExp(Floats x) {
  x = Limit(x, Splat(-88), Splat(88));
  // x = n ln 2 + r. The low bits of `biased` are the exponent field of 2^n.
  const Floats bias = Splat(kRounder + 127);
  const Floats biased = hn::MulAdd(x, Splat(1.44269504F), bias);
  const Floats n = hn::Sub(biased, bias);
  // ln 2 in two parts, of which the first multiplies exactly.
  const Floats r = hn::MulAdd(n, Splat(2.12194440e-4F), hn::NegMulAdd(n, Splat(0.693359375F), x));
  Floats series = Splat(1.0F / 5040);
  HWY_UNROLL(5)
  for (const float term : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F}) {
    series = hn::MulAdd(series, r, Splat(term));
  }
  return {hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kI32, biased))),
          hn::MulAdd(hn::Mul(series, r), r, r)};
}

HWY_INLINE Floats ExpOf(Floats x) {
  const ExpParts parts = SplitExp(x);
  return hn::MulAdd(parts.power, parts.rest, parts.power);
}

// 32-bit NEON cannot divide. Highway would multiply by an estimate of the reciprocal, which is zero
// for a large divisor, so the compiler is left to divide lane by lane.
HWY_INLINE Floats Divide(Floats a, Floats b) {
#if HWY_ARCH_ARM_V7 && HWY_TARGET == HWY_NEON_WITHOUT_AES
  return Floats(a.raw / b.raw);
#else
  return hn::Div(a, b);
#endif
}

HWY_INLINE Floats LogisticOf(Floats x) {
  // Where the exponential saturates, the result would level out at a subnormal number. A very
  // negative x would magnify that in x * logistic(x).
  return hn::IfThenZeroElse(hn::Lt(x, Splat(-87.3F)),
                            Divide(Splat(1), hn::Add(Splat(1), ExpOf(hn::Neg(x)))));
}

HWY_INLINE Floats TanhOf(Floats x) {
  const ExpParts parts = SplitExp(hn::Add(x, x));
  const Floats less_one = hn::MulAdd(parts.power, parts.rest, hn::Sub(parts.power, Splat(1)));
  return Divide(less_one, hn::Add(less_one, Splat(2)));
}

template <Floats (*kFunction)(Floats)>
HWY_NOINLINE void MapVectors(const float* in, int64_t count, float* out) {
  HWY_UNROLL(1)
  for (int64_t at = 0; at < count; at += kLanes)
    StoreFloats(kFunction(LoadFloats(in + at)), out + at);
}

// A last, partial vector goes through a copy.
HWY_NOINLINE void Map(void (*map_vectors)(const float*, int64_t, float*), const float* in,
                      int64_t count, float* out) {
  const int64_t whole = count / kLanes * kLanes;
  map_vectors(in, whole, out);
  if (whole == count) return;
  float rest[kLanes];
  StoreFloats(hn::LoadN(kF32, in + whole, count - whole), rest);
  map_vectors(rest, kLanes, rest);
  hn::StoreN(LoadFloats(rest), kF32, out + whole, count - whole);
}

void ExpRow(const float* in, int64_t count, float* out) { Map(MapVectors<ExpOf>, in, count, out); }
void LogisticRow(const float* in, int64_t count, float* out) {
  Map(MapVectors<LogisticOf>, in, count, out);
}
void TanhRow(const float* in, int64_t count, float* out) {
  Map(MapVectors<TanhOf>, in, count, out);
}
void GeluRow(const float* in, int64_t count, float* out) { Map(MapVectors<Gelu>, in, count, out); }

}  // namespace
}  // namespace gearbox::compute::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gearbox::compute {

HWY_EXPORT(PackPanels);
HWY_EXPORT(MultiplyRows);
HWY_EXPORT(ExpRow);
HWY_EXPORT(LogisticRow);
HWY_EXPORT(TanhRow);
HWY_EXPORT(GeluRow);

void Pack(const void* weights, Strides strides, uint8_t flip, const PackedMatrix& shape,
          char* packed) {
  if (shape.depth > 0) HWY_DYNAMIC_DISPATCH(PackPanels)(weights, strides, flip, shape, packed);
}

void Multiply(const void* lhs, int64_t stride, int64_t rows, const PackedMatrix& weights,
              void* sums) {
  if (weights.depth == 0) {
    std::memset(sums, 0, rows * weights.padded_columns() * 4);
    return;
  }
  HWY_DYNAMIC_DISPATCH(MultiplyRows)(lhs, stride, rows, weights, sums);
}

void Exp(const float* in, int64_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(ExpRow)(in, count, out);
}

void Logistic(const float* in, int64_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(LogisticRow)(in, count, out);
}

void Tanh(const float* in, int64_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(TanhRow)(in, count, out);
}

void Gelu(const float* in, int64_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(GeluRow)(in, count, out);
}

}  // namespace gearbox::compute
#endif
