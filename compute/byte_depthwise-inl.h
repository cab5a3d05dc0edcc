// Depthwise convolution of bytes with dot products. The instruction adds four products in each
// lane, but neighbouring bytes belong to different channels. So the bytes under a column of the
// window, from four rows, are first interleaved. Each column is prepared once, and serves all the
// windows that hold it, whose sums wait in registers. Interleaving reorders the channels, and
// narrowing the results to bytes puts them back.

// One column of four rows, as four vectors.
HWY_INLINE void InterleaveRows(const Bytes (&rows)[4], Words (&quads)[4]) {
  const auto lower = [](Bytes a, Bytes b)
                         HWY_ATTR { return hn::BitCast(kI16, hn::InterleaveLower(kU8, a, b)); };
  const auto upper = [](Bytes a, Bytes b)
                         HWY_ATTR { return hn::BitCast(kI16, hn::InterleaveUpper(kU8, a, b)); };
  const Words pairs[4] = {lower(rows[0], rows[1]), lower(rows[2], rows[3]), upper(rows[0], rows[1]),
                          upper(rows[2], rows[3])};
  for (int half = 0; half < 4; half += 2) {
    quads[half] = hn::InterleaveLower(kI16, pairs[half], pairs[half + 1]);
    quads[half + 1] = hn::InterleaveUpper(kI16, pairs[half], pairs[half + 1]);
  }
}

HWY_INLINE void AddProducts(Ints (&sums)[4], const Words (&quads)[4], const int8_t* weights) {
#if GEARBOX_NEON64
  const hn::ScalableTag<int8_t> tag;
  const auto taps =
      ComputeGroup<4>(0, 16, [=](int64_t at) { return LoadInPlace(tag, weights + at); });
  for (int v = 0; v < 4; ++v) sums[v] = ByteDots::Add(sums[v], quads[v], taps[v]);
  // Or the compiler would put off the products, and spill their operands.
  for (Ints& sum : sums) KeepOrderOnArm(sum);
#else
  for (int v = 0; v < 4; ++v, weights += 64) {
    // The compiler cannot fold a load into an instruction that it does not know.
    asm("vpdpbusd %2, %1, %0"
        : "+v"(sums[v].raw)
        : "v"(quads[v].raw), "m"(*reinterpret_cast<const int8_t(*)[64]>(weights)));
  }
#endif
}

// Loads and stores a vector that kRows rows of output share.
template <int kRows>
class SharedVector {
 public:
#if GEARBOX_NEON64
  explicit HWY_INLINE SharedVector(int /*channels*/) {}

  HWY_INLINE Bytes Load(const ByteDepthwiseRun& run, int tap, ptrdiff_t at) const {
    if constexpr (kRows == 1) return hn::LoadU(kU8, run.rows[0].in[tap] + at);
    return hn::Combine(kU8, hn::LoadU(Half(), run.rows[1].in[tap] + at),
                       hn::LoadU(Half(), run.rows[0].in[tap] + at));
  }
  HWY_INLINE void Store(const ByteDepthwiseRun& run, Bytes all, ptrdiff_t at) const {
    if constexpr (kRows == 1) return hn::StoreU(all, kU8, run.rows[0].out + at);
    hn::StoreU(hn::LowerHalf(Half(), all), Half(), run.rows[0].out + at);
    hn::StoreU(hn::UpperHalf(Half(), all), Half(), run.rows[1].out + at);
  }

 private:
  using Half = hn::Full64<uint8_t>;
#else
  explicit HWY_INLINE SharedVector(int channels) {
    for (int row = 0; row < kRows; ++row) {
      parts_[row] =
          hn::AndNot(hn::FirstN(kU8, row * kPart), hn::FirstN(kU8, row * kPart + channels));
    }
  }

  HWY_INLINE Bytes Load(const ByteDepthwiseRun& run, int tap, ptrdiff_t at) const {
    Bytes all = hn::MaskedLoad(parts_[0], kU8, run.rows[0].in[tap] + at);
    for (int row = 1; row < kRows; ++row)
      all = hn::MaskedLoadOr(all, parts_[row], kU8, Shifted(run.rows[row].in[tap] + at, row));
    return all;
  }
  HWY_INLINE void Store(const ByteDepthwiseRun& run, Bytes all, ptrdiff_t at) const {
    for (int row = 0; row < kRows; ++row)
      hn::BlendedStore(all, parts_[row], kU8, Shifted(run.rows[row].out + at, row));
  }

 private:
  static constexpr int kPart = 4 * kLanes / kRows;

  // Where a whole vector would begin, whose part for the row begins at `pointer`.
  template <typename T>
  static HWY_INLINE T* Shifted(T* pointer, uintptr_t row) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside the array.
    return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(pointer) - row * kPart);
  }

  hn::Mask<decltype(kU8)> parts_[kRows];
#endif
};

// A window of kTaps columns has at most as many rows.
template <int kTaps, int kStride, int kRounds, int kRows, bool kAreSmall>
HWY_NOINLINE void SlideBytes(const ByteDepthwiseRun& shared) {
  // How many windows are open at once.
  constexpr int kOpen = (kTaps + kStride - 1) / kStride;
  // How many columns of a step come after the one that ends a window.
  constexpr int kLate = kOpen * kStride - kTaps;
  const ByteDepthwiseRun run = shared;
  const SharedVector<kRows> vector(run.channels);
  const BytePacker<kAreSmall> packer(run.rescaling);
  const uint8_t flip = run.input_format.flip ^ kProductFlip;
  const Bytes padding =
      hn::Set(kU8, static_cast<uint8_t>(run.input_format.zero_point ^ run.input_format.flip));
  // The oldest window comes first.
  Ints sums[kOpen][4];
  for (auto& window : sums) {
    for (Ints& sum : window) sum = hn::Zero(kI32);
  }
  ptrdiff_t position = run.start - kLate * run.step;
  ptrdiff_t out_at = run.first_channel + run.first_pixel * run.pitch;
  // Unrolling spares the moves from window to window, which cost Arm as much as products do.
  HWY_UNROLL(kIsArm64 ? kOpen : 1)
  for (int pixel = 1 - kOpen; pixel < run.out_pixels; ++pixel) {
    for (int v = 0; v < 4; ++v) sums[kOpen - 1][v] = LoadInPlace(kI32, run.bias + v * kLanes);
    HWY_UNROLL(2)
    for (int column = 0; column < kStride; ++column, position += run.step) {
      const bool is_inside = static_cast<size_t>(position) < static_cast<size_t>(run.input_pixels);
      Bytes rows[(kTaps + 3) / 4][4];
      const auto each_row = [&rows](const auto& value_of) HWY_ATTR {
        HWY_UNROLL(8)
        for (int row = 0; row < (kTaps + 3) / 4 * 4; ++row) {
          // The rows that fill out a pass have weights of zero.
          rows[row / 4][row % 4] = row < kTaps ? value_of(row) : rows[row / 4][0];
        }
      };
      if (HWY_LIKELY(is_inside)) {
        const ptrdiff_t at = run.first_channel + position * run.pitch;
        each_row([&](int row) HWY_ATTR { return vector.Load(run, row, at); });
      } else {
        Bytes filled = padding;
        KeepOrderOnArm(filled);  // So that it stays a branch, like the one below.
        each_row([&](int /*row*/) HWY_ATTR { return filled; });
      }
      if (!kIsArm64 || flip != 0) {
        Bytes flips = hn::Set(kU8, flip);
        KeepOrderOnArm(flips);
        each_row([&](int row) HWY_ATTR { return hn::Xor(rows[row / 4][row % 4], flips); });
      }
      HWY_UNROLL(2)
      for (int pass = 0; pass < (kTaps + 3) / 4; ++pass) {
        Words quads[4];
        InterleaveRows(rows[pass], quads);
        HWY_UNROLL(10)
        for (int index = 0; index < kRounds * kOpen; ++index) {
          const int window = index % kOpen;
          const int tap = (kOpen - 1 - window) * kStride + column - kLate;
          if (tap < 0) continue;
          const int8_t* weights =
              run.weights +
              ((index / kOpen * ((kTaps + 3) / 4) + pass) * kTaps + tap) * 16 * kLanes;
          // Rows are often little longer than a window of five, so many windows lie outside them.
          if (kIsArm64 && kTaps == 5 &&
              static_cast<unsigned>(pixel + window) >= static_cast<unsigned>(run.out_pixels)) {
            continue;
          }
          AddProducts(sums[window], quads, weights);
        }
      }
    }
    if (HWY_LIKELY(pixel >= 0)) {
      Ints steps[4];
      for (int v = 0; v < 4; ++v)
        steps[v] = packer.Scale(sums[0][v], LoadInPlace(kF32, run.rescaling.scales + v * kLanes));
      Bytes results = packer.Narrow(steps);
      packer.template Finish<1>(&results);
      vector.Store(run, results, out_at);
      out_at += run.step * run.pitch;
    }
    HWY_UNROLL(4)
    for (int window = 1; window < kOpen; ++window) {
      for (int v = 0; v < 4; ++v) sums[window - 1][v] = sums[window][v];
    }
  }
}

template <int kTaps, int kRounds, int kRows>
HWY_INLINE void SlideByStride(const ByteDepthwiseRun& run) {
  if (kIsArm64 && run.rescaling.sums_are_small) {
    return run.stride == 1 ? SlideBytes<kTaps, 1, kRounds, kRows, kIsArm64>(run)
                           : SlideBytes<kTaps, 2, kRounds, kRows, kIsArm64>(run);
  }
  run.stride == 1 ? SlideBytes<kTaps, 1, kRounds, kRows, false>(run)
                  : SlideBytes<kTaps, 2, kRounds, kRows, false>(run);
}

template <int kRounds>
HWY_INLINE void SlideThree(const ByteDepthwiseRun& run) {
  if (run.row_count == 1) return SlideByStride<3, kRounds, 1>(run);
  if constexpr (!kIsArm64) {
    if (run.row_count == 4) return SlideByStride<3, kRounds, 4>(run);
  }
  SlideByStride<3, kRounds, 2>(run);
}

void DepthwiseBytes(const ByteDepthwiseRun& run) {
  if (run.taps == 5) return SlideByStride<5, 1, 1>(run);
  run.rounds == 1 ? SlideThree<1>(run) : SlideThree<2>(run);
}
