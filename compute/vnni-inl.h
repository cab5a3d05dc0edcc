// Products of bytes with VNNI, which multiplies and adds four pairs in each lane: four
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
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(weights.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(weights.raw));
#endif
    return sum;
  }
};

// Rescales four vectors of sums into one of bytes. Narrowing saturates, so it does the limiting
// too.
class BytePacker {
 public:
  explicit HWY_INLINE BytePacker(const Rescaling& how)
      : zero_point_(hn::Set(kI16, static_cast<int16_t>(how.format.zero_point))),
        min_(hn::Set(
            kU8, static_cast<uint8_t>(static_cast<int>(how.limits.min) + how.format.zero_point))),
        max_(hn::Set(
            kU8, static_cast<uint8_t>(static_cast<int>(how.limits.max) + how.format.zero_point))),
        flip_(hn::Set(kU8, how.format.flip)) {}

  // No scale is above 1, so the result fits. Highway's conversion would check that.
  static HWY_INLINE Ints Scale(Ints sums, Floats scales) {
    asm("vcvtps2dq %1, %0" : "=v"(sums.raw) : "v"(hn::Mul(hn::ConvertTo(kF32, sums), scales).raw));
    return sums;
  }

  // Each block of 16 bytes gets four from the same block of each vector.
  HWY_INLINE Bytes Narrow(const Ints* steps) const {
    const auto pair = [this](Ints a, Ints b) HWY_ATTR {
      return hn::SaturatedAdd(hn::ReorderDemote2To(kI16, a, b), zero_point_);
    };
    const Bytes all = hn::ReorderDemote2To(kU8, pair(steps[0], steps[1]), pair(steps[2], steps[3]));
    return hn::Xor(hn::Clamp(all, min_, max_), flip_);
  }

  // With each vector's bytes together.
  HWY_INLINE Bytes NarrowInOrder(const Ints* steps) const {
    constexpr int kBlocks = kLanes / 4;
    const Ints place = hn::Iota(kI32, 0);
    const Ints source = hn::Add(hn::ShiftLeft<2>(hn::And(place, hn::Set(kI32, kBlocks - 1))),
                                hn::ShiftRight<kBlocks / 2>(place));
    return hn::BitCast(kU8, hn::TableLookupLanes(hn::BitCast(kI32, Narrow(steps)),
                                                 hn::IndicesFromVec(kI32, source)));
  }

 private:
  Words zero_point_;
  Bytes min_;
  Bytes max_;
  Bytes flip_;
};

struct ByteSums {
  using Element = uint8_t;
  using Result = int32_t;
  using Sum = Ints;
  static constexpr int kColumns = kLanes;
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
    FinishAsBytes<kRows, kVectors>(gemm, row, starts, sums);
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void FinishAsBytes(const GemmParams& gemm, int row, const int* starts,
                                       const Sum* sums) {
    constexpr int kCount = kRows * kVectors;
    const BytePacker packer(gemm.rescaling);
    Bytes packed[(kCount + 3) / 4];
    HWY_UNROLL(6)
    for (int first = 0; first < kCount; first += 4) {
      Ints steps[4];
      for (int i = 0; i < 4; ++i) {
        const int index = HWY_MIN(first + i, kCount - 1);
        steps[i] = BytePacker::Scale(sums[index],
                                     LoadFloats(gemm.rescaling.scales + starts[index % kVectors]));
      }
      packed[first / 4] = packer.NarrowInOrder(steps);
    }
    auto* const out = static_cast<uint8_t*>(gemm.out);
    if (kVectors == 4 && starts[3] - starts[0] == 3 * kLanes) {
      return ForEachSum<kRows, 1>(gemm, row, starts, packed,
                                  [out](Bytes bytes, ptrdiff_t at)
                                      HWY_ATTR { hn::StoreU(bytes, kU8, out + at); });
    }
    hn::Vec<decltype(kNarrowBytes)> quarters[(kCount + 3) / 4 * 4];
    HWY_UNROLL(12)
    for (int i = 0; i < kCount; i += 2) {
      const hn::Half<decltype(kU8)> tag;
      const auto half =
          i % 4 == 0 ? hn::LowerHalf(tag, packed[i / 4]) : hn::UpperHalf(tag, packed[i / 4]);
      quarters[i] = hn::LowerHalf(kNarrowBytes, half);
      quarters[i + 1] = hn::UpperHalf(kNarrowBytes, half);
    }
    const size_t count = HWY_MIN(gemm.columns, kLanes);
    ForEachSum<kRows, kVectors>(gemm, row, starts, quarters,
                                [=](auto bytes, ptrdiff_t at) HWY_ATTR {
                                  if (kVectors == 1 && StoresPartly(kLanes))
                                    return hn::StoreN(bytes, kNarrowBytes, out + at, count);
                                  hn::StoreU(bytes, kNarrowBytes, out + at);
                                });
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

// Four rows at a time, which share the adding up of their lanes.
void SumRows(const GemmParams& shared, int32_t* terms) {
  const GemmParams gemm = shared;
  const hn::FixedTag<int32_t, 4> four;
  for (int first = 0; first < gemm.rows; first += 4) {
    const int count = HWY_MIN(gemm.rows - first, 4);
    const uint8_t* rows[4];
    Ints sums[4];
    for (int row = 0; row < 4; ++row) {
      rows[row] =
          static_cast<const uint8_t*>(gemm.a) + gemm.row_offsets[first + HWY_MIN(row, count - 1)];
      sums[row] = hn::Zero(kI32);
    }
    for (int segment = 0; segment < gemm.segments; ++segment) {
      HWY_UNROLL(1)
      for (int done = 0; done < gemm.depth; done += 4 * kLanes) {
        const ptrdiff_t at = gemm.segment_offsets[segment] + done;
        for (int row = 0; row < 4; ++row) {
          const auto eights = hn::SumsOf8(LoadSome(kU8, rows[row] + at, gemm.depth - done));
          sums[row] = hn::Add(sums[row], hn::BitCast(kI32, eights));
        }
      }
    }
    StoreSome(hn::Mul(AddLanesOfFour(kI32, sums), hn::Set(four, gemm.weight_offset)), four,
              terms + first, count);
  }
}
