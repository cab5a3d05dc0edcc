// Products of 16-bit floats with Arm's extensions. Both kinds give sums that are floats.
//
// Bfloat16 runs at twice the rate of floats, and at four times in wide steps. Float16 runs at twice
// the rate, but only if it also adds in float16. Such sums would soon lose their digits, so a tile
// adds them to its floats every so many steps, and starts them again.

struct BFloat16Steps {
  static constexpr int kStepBytes = 4;
  static constexpr int kLanesInStep = 1;

  template <int kLane, class Left>
  static HWY_INLINE void Add(Floats& sum, Left left, Words right) {
    asm volatile(GEARBOX_WITH_EXTENSION("bf16") "bfdot %0.4s, %1.8h, %2.2h[%3]"
                 : "+w"(sum.raw)
                 : "w"(right.raw), "w"(left), "n"(kLane));
  }
};

struct WideBFloat16Steps {
  static constexpr int kStepBytes = 8;

  static HWY_INLINE void Add(Floats& sum, Bytes rows, Bytes columns) {
    asm volatile(GEARBOX_WITH_EXTENSION("bf16") "bfmmla %0.4s, %1.8h, %2.8h"
                 : "+w"(sum.raw)
                 : "w"(rows.raw), "w"(columns.raw));
  }
};

struct WideBFloat16Sums : BFloat16Sums {
  using Steps = WideBFloat16Steps;
};

struct HalfSteps {
  static constexpr int kStepBytes = 2;
  static constexpr int kLanesInStep = 1;
  static constexpr int kMostSteps = 128;

  template <int kLane, class Left>
  static HWY_INLINE void Add(Words& sum, Left left, Words right) {
    asm volatile(GEARBOX_WITH_EXTENSION("fp16") "fmla %0.8h, %1.8h, %2.h[%3]"
                 : "+w"(sum.raw)
                 : "w"(right.raw), "x"(left), "n"(kLane));
  }

  // A vector of halves stands for two of the tile's. If there is no second, it is half empty.
  template <int kRows, int kVectors>
  static HWY_INLINE void AddSegments(const GemmParams& gemm, Floats* sums,
                                     const uint8_t* const* rows, const uint16_t* weights) {
    constexpr int kWide = (kVectors + 1) / 2;
    const auto next = [&weights](int v) HWY_ATTR {
      const auto* from = reinterpret_cast<const int16_t*>(weights);
      const bool is_whole = 2 * v + 1 < kVectors;
      weights += is_whole ? 2 * kLanes : kLanes;
      return is_whole ? LoadInPlace(kI16, from)
                      : hn::ZeroExtendVector(kI16, hn::LoadU(kNarrowWords, from));
    };
    for (int segment = 0, done = 0; segment < gemm.segments;) {
      Words halves[kRows * kWide];
      HWY_UNROLL(24) for (Words& sum : halves) sum = hn::Zero(kI16);
      for (int room = kMostSteps; room > 0 && segment < gemm.segments;) {
        const int count = HWY_MIN(room, gemm.depth - done);
        AddRun<HalfSteps, kRows, kWide>(
            halves, rows, kStepBytes * (ptrdiff_t{gemm.segment_offsets[segment]} + done), count,
            kStepBytes, next);
        room -= count;
        if ((done += count) == gemm.depth) done = 0, ++segment;
      }
      HWY_UNROLL(24)
      for (int i = 0; i < kRows * kVectors; ++i) {
        const Words both = halves[i / kVectors * kWide + i % kVectors / 2];
        const auto four = i % kVectors % 2 == 0 ? hn::LowerHalf(kNarrowWords, both)
                                                : hn::UpperHalf(kNarrowWords, both);
        const hn::Rebind<hwy::float16_t, decltype(kF32)> tag;
        sums[i] = hn::Add(sums[i], hn::PromoteTo(kF32, hn::BitCast(tag, four)));
      }
    }
  }
};

struct HalfSums : BFloat16Sums {
  using Steps = HalfSteps;
};
