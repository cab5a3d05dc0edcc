// Depthwise convolution of bytes with VNNI. The instruction adds four products in each lane, but
// neighbouring bytes belong to different channels. So the bytes under a column of the window, from
// four rows, are first interleaved. Each column is prepared once, and serves all the windows that
// hold it, whose sums wait in registers. Interleaving reorders the channels, and narrowing the
// results to bytes puts them back.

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

// The compiler cannot fold a load into an instruction that it does not know.
HWY_INLINE void AddProducts(Ints& sum, Words quads, const int8_t* weights) {
  asm("vpdpbusd %2, %1, %0"
      : "+v"(sum.raw)
      : "v"(quads.raw), "m"(*reinterpret_cast<const int8_t(*)[64]>(weights)));
}

// A window of kTaps columns has at most as many rows.
template <int kTaps, int kStride, int kRounds>
HWY_NOINLINE void SlideBytes(const ByteDepthwiseRun& shared) {
  // How many windows are open at once.
  constexpr int kOpen = (kTaps + kStride - 1) / kStride;
  // How many columns of a step come after the one that ends a window.
  constexpr int kLate = kOpen * kStride - kTaps;
  const ByteDepthwiseRun run = shared;
  const auto within = hn::FirstN(kU8, run.channels);
  const BytePacker packer(run.rescaling);
  const Bytes flip = hn::Set(kU8, run.input_format.flip);
  const Bytes padding = hn::Set(kU8, static_cast<uint8_t>(run.input_format.zero_point));
  // The oldest window comes first.
  Ints sums[kOpen][4];
  for (auto& window : sums) {
    for (Ints& sum : window) sum = hn::Zero(kI32);
  }
  ptrdiff_t position = run.start - kLate * run.step;
  uint8_t* out = run.out;
  for (int pixel = 1 - kOpen; pixel < run.out_pixels; ++pixel) {
    for (int v = 0; v < 4; ++v) sums[kOpen - 1][v] = hn::LoadU(kI32, run.bias + v * kLanes);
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
        each_row([&](int row) HWY_ATTR {
          return hn::Xor(hn::MaskedLoad(within, kU8, run.rows[row] + at), flip);
        });
      } else {
        each_row([&](int /*row*/) HWY_ATTR { return padding; });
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
          for (int v = 0; v < 4; ++v)
            AddProducts(sums[window][v], quads[v], weights + v * 4 * kLanes);
        }
      }
    }
    if (HWY_LIKELY(pixel >= 0)) {
      Ints steps[4];
      for (int v = 0; v < 4; ++v)
        steps[v] = BytePacker::Scale(sums[0][v], LoadFloats(run.rescaling.scales + v * kLanes));
      hn::BlendedStore(packer.Narrow(steps), within, kU8, out);
      out += run.step * run.pitch;
    }
    HWY_UNROLL(4)
    for (int window = 1; window < kOpen; ++window) {
      for (int v = 0; v < 4; ++v) sums[window - 1][v] = sums[window][v];
    }
  }
}

void DepthwiseBytes(const ByteDepthwiseRun& run) {
  if (run.taps == 5) return run.stride == 1 ? SlideBytes<5, 1, 1>(run) : SlideBytes<5, 2, 1>(run);
  if (run.rounds == 1) return run.stride == 1 ? SlideBytes<3, 1, 1>(run) : SlideBytes<3, 2, 1>(run);
  run.stride == 1 ? SlideBytes<3, 1, 2>(run) : SlideBytes<3, 2, 2>(run);
}
