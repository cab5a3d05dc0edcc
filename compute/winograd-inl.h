// The transforms of Winograd's convolution, each applied along rows and then along columns. Vectors
// run along channels, and each position of a tile goes to a matrix of its own, so the step between
// the two transforms is as many ordinary matrix products.

template <int kTile>
struct Transforms;

template <>
struct Transforms<2> {
  static HWY_INLINE void Spread(const Floats* in, Floats* out) {
    out[0] = hn::Sub(in[0], in[2]);
    out[1] = hn::Add(in[1], in[2]);
    out[2] = hn::Sub(in[2], in[1]);
    out[3] = hn::Sub(in[1], in[3]);
  }
  static HWY_INLINE void Gather(const Floats* in, Floats* out) {
    out[0] = hn::Add(hn::Add(in[0], in[1]), in[2]);
    out[1] = hn::Sub(hn::Sub(in[1], in[2]), in[3]);
  }
};

// The positions are the points 0, a, -a, b, -b and infinity.
template <>
struct Transforms<4> {
  static constexpr float kA = kWinogradPoints[0];
  static constexpr float kB = kWinogradPoints[1];

  static HWY_INLINE void Spread(const Floats* in, Floats* out) {
    const auto end = [in](int first) HWY_ATTR {
      return hn::MulAdd(in[first], Splat(kA * kA * kB * kB),
                        hn::NegMulAdd(in[first + 2], Splat(kA * kA + kB * kB), in[first + 4]));
    };
    const auto pair = [in](float point, float other, Floats* both) HWY_ATTR {
      const Floats even = hn::NegMulAdd(in[2], Splat(other * other), in[4]);
      const Floats odd = hn::NegMulAdd(in[1], Splat(other * other), in[3]);
      both[0] = hn::MulAdd(odd, Splat(point), even);
      both[1] = hn::NegMulAdd(odd, Splat(point), even);
    };
    out[0] = end(0);
    pair(kA, kB, out + 1);
    pair(kB, kA, out + 3);
    out[5] = end(1);
  }
  static HWY_INLINE void Gather(const Floats* in, Floats* out) {
    const Floats even_a = hn::Add(in[1], in[2]);
    const Floats odd_a = hn::Sub(in[1], in[2]);
    const Floats even_b = hn::Add(in[3], in[4]);
    const Floats odd_b = hn::Sub(in[3], in[4]);
    out[0] = hn::Add(hn::Add(in[0], even_a), even_b);
    out[1] = hn::MulAdd(odd_a, Splat(kA), hn::Mul(odd_b, Splat(kB)));
    out[2] = hn::MulAdd(even_a, Splat(kA * kA), hn::Mul(even_b, Splat(kB * kB)));
    out[3] = hn::MulAdd(odd_a, Splat(kA * kA * kA), hn::MulAdd(odd_b, Splat(kB * kB * kB), in[5]));
  }
};

template <int kTile>
HWY_NOINLINE void SpreadTile(const WinogradTile& shared) {
  constexpr int kSide = kTile + 2;
  const WinogradTile tile = shared;
  ForEachVector(HWY_MAX(tile.channels, kLanes), [=](int64_t channel) HWY_ATTR {
    Floats rows[kSide][kSide];
    Floats line[kSide];
    HWY_UNROLL(6)
    for (int y = 0; y < kSide; ++y) {
      const float* in = tile.corner + y * tile.row_stride + channel;
      HWY_UNROLL(6)
      for (ptrdiff_t x = 0; x < kSide; ++x) line[x] = LoadFloats(in + x * tile.channels);
      Transforms<kTile>::Spread(line, rows[y]);
    }
    float* out = tile.planes + channel;
    HWY_UNROLL(6)
    for (int x = 0; x < kSide; ++x) {
      Floats column[kSide];
      HWY_UNROLL(6) for (int y = 0; y < kSide; ++y) line[y] = rows[y][x];
      Transforms<kTile>::Spread(line, column);
      HWY_UNROLL(6)
      for (int y = 0; y < kSide; ++y, out += tile.plane_stride) StoreFloats(column[y], out);
    }
  });
}

// A larger tile mixes inputs into pixels whose windows do not hold them. They cancel but for
// rounding, which would show in a pixel that is this many times smaller than another of its tile.
constexpr float kMostContrast = 128;

// `squares` has, for each pixel, shares of the sum of the squares of its channels.
template <int kTile>
HWY_INLINE int DoubtfulPixels(const Floats* squares) {
  Floats all = squares[0];
  HWY_UNROLL(16) for (int i = 1; i < kTile * kTile; ++i) all = hn::Add(all, squares[i]);
  const float total = hn::ReduceSum(kF32, all);
  if (HWY_UNLIKELY(!(total < INFINITY))) return -1;
  if (kTile == 2) return 0;
  const float least = total / (kMostContrast * kMostContrast * kTile * kTile);
  int doubtful = 0;
  HWY_UNROLL(4)
  for (int i = 0; i < kTile * kTile; ++i) {
    if (HWY_UNLIKELY(hn::AllTrue(kF32, hn::Lt(squares[i], Splat(least))))) doubtful |= 1 << i;
  }
  return doubtful;
}

template <int kTile>
HWY_NOINLINE int GatherTile(const WinogradTile& shared, const float* bias, Limits limits) {
  constexpr int kSide = kTile + 2;
  const WinogradTile tile = shared;
  Floats squares[kTile * kTile];
  for (Floats& sum : squares) sum = hn::Zero(kF32);
  ForEachVector(HWY_MAX(tile.channels, kLanes), [&](int64_t channel) HWY_ATTR {
    Floats columns[kSide][kTile];
    Floats line[kSide];
    const float* in = tile.planes + channel;
    HWY_UNROLL(6)
    for (int x = 0; x < kSide; ++x) {
      HWY_UNROLL(6)
      for (int y = 0; y < kSide; ++y, in += tile.plane_stride) line[y] = LoadFloats(in);
      Transforms<kTile>::Gather(line, columns[x]);
    }
    HWY_UNROLL(2)
    for (int y = 0; y < kTile; ++y) {
      Floats pixels[kTile];
      HWY_UNROLL(6) for (int x = 0; x < kSide; ++x) line[x] = columns[x][y];
      Transforms<kTile>::Gather(line, pixels);
      HWY_UNROLL(4)
      for (int x = 0; x < kTile; ++x) {
        pixels[x] = hn::Add(pixels[x], LoadFloats(bias + channel));
        squares[y * kTile + x] = hn::MulAdd(pixels[x], pixels[x], squares[y * kTile + x]);
      }
      LimitAll<kTile>(pixels, limits);
      float* out = tile.corner + y * tile.row_stride + channel;
      HWY_UNROLL(4)
      for (ptrdiff_t x = 0; x < kTile; ++x) {
        if (y < tile.height && x < tile.width)
          StoreSome(pixels[x], kF32, out + x * tile.channels, tile.channels);
      }
    }
  });
  if (tile.channels < kLanes) {
    for (Floats& sum : squares) sum = hn::IfThenElseZero(hn::FirstN(kF32, tile.channels), sum);
  }
  return DoubtfulPixels<kTile>(squares);
}

void WinogradIn(const WinogradTile& tile) {
  tile.size == 2 ? SpreadTile<2>(tile) : SpreadTile<4>(tile);
}

int WinogradOut(const WinogradTile& tile, const float* bias, Limits limits) {
  return tile.size == 2 ? GatherTile<2>(tile, bias, limits) : GatherTile<4>(tile, bias, limits);
}
