// The transforms of Winograd's F(2x2, 3x3), each applied along rows and then along columns. They
// only add and subtract. Vectors run along channels, and each of a tile's 16 positions goes to a
// matrix of its own, so the step between the two transforms is 16 ordinary matrix products.

struct Four {
  Floats a, b, c, d;
};

HWY_INLINE Four Spread(Floats a, Floats b, Floats c, Floats d) {
  return {hn::Sub(a, c), hn::Add(b, c), hn::Sub(c, b), hn::Sub(b, d)};
}

HWY_INLINE void Gather(Floats a, Floats b, Floats c, Floats d, Floats& first, Floats& second) {
  first = hn::Add(hn::Add(a, b), c);
  second = hn::Sub(hn::Sub(b, c), d);
}

void WinogradIn(const float* corner, ptrdiff_t row_stride, const WinogradTile& shared) {
  const WinogradTile tile = shared;
  const ptrdiff_t pitch = tile.channels;
  ForEachVector(tile.channels, [=](int64_t channel) HWY_ATTR {
    const auto row = [=](int y) HWY_ATTR {
      const float* in = corner + y * row_stride + channel;
      return Spread(LoadFloats(in), LoadFloats(in + pitch), LoadFloats(in + 2 * pitch),
                    LoadFloats(in + 3 * pitch));
    };
    const auto store_column = [=](int x, const Four& column) HWY_ATTR {
      float* out = tile.planes + x * tile.plane_stride + channel;
      StoreFloats(column.a, out);
      StoreFloats(column.b, out + 4 * tile.plane_stride);
      StoreFloats(column.c, out + 8 * tile.plane_stride);
      StoreFloats(column.d, out + 12 * tile.plane_stride);
    };
    const Four rows[] = {row(0), row(1), row(2), row(3)};
    store_column(0, Spread(rows[0].a, rows[1].a, rows[2].a, rows[3].a));
    store_column(1, Spread(rows[0].b, rows[1].b, rows[2].b, rows[3].b));
    store_column(2, Spread(rows[0].c, rows[1].c, rows[2].c, rows[3].c));
    store_column(3, Spread(rows[0].d, rows[1].d, rows[2].d, rows[3].d));
  });
}

int WinogradOut(const WinogradTile& shared, const float* bias, Limits limits, float* const* out) {
  const WinogradTile tile = shared;
  const ptrdiff_t step = tile.plane_stride;
  // Zero times a number that is not finite is NaN, which then stays.
  const Floats zero = hn::Zero(kF32);
  Floats checks[4] = {zero, zero, zero, zero};
  ForEachVector(tile.channels, [=, &checks](int64_t channel) HWY_ATTR {
    Floats left[4];
    Floats right[4];
    HWY_UNROLL(4)
    for (int y = 0; y < 4; ++y) {
      const float* in = tile.planes + step * 4 * y + channel;
      Gather(LoadFloats(in), LoadFloats(in + step), LoadFloats(in + 2 * step),
             LoadFloats(in + 3 * step), left[y], right[y]);
    }
    Floats pixels[4];
    Gather(left[0], left[1], left[2], left[3], pixels[0], pixels[2]);
    Gather(right[0], right[1], right[2], right[3], pixels[1], pixels[3]);
    HWY_UNROLL(4) for (int i = 0; i < 4; ++i) checks[i] = hn::MulAdd(pixels[i], zero, checks[i]);
    HWY_UNROLL(4) for (Floats& pixel : pixels) pixel = hn::Add(pixel, LoadFloats(bias + channel));
    LimitAll<4>(pixels, limits);
    HWY_UNROLL(4) for (int i = 0; i < 4; ++i) StoreFloats(pixels[i], out[i] + channel);
  });
  const auto has_nan = [](Floats check) HWY_ATTR { return !hn::AllFalse(kF32, hn::IsNaN(check)); };
  if (HWY_LIKELY(!has_nan(hn::Or(hn::Or(checks[0], checks[1]), hn::Or(checks[2], checks[3])))))
    return 0;
  int spoilt = 0;
  HWY_UNROLL(4) for (int i = 0; i < 4; ++i) spoilt |= has_nan(checks[i]) ? 1 << i : 0;
  return spoilt;
}
