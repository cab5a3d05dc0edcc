// What all kernels share: vector types, loops over rows of any length, and the exponential.

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kF32;
constexpr hn::ScalableTag<int32_t> kI32;
constexpr hn::ScalableTag<int16_t> kI16;
constexpr hn::ScalableTag<uint8_t> kU8;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(kF32));
static_assert(kLanes <= kMaxLanes);

using Floats = hn::Vec<decltype(kF32)>;
using Ints = hn::Vec<decltype(kI32)>;
using Bytes = hn::Vec<decltype(kU8)>;
using Words = hn::Vec<decltype(kI16)>;

#undef GEARBOX_NEON64
#define GEARBOX_NEON64 (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON_WITHOUT_AES)
// Goes before an instruction of an extension, in assembly. GNU's assembler needs the base too.
#undef GEARBOX_WITH_EXTENSION
#if HWY_COMPILER_CLANG
#define GEARBOX_WITH_EXTENSION(name) ".arch_extension " name "\n"
#else
#define GEARBOX_WITH_EXTENSION(name) ".arch armv8.2-a+" name "\n"
#endif

HWY_INLINE Floats Splat(float value) { return hn::Set(kF32, value); }
HWY_INLINE Floats LoadFloats(const float* from) { return hn::LoadU(kF32, from); }
HWY_INLINE void StoreFloats(Floats value, float* to) { hn::StoreU(value, kF32, to); }

// On Arm, compilers would join neighbouring loads into one instruction just before its use, and a
// core that runs in order would wait for it. This load stays where it is written.
template <class D>
HWY_INLINE hn::Vec<D> LoadInPlace(D tag, const hn::TFromD<D>* from) {
#if GEARBOX_NEON64
  using Unaligned __attribute__((aligned(1), may_alias)) = uint8x16_t;
  return hn::BitCast(tag, Bytes(*reinterpret_cast<const volatile Unaligned*>(from)));
#else
  return hn::LoadU(tag, from);
#endif
}

// Asks for a cache line, which may lie outside any array, to be brought into a level of the cache.
template <int kLevel = 1>
HWY_INLINE void Prefetch(const void* base, ptrdiff_t bytes_after) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): arithmetic on the pointer would be undefined.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + bytes_after),
                     0, 4 - kLevel);
}

// Each round separates even lanes from odd ones, which rotates the bits of every position by one.
HWY_INLINE void TransposeSquare(Floats (&square)[kLanes]) {
  HWY_UNROLL(4)
  for (int round = 1; round < kLanes; round *= 2) {
    Floats next[kLanes];
    HWY_UNROLL(8)
    for (int i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(kF32, square[2 * i + 1], square[2 * i]);
      next[i + kLanes / 2] = hn::ConcatOdd(kF32, square[2 * i + 1], square[2 * i]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kLanes; ++i) square[i] = next[i];
  }
}

// The totals of four vectors, side by side. They share most of their shuffles.
template <class D>
HWY_INLINE auto AddLanesOfFour(D tag, const hn::Vec<D>* sums) {
  const auto add_pair = [tag](auto a, auto b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(tag, a, b), hn::InterleaveUpper(tag, a, b));
  };
  // Each block of four lanes now has a share of each total.
  const auto blocks = add_pair(add_pair(sums[0], sums[2]), add_pair(sums[1], sums[3]));
  const auto add_halves = [](auto wide) HWY_ATTR {
    const hn::Half<hn::DFromV<decltype(wide)>> half;
    return hn::Add(hn::LowerHalf(half, wide), hn::UpperHalf(half, wide));
  };
#if HWY_MAX_BYTES == 64
  return add_halves(add_halves(blocks));
#elif HWY_MAX_BYTES == 32
  return add_halves(blocks);
#else
  static_cast<void>(add_halves);
  return blocks;
#endif
}

// Makes the compiler compute `value` here. With few registers, its own order would spill them.
HWY_INLINE void KeepOrder([[maybe_unused]] Floats& value) {
#if HWY_TARGET == HWY_AVX2
  asm volatile("" : "+x"(value.raw) : : "memory");
#endif
}

template <class V>
HWY_INLINE void KeepOrderOnArm([[maybe_unused]] V& value) {
#if GEARBOX_NEON64
  asm volatile("" : "+w"(value.raw));
#endif
}

// These let a NaN in `x` through. On x86 the order of operands does that; on Arm, Highway's Min and
// Max would drop it.
template <class V>
HWY_INLINE V AtLeast(V min, V x) {
#if GEARBOX_NEON64
  if constexpr (std::is_same_v<V, Floats>) return Floats(vmaxq_f32(min.raw, x.raw));
#endif
  return HWY_ARCH_X86 ? hn::Max(min, x) : hn::IfThenElse(hn::Lt(x, min), min, x);
}
template <class V>
HWY_INLINE V AtMost(V max, V x) {
#if GEARBOX_NEON64
  if constexpr (std::is_same_v<V, Floats>) return Floats(vminq_f32(max.raw, x.raw));
#endif
  return HWY_ARCH_X86 ? hn::Min(max, x) : hn::IfThenElse(hn::Gt(x, max), max, x);
}
template <class V>
HWY_INLINE V Limit(V x, V min, V max) {
  return AtMost(max, AtLeast(min, x));
}

// Skips open ends, since these instructions compete with multiplications for the same units.
template <int kCount>
HWY_INLINE void LimitAll(Floats* values, const Limits& limits) {
  if (limits.has_min()) {
    const Floats min = Splat(limits.min);
    HWY_UNROLL(24) for (int i = 0; i < kCount; ++i) values[i] = AtLeast(min, values[i]);
  }
  if (limits.has_max()) {
    const Floats max = Splat(limits.max);
    HWY_UNROLL(24) for (int i = 0; i < kCount; ++i) values[i] = AtMost(max, values[i]);
  }
}

// Calls `step` with the start of each vector of a row of at least kStep elements. The last vector
// overlaps the one before, so a step must not read what it writes.
template <int kStep = kLanes, typename Step>
HWY_INLINE void ForEachVector(int64_t count, const Step& step) {
  const int64_t last = count - kStep;
  for (int64_t at = 0;; at = HWY_MIN(at + kStep, last)) {
    step(at);
    if (at == last) return;
  }
}

// How many vectors a simple loop computes before it stores any. Their chains of instructions can
// then be interleaved, which a core that runs in order does not do by itself.
constexpr int kGroup = kIsArm64 ? 4 : 1;

template <int kCount, class Compute>
HWY_INLINE auto ComputeGroup(int64_t at, int64_t step, const Compute& compute) {
  std::array<decltype(compute(at)), kCount> group;
  HWY_UNROLL(4) for (int v = 0; v < kCount; ++v) group[v] = compute(at + v * step);
  return group;
}

template <class D, size_t kCount>
HWY_INLINE void StoreGroup(const std::array<hn::Vec<D>, kCount>& group, D tag, hn::TFromD<D>* out) {
  HWY_UNROLL(4)
  for (size_t v = 0; v < kCount; ++v) hn::StoreU(group[v], tag, out + v * hn::MaxLanes(D()));
}

// ForEachVector for work that stores what it computes: calls store(group, at), where the group has
// compute() of one vector or of kGroup.
template <int kStep = kLanes, class Compute, class Store>
HWY_INLINE void ForEachGroup(int64_t count, const Compute& compute, const Store& store) {
  if (kGroup > 1 && count >= kGroup * kStep) {
    return ForEachVector<kGroup * kStep>(
        count, [&](int64_t at) HWY_ATTR { store(ComputeGroup<kGroup>(at, kStep, compute), at); });
  }
  ForEachVector<kStep>(
      count, [&](int64_t at) HWY_ATTR { store(ComputeGroup<1>(at, kStep, compute), at); });
}

// Stores compute(at) for each vector of a row.
template <class D, class Compute>
HWY_INLINE void WriteRow(D tag, int64_t count, hn::TFromD<D>* out, const Compute& compute) {
  ForEachGroup<hn::MaxLanes(D())>(count, compute, [=](const auto& group, int64_t at) HWY_ATTR {
    StoreGroup(group, tag, out + at);
  });
}

// The same, for work in place: it computes the last kCount vectors first.
template <int kCount = 1, class D, typename Compute>
HWY_INLINE void FillRow(D tag, int64_t count, hn::TFromD<D>* out, const Compute& compute) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  const int64_t last = count - kCount * kStep;
  const auto tail = ComputeGroup<kCount>(last, kStep, compute);
  HWY_UNROLL(1)
  for (int64_t at = 0; at < last; at += kCount * kStep)
    StoreGroup(ComputeGroup<kCount>(at, kStep, compute), tag, out + at);
  StoreGroup(tail, tag, out + last);
}

// How many tiles of each size cover a count, in that order. They may overlap a little. A tile for
// every size would be faster by a percent or so, for three times the code.
struct Tiles {
  int large;
  int small;
  int single;
};

template <int kLarge, int kSmall>
HWY_INLINE Tiles CoverWithTiles(int count) {
  const int large = count / kLarge;
  const int rest = count % kLarge;
  if (count < kSmall) return {0, 0, count};
  if (rest <= 1) return {large, 0, rest};
  if (large > 0 && kLarge + rest <= 2 * kSmall) return {large - 1, 2, 0};
  if (rest <= kSmall) return {large, 1, 0};
  if (large > 0) return {large + 1, 0, 0};
  return rest == kSmall + 1 ? Tiles{0, 1, 1} : Tiles{0, 2, 0};
}

// For `count` lanes up to all. Some processors take many cycles for part of a vector.
template <class D>
HWY_INLINE hn::Vec<D> LoadSome(D tag, const hn::TFromD<D>* from, size_t count) {
  return HWY_LIKELY(count >= hn::Lanes(tag)) ? hn::LoadU(tag, from) : hn::LoadN(tag, from, count);
}
template <class D>
HWY_INLINE void StoreSome(hn::Vec<D> value, D tag, hn::TFromD<D>* to, size_t count) {
  HWY_LIKELY(count >= hn::Lanes(tag)) ? hn::StoreU(value, tag, to)
                                      : hn::StoreN(value, tag, to, count);
}

// The larger or the smaller, or NaN if either is.
template <bool kIsMax>
HWY_INLINE Floats Extreme(Floats a, Floats b) {
  if (GEARBOX_NEON64) return kIsMax ? AtLeast(a, b) : AtMost(a, b);
  return hn::IfThenElse(hn::IsNaN(a), a, kIsMax ? AtLeast(a, b) : AtMost(a, b));
}

// A row shorter than a vector, padded with zeros.
template <typename T>
struct ShortRow {
  ShortRow(const T* from, int64_t count) { std::memcpy(values, from, count * sizeof(T)); }

  T values[2 * kLanes] = {};
};

// The lanes of a row's last, overlapping vector that earlier vectors have not covered.
template <class D>
HWY_INLINE auto UncoveredLanes(D tag, int64_t count) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  return hn::Not(hn::FirstN(tag, kStep - 1 - (count - 1) % kStep));
}

// The numbers that bytes stand for, one for each lane of `tag`.
template <class D>
HWY_INLINE hn::Vec<D> LoadBytes(D tag, const uint8_t* bytes, Format format) {
  using Lane = hn::TFromD<D>;
  const auto wide = hn::PromoteTo(tag, hn::LoadU(hn::Rebind<uint8_t, D>(), bytes));
  return hn::Sub(hn::Xor(wide, hn::Set(tag, Lane{format.flip})),
                 hn::Set(tag, static_cast<Lane>(format.zero_point)));
}

// exp(x) for x <= 0, within 5e-7 of its value; zero where that would be subnormal.
HWY_INLINE Floats ExpOfNegative(Floats x) {
  // x = n ln 2 + r. The low bits of `biased` are the exponent field of 2^n.
  const Floats bias = Splat(kRounder + 127);
  const Floats biased = hn::MulAdd(x, Splat(1.44269504F), bias);
  const Floats power = hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kI32, biased)));
  const Floats n = hn::Sub(biased, bias);
  const Floats r = hn::NegMulAdd(n, Splat(0.693147181F), x);
  // A minimax fit of exp(r) for |r| <= ln 2 / 2.
  Floats sum = hn::MulAdd(Splat(0.00829031318F), r, Splat(0.0418979302F));
  sum = hn::MulAdd(sum, r, Splat(0.166676357F));
  sum = hn::MulAdd(sum, r, Splat(0.499991506F));
  sum = hn::MulAdd(sum, r, Splat(0.999999702F));
  return hn::IfThenZeroElse(hn::Lt(x, Splat(-87.3F)), hn::MulAdd(sum, hn::Mul(r, power), power));
}

// By Abramowitz and Stegun's 7.1.28, erfc(z) is within 3e-7 of a sextic in z to the power of -16.
HWY_INLINE Floats Gelu(Floats x) {
  const Floats size = AtMost(Splat(10), hn::Abs(x));
  const Floats z = hn::Mul(size, Splat(0.707106781F));
  Floats power = hn::MulAdd(Splat(0.0000430638F), z, Splat(0.0002765672F));
  for (const float term : {0.0001520143F, 0.0092705272F, 0.0422820123F, 0.0705230784F, 1.0F}) {
    power = hn::MulAdd(power, z, Splat(term));
  }
  for (int squaring = 0; squaring < 4; ++squaring) power = hn::Mul(power, power);
  return hn::NegMulAdd(Splat(0.5F), hn::Div(size, power), hn::Max(hn::Zero(kF32), x));
}
