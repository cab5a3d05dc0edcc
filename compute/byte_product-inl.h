// Products of bytes with VNNI or Arm's dot products, which multiply and add four pairs in each
// lane: four times the rate of floats. At that rate a second pass over the sums would show, so
// tiles rescale their own.

struct ByteDots {
  using Left = uint8_t;  // With kProductFlip.
  using Lane = int8_t;
  using Sum = Ints;
  using Steps = ByteSteps;

  // Highway has this only in a further target, which would be another copy of every kernel.
  template <class LeftBytes, class SignedBytes>
  static HWY_INLINE Sum Add(Sum sum, LeftBytes left, SignedBytes weights) {
#if GEARBOX_NEON64
    asm(GEARBOX_WITH_EXTENSION("dotprod") "sdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(left.raw), "w"(weights.raw));
#elif HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(weights.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(weights.raw));
#endif
    return sum;
  }
};

// Rescales four vectors of sums into one of bytes. Narrowing saturates, so only narrower limits
// need instructions of their own. kAreSmall is Rescaling::sums_are_small.
template <bool kAreSmall>
class BytePacker {
 public:
  explicit HWY_INLINE BytePacker(const Rescaling& how)
      : zero_point_(hn::Set(kI16, static_cast<int16_t>(how.format.zero_point - kProductFlip))),
        min_(ToByte(how.limits.min, how.format)),
        max_(ToByte(how.limits.max, how.format)),
        flip_(hn::Set(kU8, how.format.flip ^ kProductFlip)),
        needs_finishing_(!kIsArm64 || how.format.flip != kProductFlip ||
                         how.limits.max - how.limits.min < 255) {}

  // No scale is above 1, so the result fits. On x86, Highway's conversion would check that.
  static HWY_INLINE Ints Scale(Ints sums, Floats scales) {
    if constexpr (kAreSmall) {
      const Floats exact = hn::Sub(hn::BitCast(kF32, sums), Splat(kRounder));
      return hn::BitCast(kI32, hn::Add(hn::Mul(exact, scales), Splat(kRounder)));
    }
    const Floats scaled = hn::Mul(hn::ConvertTo(kF32, sums), scales);
#if GEARBOX_NEON64
    return Ints(vcvtnq_s32_f32(scaled.raw));
#else
    asm("vcvtps2dq %1, %0" : "=v"(sums.raw) : "v"(scaled.raw));
    return sums;
#endif
  }

  // Each block of 16 bytes gets four from the same block of each vector.
  HWY_INLINE Bytes Narrow(const Ints* steps) const {
    const auto pair = [this](Ints a, Ints b) HWY_ATTR {
      if constexpr (kAreSmall) return hn::Add(LowWords(a, b), zero_point_);
      return hn::SaturatedAdd(hn::ReorderDemote2To(kI16, a, b), zero_point_);
    };
    return hn::BitCast(
        kU8, hn::ReorderDemote2To(Tag(), pair(steps[0], steps[1]), pair(steps[2], steps[3])));
  }

  // Applies the limits and the flip to what Narrow() gave.
  template <int kCount>
  HWY_INLINE void Finish(Bytes* narrowed) const {
    if (!needs_finishing_) return;
    HWY_UNROLL(6)
    for (int i = 0; i < kCount; ++i) {
      const auto limited = hn::Clamp(hn::BitCast(Tag(), narrowed[i]), min_, max_);
      narrowed[i] = hn::Xor(hn::BitCast(kU8, limited), flip_);
    }
  }

  // Puts each vector's bytes together.
  static HWY_INLINE Bytes InOrder(Bytes narrowed) {
    constexpr int kBlocks = kLanes / 4;
    if constexpr (kBlocks == 1) return narrowed;
    const Ints place = hn::Iota(kI32, 0);
    const Ints source = hn::Add(hn::ShiftLeft<2>(hn::And(place, hn::Set(kI32, kBlocks - 1))),
                                hn::ShiftRight<kBlocks / 2>(place));
    return hn::BitCast(
        kU8, hn::TableLookupLanes(hn::BitCast(kI32, narrowed), hn::IndicesFromVec(kI32, source)));
  }

 private:
  using Tag = hn::ScalableTag<std::conditional_t<kIsArm64, int8_t, uint8_t>>;

  static HWY_INLINE hn::Vec<Tag> ToByte(float steps, Format format) {
    const int number = static_cast<int>(steps) + format.zero_point - kProductFlip;
    return hn::Set(Tag(), static_cast<hn::TFromD<Tag>>(number));
  }

  Words zero_point_;
  hn::Vec<Tag> min_;
  hn::Vec<Tag> max_;
  Bytes flip_;
  bool needs_finishing_;
};

struct ByteSums {
  using Element = uint8_t;
  using Result = int32_t;
  using Sum = Ints;
  using Steps = ByteSteps;
  static constexpr int kColumns = kLanes;
  static constexpr int kDepthStep = 4;

  static HWY_INLINE Sum Start(const int32_t* bias) { return hn::LoadU(kI32, bias); }
  static HWY_INLINE Ints Load(const GemmParams& /*gemm*/, const uint8_t* weights) {
    return hn::BitCast(kI32, LoadInPlace(kU8, weights));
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
    if (kIsArm64 && gemm.rescaling.sums_are_small)
      return FinishAsBytes<kRows, kVectors, kIsArm64>(gemm, row, starts, sums);
    FinishAsBytes<kRows, kVectors, false>(gemm, row, starts, sums);
  }

  template <int kRows, int kVectors, bool kAreSmall>
  static HWY_INLINE void FinishAsBytes(const GemmParams& gemm, int row, const int* starts,
                                       const Sum* sums) {
    constexpr int kCount = kRows * kVectors;
    const BytePacker<kAreSmall> packer(gemm.rescaling);
    Bytes packed[(kCount + 3) / 4];
    HWY_UNROLL(6)
    for (int first = 0; first < kCount; first += 4) {
      Ints steps[4];
      for (int i = 0; i < 4; ++i) {
        const int index = HWY_MIN(first + i, kCount - 1);
        steps[i] =
            packer.Scale(sums[index], LoadFloats(gemm.rescaling.scales + starts[index % kVectors]));
      }
      packed[first / 4] = packer.InOrder(packer.Narrow(steps));
    }
    packer.template Finish<(kCount + 3) / 4>(packed);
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
    // Copies, or each step that keeps its order would load them again.
    const Dequantization how = gemm.dequantization;
    int columns[kVectors];
    Ints weight_sums[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      columns[v] = starts[v];
      weight_sums[v] = hn::LoadU(kI32, how.weight_sums + columns[v]);
    }
    const RowScale* const scales = how.row_scales + row * how.row_scales_stride;
    // In two passes, since the operands of both would not fit the registers.
    Floats reals[kRows * kVectors];
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r) {
      const Ints zero_point =
          hn::Set(kI32, scales[r * how.row_scales_stride].zero_point - kProductFlip);
      HWY_UNROLL(4)
      for (int v = 0, i = r * kVectors; v < kVectors; ++v, ++i) {
        reals[i] = hn::BitCast(kF32, hn::Sub(sums[i], hn::Mul(weight_sums[v], zero_point)));
        KeepOrderOnArm(reals[i]);
      }
    }
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) {
      reals[i] = ToReal(how, hn::BitCast(kI32, reals[i]),
                        scales[i / kVectors * how.row_scales_stride].step, columns[i % kVectors]);
    }
    FloatSums::Store<kRows, kVectors>(gemm, how.limits, row, starts, reals);
  }

  static const uint8_t* Panel(const GemmParams& gemm, int64_t offset, int64_t /*count*/) {
    return static_cast<const uint8_t*>(gemm.weights) + offset;
  }
};

#if GEARBOX_NEON64
struct WideByteSums : ByteSums {
  using Steps = WideByteSteps;
};
#endif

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
          sums[row] = ByteDots::Add(sums[row], LoadSome(kU8, rows[row] + at, gemm.depth - done),
                                    hn::Set(kU8, 1));
        }
      }
    }
    StoreSome(hn::Mul(AddLanesOfFour(kI32, sums), hn::Set(four, gemm.weight_offset)), four,
              terms + first, count);
  }
}
