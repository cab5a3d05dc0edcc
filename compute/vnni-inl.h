// Products of bytes with AVX-512 VNNI, which multiplies and adds four pairs in each lane: four
// times the rate of floats. At that rate a second pass over the sums would show, so tiles rescale
// their own.

struct ByteDots {
  using Left = uint8_t;
  using Lane = int8_t;
  using Sum = Ints;
  static constexpr bool kHasZeroPoint = true;

  // Highway has this only in a further target, which would be another copy of every kernel.
  template <class Unsigned, class Signed>
  static HWY_INLINE Sum Add(Sum sum, Unsigned left, Signed weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(weights.raw));
    return sum;
  }
};

struct ByteSums {
  using Element = uint8_t;
  using Result = int32_t;
  using Sum = Ints;
  static constexpr int kDepthStep = 4;

  static HWY_INLINE Sum Start(const int32_t* bias) { return hn::LoadU(kI32, bias); }
  static HWY_INLINE Ints Load(const GemmParams& /*gemm*/, const uint8_t* weights) {
    return hn::BitCast(kI32, hn::LoadU(hn::ScalableTag<uint8_t>(), weights));
  }
  static HWY_INLINE Ints Broadcast(const uint8_t* a) {
    int32_t four;
    std::memcpy(&four, a, sizeof(four));
    return hn::Set(kI32, four);
  }
  static HWY_INLINE void Add(Sum& sum, Ints a, Ints b) { sum = ByteDots::Add(sum, a, b); }

  template <int kRows, int kVectors>
  static HWY_INLINE void Finish(const GemmParams& gemm, int row, const int* starts, Sum* sums) {
    if (const int32_t* terms = gemm.row_terms) {
      HWY_UNROLL(24)
      for (int i = 0; i < kRows * kVectors; ++i) {
        sums[i] = hn::Add(sums[i], hn::Set(kI32, terms[row + i / kVectors]));
      }
    }
    if (gemm.dequantization.scales != nullptr) {
      return FinishAsFloats<kRows, kVectors>(gemm, row, starts, sums);
    }
    if (gemm.rescaling.scales == nullptr) {
      auto* out = static_cast<int32_t*>(gemm.out);
      return ForEachSum<kRows, kVectors>(gemm, row, starts, sums,
                                         [out](Sum sum, ptrdiff_t at)
                                             HWY_ATTR { hn::StoreU(sum, kI32, out + at); });
    }
    const Rescaler rescaler(gemm.rescaling);
    Floats scaled[kRows * kVectors];
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) {
      const Floats scales = LoadFloats(gemm.rescaling.scales + starts[i % kVectors]);
      scaled[i] = rescaler.Scale(hn::ConvertTo(kF32, sums[i]), scales);
    }
    const auto store_all = [&](auto* out) HWY_ATTR {
      const size_t count = HWY_MIN(gemm.columns, kLanes);
      ForEachSum<kRows, kVectors>(gemm, row, starts, scaled, [&](Floats x, ptrdiff_t at) HWY_ATTR {
        const hn::Rebind<std::remove_pointer_t<decltype(out)>, decltype(kF32)> tag;
        const auto stored = rescaler.Encode(tag, x);
        if constexpr (kVectors == 1) return hn::StoreN(stored, tag, out + at, count);
        hn::StoreU(stored, tag, out + at);
      });
    };
    if (gemm.rescaling.format.encoding == Encoding::kFloat32) {
      return store_all(static_cast<float*>(gemm.out));
    }
    store_all(static_cast<uint8_t*>(gemm.out));
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void FinishAsFloats(const GemmParams& gemm, int row, const int* starts,
                                        const Sum* sums) {
    const Dequantization& how = gemm.dequantization;
    Floats reals[kRows * kVectors];
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) {
      const RowScale& scale = how.row_scales[(row + i / kVectors) * how.row_scales_stride];
      const int column = starts[i % kVectors];
      const Ints excess =
          hn::Mul(hn::LoadU(kI32, how.weight_sums + column), hn::Set(kI32, scale.zero_point));
      reals[i] = ToReal(how, hn::Sub(sums[i], excess), scale.step, column);
    }
    FloatSums::Store<kRows, kVectors>(gemm, how.limits, row, starts, reals);
  }

  static const uint8_t* Panel(const GemmParams& gemm, int64_t offset, int64_t /*count*/) {
    return static_cast<const uint8_t*>(gemm.weights) + offset;
  }
};

void SumRows(const GemmParams& shared, int32_t* terms) {
  const GemmParams gemm = shared;
  const hn::FixedTag<uint8_t, 16> bytes;
  const hn::FixedTag<uint64_t, 2> halves;
  const int last = (gemm.depth - 1) / 16 * 16;
  const auto tail = hn::FirstN(bytes, gemm.depth - last);
  for (int row = 0; row < gemm.rows; ++row) {
    auto sums = hn::Zero(halves);
    for (int segment = 0; segment < gemm.segments; ++segment) {
      const uint8_t* run = static_cast<const uint8_t*>(gemm.a) + gemm.row_offsets[row] +
                           gemm.segment_offsets[segment];
      HWY_UNROLL(1)
      for (int at = 0; at < last; at += 16) {
        sums = hn::Add(sums, hn::SumsOf8(hn::LoadU(bytes, run + at)));
      }
      sums = hn::Add(sums, hn::SumsOf8(hn::MaskedLoad(tail, bytes, run + last)));
    }
    terms[row] = static_cast<int32_t>(hn::ReduceSum(halves, sums) * gemm.weight_offset);
  }
}
