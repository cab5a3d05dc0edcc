// Products of bfloat16 with AVX-512 or Arm, which multiply two pairs in each lane and add them to
// a float: twice the rate of floats, from weights of half the size. A bfloat16 has the range of a
// float and 8 bits of precision, so nothing overflows and no scale is needed.
//
// Highway has these instructions only in a further target, which would be another copy of every
// kernel.

struct BFloat16Steps;

struct BFloat16Sums : FloatSums {
  using Element = uint16_t;
  using Steps = BFloat16Steps;
  static constexpr int kDepthStep = 2;

  static HWY_INLINE Words Load(const GemmParams& /*gemm*/, const uint16_t* weights) {
    return LoadInPlace(kI16, reinterpret_cast<const int16_t*>(weights));
  }
#if HWY_ARCH_X86
  static HWY_INLINE Words Broadcast(const uint16_t* a) {
    return BroadcastStep(reinterpret_cast<const int16_t*>(a));
  }
  static HWY_INLINE void Add(Floats& sum, Words a, Words b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }
#endif

  static const uint16_t* Panel(const GemmParams& gemm, int64_t offset, int64_t /*count*/) {
    return static_cast<const uint16_t*>(gemm.weights) + offset;
  }
};

// Rounds ties to even.
HWY_INLINE Words ToBFloat16(Floats lower, Floats upper) {
  Words both;
#if HWY_ARCH_X86
  asm("vcvtne2ps2bf16 %2, %1, %0" : "=v"(both.raw) : "v"(upper.raw), "v"(lower.raw));
#else
  asm(GEARBOX_WITH_EXTENSION("bf16") "bfcvtn %0.4h, %1.4s\nbfcvtn2 %0.8h, %2.4s"
      : "=&w"(both.raw)
      : "w"(lower.raw), "w"(upper.raw));
#endif
  return both;
}

void NarrowToBFloat16(const float* in, int64_t count, void* out) {
  auto* to = static_cast<int16_t*>(out);
  constexpr int kStep = 2 * kLanes;
  HWY_UNROLL(2)
  for (; count >= kStep; count -= kStep, in += kStep, to += kStep) {
    hn::StoreU(ToBFloat16(LoadFloats(in), LoadFloats(in + kLanes)), kI16, to);
  }
  if (count == 0) return;
  const Floats upper =
      count > kLanes ? hn::LoadN(kF32, in + kLanes, count - kLanes) : hn::Zero(kF32);
  hn::StoreN(ToBFloat16(hn::LoadN(kF32, in, count), upper), kI16, to, count);
}

#if HWY_ARCH_X86
// From [step][column] to [step / 2][column][2], with zeros to fill out both. Returns the end.
HWY_NOINLINE int16_t* NarrowInPairs(const float* in, ptrdiff_t stride, int depth, int columns,
                                    int16_t* out) {
  const auto by_turns =
      hn::IndicesFromVec(kI16, hn::Add(hn::ShiftRight<1>(hn::Iota(kI16, 0)),
                                       hn::OddEven(hn::Set(kI16, kLanes), hn::Zero(kI16))));
  const ptrdiff_t width = ptrdiff_t{VectorsFor(columns, kLanes)} * kLanes;
  const int pairs = (depth + 1) / 2;
  for (int column = 0; column < columns; column += kLanes) {
    const auto within = hn::FirstN(kF32, columns - column);
    const float* from = in + column;
    int16_t* to = out + ptrdiff_t{2} * column;
    const auto store = [&](Floats second) HWY_ATTR {
      const Words both = ToBFloat16(hn::MaskedLoad(within, kF32, from), second);
      hn::Store(hn::TableLookupLanes(both, by_turns), kI16, to);
    };
    HWY_UNROLL(2)
    for (int left = depth / 2; left > 0; --left, from += 2 * stride, to += 2 * width) {
      store(hn::MaskedLoad(within, kF32, from + stride));
    }
    if (depth % 2 != 0) store(hn::Zero(kF32));
  }
  return out + 2 * width * pairs;
}

// Rounding takes about a twentieth of the time of a product with a whole panel.
void RoundAndMultiply(const GemmParams& floats, char* scratch) {
  GemmParams gemm = floats;
  gemm.depth += floats.depth % 2;
  gemm.weights = scratch;
  int16_t* const left =
      NarrowInPairs(static_cast<const float*>(floats.weights), floats.columns, floats.depth,
                    floats.columns, reinterpret_cast<int16_t*>(scratch));
  const int padded_rows = VectorsFor(floats.rows, kLanes) * kLanes;
  auto* const offsets = reinterpret_cast<int32_t*>(left + ptrdiff_t{padded_rows} * gemm.depth);
  const auto* const a = static_cast<const float*>(floats.a);
  if (floats.step_stride == 1) {
    for (int row = 0; row < floats.rows; ++row) {
      offsets[row] = row * gemm.depth;
      left[offsets[row] + gemm.depth - 1] = 0;
      NarrowToBFloat16(a + floats.row_offsets[row], floats.depth, left + offsets[row]);
    }
  } else {
    NarrowInPairs(a + floats.row_offsets[0], floats.step_stride, floats.depth, floats.rows, left);
    for (int row = 0; row < floats.rows; ++row) offsets[row] = 2 * row;
    gemm.step_stride = padded_rows;
  }
  gemm.a = left;
  gemm.row_offsets = offsets;
  Multiply<BFloat16Sums>(gemm);
}
#endif
