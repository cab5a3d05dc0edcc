// The two ends of a dynamic-range product, which has float inputs and outputs but int8 weights.
// First a pass finds the range of the input, and a second maps that range to 8-bit numbers. The
// product then runs on integers, at two to four times the rate of floats. Last, its sums are scaled
// back to floats. A NaN in the input becomes its scale, and so reaches every result.

// Zero is itself a step, so the range moves by up to half of one.
HWY_INLINE RowScale ScaleFor(const float* row, int count) {
  Floats lows = hn::Zero(kF32);
  Floats highs = lows;
  auto has_nan = hn::MaskFalse(kF32);
  // From both ends at once, which halves the chains of comparisons.
  for (int front = 0, back = count - kLanes; front < back + kLanes;
       front += kLanes, back -= kLanes) {
    const Floats a = LoadFloats(row + front);
    const Floats b = LoadFloats(row + back);
    if constexpr (GEARBOX_NEON64) {
      lows = AtMost(AtMost(a, b), lows);
      highs = AtLeast(AtLeast(a, b), highs);
      has_nan = hn::IsNaN(highs);
      continue;
    }
    lows = hn::Min(hn::Min(a, b), lows);
    highs = hn::Max(hn::Max(a, b), highs);
    has_nan = hn::Or(has_nan, hn::IsEitherNaN(a, b));
  }
  if (HWY_UNLIKELY(!hn::AllFalse(kF32, has_nan))) return {NAN, 0};
  float low = hn::ReduceMin(kF32, lows);
  const float high = hn::ReduceMax(kF32, highs);
  float step = low == high ? 1 : 1 / (255 / (high - low));
  if (HWY_UNLIKELY(high - low > kLargestQuantized)) {
    low = HWY_MAX(low, -kLargestQuantized);
    step = HWY_MIN(high, kLargestQuantized) / 255 - low / 255;
  }
  const Floats lowest = Limit(Splat(low * (1 / step)), Splat(-255), Splat(0));
  return {step, hn::GetLane(hn::Neg(RoundToInts(lowest, 0))) & 255};
}

void QuantizeRows(const float* in, int rows, int columns, Encoding to, void* out,
                  RowScale* scales) {
  if (columns < kLanes) {
    for (ptrdiff_t row = 0; row < rows; ++row) {
      int16_t whole[kLanes];
      QuantizeRows(ShortRow<float>(in + row * columns, columns).values, 1, kLanes, to, whole,
                   scales + row);
      std::memcpy(static_cast<char*>(out) + BytesOf(to, row * columns), whole,
                  BytesOf(to, columns));
    }
    return;
  }
  // A scale is a long chain of slow steps. In a loop of their own, those of several rows overlap.
  for (ptrdiff_t row = 0; row < rows; ++row) scales[row] = ScaleFor(in + row * columns, columns);
  for (ptrdiff_t row = 0; row < rows; ++row) {
    const int32_t zero_point = scales[row].zero_point;
    const Floats per_unit = Splat(1 / scales[row].step);
    const Floats min = Splat(static_cast<float>(-zero_point));
    const Floats max = Splat(static_cast<float>(255 - zero_point));
    if (to == Encoding::kInt16) scales[row].zero_point = 0;
    const ptrdiff_t first = row * columns;
    const auto steps = [=](int64_t at) HWY_ATTR {
      return RoundToInts(Limit(hn::Mul(LoadFloats(in + first + at), per_unit), min, max), 0);
    };
    if (to == Encoding::kInt16) {
      WriteSteps(columns, {}, static_cast<int16_t*>(out) + first, steps);
    } else {
      WriteSteps(columns, {Encoding::kInt8, kProductFlip, zero_point},
                 static_cast<uint8_t*>(out) + first, steps);
    }
  }
}

Limits FindExtremes(const float* in, int64_t count) {
  // Several vectors at a time, since each comparison waits for the one before.
  constexpr int kVectors = 4;
  if (count < kVectors * kLanes) {
    float padded[kVectors * kLanes] = {};
    std::memcpy(padded, in, count * sizeof(float));
    return FindExtremes(padded, int64_t{kVectors} * kLanes);
  }
  Floats lows[kVectors];
  Floats highs[kVectors];
  for (int v = 0; v < kVectors; ++v) lows[v] = highs[v] = hn::Zero(kF32);
  Floats squares = hn::Zero(kF32);  // NaN only if a value is.
  ForEachVector<kVectors * kLanes>(count, [&](int64_t at) HWY_ATTR {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v, at += kLanes) {
      if constexpr (GEARBOX_NEON64) {
        lows[v] = AtMost(LoadFloats(in + at), lows[v]);
        highs[v] = AtLeast(LoadFloats(in + at), highs[v]);
        continue;
      }
      lows[v] = hn::Min(LoadFloats(in + at), lows[v]);
      highs[v] = hn::Max(LoadFloats(in + at), highs[v]);
      squares = hn::MulAdd(LoadFloats(in + at), LoadFloats(in + at), squares);
    }
  });
  if (GEARBOX_NEON64) squares = AtLeast(AtLeast(highs[0], highs[1]), AtLeast(highs[2], highs[3]));
  if (!hn::AllFalse(kF32, hn::IsNaN(squares))) return {0, NAN};
  for (int v = 1; v < kVectors; ++v) {
    lows[0] = hn::Min(lows[0], lows[v]);
    highs[0] = hn::Max(highs[0], highs[v]);
  }
  return {std::max(hn::ReduceMin(kF32, lows[0]), -kLargestQuantized),
          std::min(hn::ReduceMax(kF32, highs[0]), kLargestQuantized)};
}

void Quantize(const float* in, int64_t count, Quantization how, Encoding to, void* out) {
  if (count < kLanes) {
    float whole[kLanes];
    Quantize(ShortRow<float>(in, count).values, kLanes, how, to, whole);
    std::memcpy(out, whole, BytesOf(to, count));
    return;
  }
  const int32_t middle = how.scale.zero_point - 128;
  const auto steps = [=](int64_t at) HWY_ATTR {
    Floats x = hn::Mul(LoadFloats(in + at), Splat(how.per_unit));
    // A NaN becomes a limit.
    x = hn::Min(hn::Max(hn::Add(x, Splat(static_cast<float>(middle))), Splat(-128)), Splat(127));
#if GEARBOX_NEON64
    return Ints(vcvtaq_s32_f32(x.raw));
#else
    // The largest float below a half, so that truncating rounds.
    return hn::ConvertInRangeTo(kI32, hn::Add(x, hn::CopySignToAbs(Splat(0.49999997F), x)));
#endif
  };
  const auto net = [=](int64_t at) HWY_ATTR { return hn::Sub(steps(at), hn::Set(kI32, middle)); };
  if (to == Encoding::kInt8) {
    WriteSteps(count, {to, kProductFlip, 128}, static_cast<uint8_t*>(out), steps);
  } else if (to == Encoding::kInt16) {
    WriteSteps(count, {}, static_cast<int16_t*>(out), net);
  } else {
    WriteRow(kF32, count, static_cast<float*>(out), [=](int64_t at) HWY_ATTR {
      return hn::Mul(hn::ConvertTo(kF32, net(at)), Splat(how.scale.step));
    });
  }
}

HWY_INLINE Floats ToReal(const Dequantization& how, Ints sums, float step, int64_t column) {
  // The two scales first, or a huge step could overflow on the way to a result that fits.
  return hn::MulAdd(hn::ConvertTo(kF32, sums),
                    hn::Mul(Splat(step), LoadFloats(how.scales + column)),
                    LoadInPlace(kF32, how.bias + column));
}

void Dequantize(const int32_t* sums, ptrdiff_t sums_stride, const Dequantization& shared, int rows,
                int columns, float* out, ptrdiff_t out_stride) {
  const Dequantization how = shared;
  const Floats min = Splat(how.limits.min);
  const Floats max = Splat(how.limits.max);
  for (int row = 0; row < rows; ++row, sums += sums_stride, out += out_stride) {
    const RowScale scale = how.row_scales[row * how.row_scales_stride];
    const auto real = [&](int64_t at) HWY_ATTR {
      Ints net = hn::LoadU(kI32, sums + at);
      if (how.weight_sums != nullptr) {
        net = hn::Sub(net, hn::Mul(hn::LoadU(kI32, how.weight_sums + at),
                                   hn::Set(kI32, scale.zero_point - kProductFlip)));
      }
      return Limit(ToReal(how, net, scale.step, at), min, max);
    };
    if (columns < kLanes) {
      hn::StoreN(real(0), kF32, out, columns);
    } else {
      WriteRow(kF32, columns, out, real);
    }
  }
}
