// Max pooling and bilinear resizing, a row of output at a time.

void MaxPool(const PoolRun& shared) {
  const PoolRun run = shared;
  const Floats min = Splat(run.limits.min);
  const Floats max = Splat(run.limits.max);
  for (ptrdiff_t pixel = 0; pixel < run.out_pixels; ++pixel) {
    const ptrdiff_t start = run.start + pixel * run.stride;
    const ptrdiff_t first = HWY_MAX(start, 0) * run.channels;
    const ptrdiff_t end = HWY_MIN(start + run.taps, run.input_pixels) * run.channels;
    ForEachVector(run.channels, [&](int64_t channel) HWY_ATTR {
      Floats most = min;
      HWY_UNROLL(1)
      for (int row = 0; row < run.row_count; ++row) {
        const float* values = run.rows[row] + channel;
        HWY_UNROLL(1)
        for (ptrdiff_t at = first; at < end; at += run.channels) {
          most = hn::Max(LoadFloats(values + at), most);
        }
      }
      StoreFloats(hn::Min(most, max), run.out + pixel * run.channels + channel);
    });
  }
}

HWY_INLINE Floats Mix(Floats from, Floats to, Floats share) {
  return hn::MulAdd(hn::Sub(to, from), share, from);
}

void Interpolate(const float* top, const float* bottom, float share, const Sample* columns,
                 int pixels, int channels, float* out) {
  for (const Sample* end = columns + pixels; columns != end; ++columns, out += channels) {
    const ptrdiff_t left = ptrdiff_t{columns->before} * channels;
    const ptrdiff_t right = ptrdiff_t{columns->after} * channels;
    const Floats across = Splat(columns->share);
    ForEachVector(channels, [&](int64_t at) HWY_ATTR {
      const Floats upper = Mix(LoadFloats(top + left + at), LoadFloats(top + right + at), across);
      const Floats lower =
          Mix(LoadFloats(bottom + left + at), LoadFloats(bottom + right + at), across);
      StoreFloats(Mix(upper, lower, Splat(share)), out + at);
    });
  }
}
