// Pooling and bilinear resizing, a row of output at a time. Vectors run along the channels of a
// pixel, which are contiguous, so positions are worked out once for a pixel and no load is a
// gather.

// Each kind of pooling has a class like these, which takes in the taps of one vector of channels.
struct FloatMaximum {
  using Tag = hn::ScalableTag<float>;

  HWY_INLINE FloatMaximum() : most(Splat(-INFINITY)), squares(hn::Zero(kF32)) {}
  HWY_INLINE void Add(const PoolRun& /*run*/, Floats x) {
    most = hn::Max(x, most);
    squares = hn::MulAdd(x, x, squares);
  }
  HWY_INLINE Floats Result(const PoolRun& run, float /*taps*/) const {
    return hn::IfThenElse(hn::IsNaN(squares), squares,
                          Limit(most, Splat(run.limits.min), Splat(run.limits.max)));
  }

  Floats most;
  Floats squares;  // NaN only if a value is.
};

struct FloatAverage {
  using Tag = hn::ScalableTag<float>;

  HWY_INLINE FloatAverage() : sum(hn::Zero(kF32)) {}
  HWY_INLINE void Add(const PoolRun& /*run*/, Floats x) { sum = hn::Add(sum, x); }
  HWY_INLINE Floats Result(const PoolRun& run, float taps) const {
    return Limit(hn::Mul(sum, Splat(1 / taps)), Splat(run.limits.min), Splat(run.limits.max));
  }

  Floats sum;
};

template <class D>
struct ByteMaximum {
  using Tag = D;

  HWY_INLINE ByteMaximum() : most(hn::Zero(D())) {}
  HWY_INLINE void Add(const PoolRun& run, hn::Vec<D> x) {
    most = hn::Max(most, hn::Xor(x, hn::Set(D(), run.format.flip)));
  }
  HWY_INLINE hn::Vec<D> Result(const PoolRun& run, float /*taps*/) const {
    const auto unsigned_of = [&run](float steps) HWY_ATTR {
      return hn::Set(D(), static_cast<uint8_t>(static_cast<int>(steps) + run.format.zero_point));
    };
    return hn::Xor(hn::Clamp(most, unsigned_of(run.limits.min), unsigned_of(run.limits.max)),
                   hn::Set(D(), run.format.flip));
  }

  hn::Vec<D> most;
};

// The op averages the stored numbers, and rounds ties away from a stored zero.
struct ByteAverage {
  using Tag = hn::Rebind<uint8_t, decltype(kI32)>;

  HWY_INLINE ByteAverage() : sum(hn::Zero(kI32)) {}
  HWY_INLINE void Add(const PoolRun& run, hn::Vec<Tag> x) {
    sum = hn::Add(sum, hn::PromoteTo(kI32, hn::Xor(x, hn::Set(Tag(), run.format.flip))));
  }
  HWY_INLINE hn::Vec<Tag> Result(const PoolRun& run, float taps) const {
    const Floats stored = hn::Sub(hn::ConvertTo(kF32, sum), Splat(taps * run.format.flip));
    // An average is a multiple of 1 / taps, so a little more than a half moves only the ties.
    const Floats rounded = hn::Trunc(
        hn::MulAdd(stored, Splat(1 / taps), hn::CopySignToAbs(Splat(0.5F + 0.25F / taps), stored)));
    const Floats steps =
        hn::Add(rounded, Splat(static_cast<float>(run.format.flip - run.format.zero_point)));
    return StepsToBytes(RoundToInts(Limit(steps, Splat(run.limits.min), Splat(run.limits.max)), 0),
                        run.format);
  }

  Ints sum;
};

// Takes kVectors of channels at a time, which share the loops over the window. A single one may be
// partly filled.
template <class Pooling, int kVectors>
HWY_NOINLINE void PoolBy(const PoolRun& shared) {
  using Tag = typename Pooling::Tag;
  using T = hn::TFromD<Tag>;
  constexpr auto kStep = static_cast<int>(hn::MaxLanes(Tag()));
  const PoolRun run = shared;
  const int lanes = kVectors == 1 ? HWY_MIN(run.channels, kStep) : kStep;
  for (ptrdiff_t pixel = 0; pixel < run.out_pixels; ++pixel) {
    const ptrdiff_t start = run.start + pixel * run.stride;
    const ptrdiff_t first = HWY_MAX(start, 0);
    const ptrdiff_t taps = HWY_MIN(start + run.taps, run.input_pixels) - first;
    ForEachVector<kVectors * kStep>(HWY_MAX(run.channels, kStep), [&](int64_t channel) HWY_ATTR {
      Pooling poolings[kVectors];
      const auto add = [&](int row, ptrdiff_t tap) HWY_ATTR {
        const T* values =
            static_cast<const T*>(run.rows[row]) + (first + tap) * run.channels + channel;
        for (int v = 0; v < kVectors; ++v)
          poolings[v].Add(run, LoadSome(Tag(), values + v * kStep, lanes));
      };
      // The loops would cost more than the commonest window does.
      if (taps == 2 && run.row_count == 2 && lanes == kStep) {
        HWY_UNROLL(4) for (int at = 0; at < 4; ++at) add(at / 2, at % 2);
      } else {
        HWY_UNROLL(1)
        for (int row = 0; row < run.row_count; ++row) {
          HWY_UNROLL(1) for (ptrdiff_t tap = 0; tap < taps; ++tap) add(row, tap);
        }
      }
      T* out = static_cast<T*>(run.out) + pixel * run.channels + channel;
      for (int v = 0; v < kVectors; ++v) {
        StoreSome(poolings[v].Result(run, static_cast<float>(taps * run.row_count)), Tag(),
                  out + v * kStep, lanes);
      }
    });
  }
}

[[maybe_unused]] void Pool(const PoolRun& run) {
  const bool is_wide = run.channels >= 2 * kLanes;
  if (run.format.encoding == Encoding::kFloat32) {
    if (run.averages) return is_wide ? PoolBy<FloatAverage, 2>(run) : PoolBy<FloatAverage, 1>(run);
    return is_wide ? PoolBy<FloatMaximum, 2>(run) : PoolBy<FloatMaximum, 1>(run);
  }
  if (run.averages) return is_wide ? PoolBy<ByteAverage, 2>(run) : PoolBy<ByteAverage, 1>(run);
  if (run.channels >= 4 * kLanes) return PoolBy<ByteMaximum<hn::ScalableTag<uint8_t>>, 1>(run);
  if (run.channels >= 16) return PoolBy<ByteMaximum<hn::Full128<uint8_t>>, 1>(run);
  PoolBy<ByteMaximum<hn::Full64<uint8_t>>, 1>(run);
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
