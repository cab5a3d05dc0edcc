// Depthwise convolution, on tiles of up to eight neighbouring pixels by one vector of channels.
// Channels are innermost in memory, so a tap is one load and one multiply-add, with no shuffle.
// Loads are the limit. The windows of neighbouring pixels overlap, so the common sizes are unrolled
// and each loaded vector serves every window that holds it. Padding is skipped rather than
// multiplied by zero, which would turn an infinity into NaN.

// With the window known at compile time, each input vector is loaded once for all the taps that see
// it. Padding is skipped, and only half a window at either end of a tile can be padding.
template <int kPixels, int kTaps, int kStride>
HWY_INLINE void AddSlidingRow(const DepthwiseRun& run, const float* row, int start,
                              const float* weights, Floats* sums) {
  constexpr int kSpan = (kPixels - 1) * kStride + kTaps;
  Floats taps[kTaps];
  HWY_UNROLL(7)
  for (int tap = 0; tap < kTaps; ++tap) taps[tap] = LoadFloats(weights + tap * run.channels);
  ptrdiff_t offset = start * run.input_pitch;
  HWY_UNROLL(20)
  for (int at = 0; at < kSpan; ++at, offset += run.input_pitch) {
    if (at < kTaps / 2 && HWY_UNLIKELY(start + at < 0)) continue;
    if (at >= kSpan - kTaps / 2 && HWY_UNLIKELY(start + at >= run.input_pixels)) continue;
    Floats input = LoadFloats(row + offset);
    KeepOrder(input);
    HWY_UNROLL(8)
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const int tap = at - pixel * kStride;
      if (tap < 0 || tap >= kTaps) continue;
      sums[pixel] = hn::MulAdd(input, taps[tap], sums[pixel]);
      KeepOrder(sums[pixel]);
    }
  }
}

template <int kPixels>
HWY_INLINE void AddAnyRow(const DepthwiseRun& run, const float* row, int start,
                          const float* weights, Floats* sums) {
  const ptrdiff_t pitch = run.stride * run.input_pitch;
  HWY_UNROLL(1)
  for (int tap = 0; tap < run.taps; ++tap, start += run.dilation) {
    const Floats weight = LoadFloats(weights + ptrdiff_t{tap} * run.channels);
    if (HWY_LIKELY(start >= 0 && start < run.input_pixels - (kPixels - 1) * run.stride)) {
      const float* from = row + start * run.input_pitch;
      HWY_UNROLL(8)
      for (int pixel = 0; pixel < kPixels; ++pixel)
        sums[pixel] = hn::MulAdd(LoadFloats(from + pixel * pitch), weight, sums[pixel]);
      continue;
    }
    HWY_UNROLL(8)
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const int at = start + pixel * run.stride;
      if (static_cast<unsigned>(at) >= static_cast<unsigned>(run.input_pixels)) continue;
      sums[pixel] = hn::MulAdd(LoadFloats(row + at * run.input_pitch), weight, sums[pixel]);
    }
  }
}

template <int kPixels>
HWY_INLINE void StoreTile(const DepthwiseRun& run, ptrdiff_t at, Floats* sums) {
  LimitAll<kPixels>(sums, run.limits);
  float* out = run.out + at;
  HWY_UNROLL(8)
  for (int pixel = 0; pixel < kPixels; ++pixel, out += run.out_pitch) StoreFloats(sums[pixel], out);
}

template <int kTaps, int kStride, int kPixels>
HWY_INLINE void DepthwiseTile(const DepthwiseRun& run, int first) {
  const int start = run.start + first * run.stride;
  ForEachVector(run.channels, [&](int64_t channel) HWY_ATTR {
    Floats sums[kPixels];
    HWY_UNROLL(8) for (Floats& sum : sums) sum = LoadFloats(run.bias + channel);
    const float* weights = run.weights + channel;
    HWY_UNROLL(1)
    for (int row = 0; row < run.row_count; ++row, weights += run.taps * run.channels) {
      if constexpr (kTaps == 0) {
        AddAnyRow<kPixels>(run, run.rows[row] + channel, start, weights, sums);
      } else {
        AddSlidingRow<kPixels, kTaps, kStride>(run, run.rows[row] + channel, start, weights, sums);
      }
    }
    StoreTile<kPixels>(run, first * run.out_pitch + channel, sums);
  });
}

// `tiles` tiles, from `first` on. One that would reach past the last pixel overlaps the one before.
// kTaps = 0 takes any window. `run` is a copy, so that the compiler knows that no store changes it.
template <int kTaps, int kStride, int kPixels>
HWY_NOINLINE void DepthwiseTiles(const DepthwiseRun& shared, int first, int tiles) {
  const DepthwiseRun run = shared;
  for (; tiles > 0; --tiles, first += kPixels) {
    DepthwiseTile<kTaps, kStride, kPixels>(run, HWY_MIN(first, run.out_pixels - kPixels));
  }
}

// Networks for pictures of 224 pixels have widths that are multiples of seven.
template <int kTaps, int kStride>
HWY_INLINE void DepthwiseRow(const DepthwiseRun& run) {
  const int width = run.out_pixels;
  if constexpr (kStride == 1) {
    if (width % 7 == 0) return DepthwiseTiles<kTaps, kStride, 7>(run, 0, width / 7);
  }
  // Arm has the room for every size, and its cores that run in order feel each wasted pixel.
  if constexpr (kIsArm64 && kTaps == 3) {
    using Tile = void(const DepthwiseRun&, int, int);
    static constexpr Tile* kBySize[] = {
        DepthwiseTiles<kTaps, kStride, 1>, DepthwiseTiles<kTaps, kStride, 2>,
        DepthwiseTiles<kTaps, kStride, 3>, DepthwiseTiles<kTaps, kStride, 4>,
        DepthwiseTiles<kTaps, kStride, 5>, DepthwiseTiles<kTaps, kStride, 6>,
        DepthwiseTiles<kTaps, kStride, 7>};
    if (width >= 8) DepthwiseTiles<kTaps, kStride, 8>(run, 0, width / 8);
    if (width % 8 > 0) kBySize[width % 8 - 1](run, width / 8 * 8, 1);
    return;
  }
  // Short rows of the commonest window, which tiles of four cover badly.
  if constexpr (kTaps == 3 && kStride == 1) {
    if (width == 5 || width == 10) return DepthwiseTiles<3, 1, 5>(run, 0, width / 5);
    if (width == 6) return DepthwiseTiles<3, 1, 6>(run, 0, 1);
  }
  const auto [large, small, single] = CoverWithTiles<8, 4>(width);
  if (large > 0) DepthwiseTiles<kTaps, kStride, 8>(run, 0, large);
  if (small > 0) DepthwiseTiles<kTaps, kStride, 4>(run, 8 * large, small);
  if (single > 0) DepthwiseTiles<0, 0, 1>(run, width - single, single);
}

// For fewer channels than a vector has.
HWY_NOINLINE void NarrowDepthwise(const DepthwiseRun& shared) {
  const DepthwiseRun run = shared;
  const auto load = [&run](const float* from)
                        HWY_ATTR { return hn::LoadN(kF32, from, run.channels); };
  constexpr int kPixels = 4;
  for (int first = 0; first < run.out_pixels; first += kPixels) {
    Floats sums[kPixels];
    HWY_UNROLL(4) for (Floats& sum : sums) sum = load(run.bias);
    const float* weights = run.weights;
    for (int row = 0; row < run.row_count; ++row) {
      int start = run.start + first * run.stride;
      HWY_UNROLL(1)
      for (int tap = 0; tap < run.taps; ++tap, start += run.dilation, weights += run.channels) {
        const Floats weight = load(weights);
        HWY_UNROLL(4)
        for (int pixel = 0; pixel < kPixels; ++pixel) {
          const int64_t at = start + int64_t{pixel} * run.stride;
          if (static_cast<uint64_t>(at) >= static_cast<uint64_t>(run.input_pixels)) continue;
          sums[pixel] = hn::MulAdd(load(run.rows[row] + at * run.input_pitch), weight, sums[pixel]);
        }
      }
    }
    LimitAll<kPixels>(sums, run.limits);
    HWY_UNROLL(4)
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      if (first + pixel >= run.out_pixels) break;
      float* out = run.out + (first + pixel) * run.out_pitch;
      hn::StoreN(sums[pixel], kF32, out, run.channels);
    }
  }
}

void Depthwise(const DepthwiseRun& run) {
  if (run.channels < kLanes) return NarrowDepthwise(run);
  const int end = run.start + (run.out_pixels - 1) * run.stride + run.taps;
  if (run.dilation == 1 && -run.start <= run.taps / 2 && end - run.input_pixels <= run.taps / 2) {
    if (run.taps == 3 && run.stride == 1) return DepthwiseRow<3, 1>(run);
    if (run.taps == 3 && run.stride == 2) return DepthwiseRow<3, 2>(run);
    if (run.taps == 5 && run.stride == 1) return DepthwiseRow<5, 1>(run);
    if (run.taps == 5 && run.stride == 2) return DepthwiseRow<5, 2>(run);
    if (run.taps == 7 && run.stride == 1 && run.out_pixels >= 7) {
      return DepthwiseTiles<7, 1, 7>(run, 0, (run.out_pixels + 6) / 7);
    }
  }
  DepthwiseRow<0, 0>(run);
}
