// Max pooling and bilinear resizing, a row of output at a time. Vectors run along the channels of a
// pixel, which are contiguous, so positions are worked out once for a pixel and no load is a
// gather.

// Takes kVectors of channels at a time, which share the loops over the window.
template <int kVectors>
HWY_INLINE void MaxPoolBy(const PoolRun run) {
  const Floats min = Splat(run.limits.min);
  const Floats max = Splat(run.limits.max);
  for (ptrdiff_t pixel = 0; pixel < run.out_pixels; ++pixel) {
    const ptrdiff_t start = run.start + pixel * run.stride;
    const ptrdiff_t first = HWY_MAX(start, 0) * run.channels;
    const ptrdiff_t end = HWY_MIN(start + run.taps, run.input_pixels) * run.channels;
    ForEachVector<kVectors * kLanes>(run.channels, [&](int64_t channel) HWY_ATTR {
      Floats most[kVectors];
      Floats squares[kVectors];  // NaN only if a value is.
      for (int v = 0; v < kVectors; ++v) {
        most[v] = min;
        squares[v] = hn::Zero(kF32);
      }
      HWY_UNROLL(1)
      for (int row = 0; row < run.row_count; ++row) {
        const float* values = run.rows[row] + channel;
        HWY_UNROLL(1)
        for (ptrdiff_t at = first; at < end; at += run.channels) {
          for (ptrdiff_t v = 0; v < kVectors; ++v) {
            const Floats x = LoadFloats(values + at + v * kLanes);
            most[v] = hn::Max(x, most[v]);
            squares[v] = hn::MulAdd(x, x, squares[v]);
          }
        }
      }
      for (ptrdiff_t v = 0; v < kVectors; ++v) {
        StoreFloats(hn::IfThenElse(hn::IsNaN(squares[v]), squares[v], hn::Min(most[v], max)),
                    run.out + pixel * run.channels + channel + v * kLanes);
      }
    });
  }
}

void MaxPool(const PoolRun& run) {
  run.channels >= 2 * kLanes ? MaxPoolBy<2>(run) : MaxPoolBy<1>(run);
}

// The difference of the two would turn an infinity into NaN, and could overflow.
template <class D>
HWY_INLINE hn::Vec<D> Mix(D tag, hn::Vec<D> from, hn::Vec<D> to, float share) {
  return hn::MulAdd(to, hn::Set(tag, share), hn::Mul(from, hn::Set(tag, 1 - share)));
}

// With vectors of at most kMost lanes, which the channels fill.
template <int kMost>
HWY_INLINE void InterpolateBy(const float* top, const float* bottom, float share,
                              const Sample* columns, int pixels, int channels, float* out) {
  const hn::CappedTag<float, kMost> tag;
  for (const Sample* end = columns + pixels; columns != end; ++columns, out += channels) {
    const ptrdiff_t left = ptrdiff_t{columns->before} * channels;
    const ptrdiff_t right = ptrdiff_t{columns->after} * channels;
    const float across = columns->share;
    ForEachVector<kMost>(channels, [&](int64_t at) HWY_ATTR {
      const auto mix_row = [&](const float* row) HWY_ATTR {
        return Mix(tag, hn::LoadU(tag, row + left + at), hn::LoadU(tag, row + right + at), across);
      };
      hn::StoreU(Mix(tag, mix_row(top), mix_row(bottom), share), tag, out + at);
    });
  }
}

void Interpolate(const float* top, const float* bottom, float share, const Sample* columns,
                 int pixels, int channels, float* out) {
  if (channels >= kLanes)
    return InterpolateBy<kLanes>(top, bottom, share, columns, pixels, channels, out);
  if (channels >= 4) return InterpolateBy<4>(top, bottom, share, columns, pixels, channels, out);
  if (channels >= 2) return InterpolateBy<2>(top, bottom, share, columns, pixels, channels, out);
  InterpolateBy<1>(top, bottom, share, columns, pixels, channels, out);
}
