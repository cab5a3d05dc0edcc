// The two ends of a dynamic-range product: floats to integers, and sums to floats.

// Zero is itself a step, so the range moves by up to half of one.
HWY_INLINE RowScale ScaleFor(const float* row, int count) {
  Floats lows = hn::Zero(kF32);
  Floats highs = lows;
  ForEachVector(count, [&](int64_t at) HWY_ATTR {
    lows = hn::Min(LoadFloats(row + at), lows);
    highs = hn::Max(LoadFloats(row + at), highs);
  });
  const float low = hn::ReduceMin(kF32, lows);
  const float high = hn::ReduceMax(kF32, highs);
  const float step = low == high ? 1 : 1 / (255 / (high - low));
  const Floats lowest = Limit(Splat(low * (1 / step)), Splat(-255), Splat(0));
  return {step, hn::GetLane(hn::Neg(RoundToInts(lowest, 0))) & 255};
}

void QuantizeRows(const float* in, int rows, int columns, Format::Encoding to, void* out,
                  RowScale* scales) {
  if (columns < kLanes) {
    for (ptrdiff_t row = 0; row < rows; ++row) {
      int16_t whole[kLanes];
      QuantizeRows(ShortRow<float>(in + row * columns, columns).values, 1, kLanes, to, whole,
                   scales + row);
      std::memcpy(static_cast<char*>(out) + row * columns * to, whole, size_t{to} * columns);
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
    if (to == Format::kWords) scales[row].zero_point = 0;
    ForEachVector(columns, [=](int64_t column) HWY_ATTR {
      const int64_t at = row * columns + column;
      const Floats x = Limit(hn::Mul(LoadFloats(in + at), per_unit), min, max);
      if (to == Format::kWords) {
        hn::StoreU(hn::DemoteTo(kNarrowWords, RoundToInts(x, 0)), kNarrowWords,
                   static_cast<int16_t*>(out) + at);
      } else {
        hn::StoreU(ToBytes(RoundToInts(x, zero_point), 0), kNarrowBytes,
                   static_cast<uint8_t*>(out) + at);
      }
    });
  }
}

void Dequantize(const Dequantization& shared) {
  const Dequantization block = shared;
  const Floats min = Splat(block.limits.min);
  const Floats max = Splat(block.limits.max);
  for (ptrdiff_t row = 0; row < block.rows; ++row) {
    const Ints zero_point = hn::Set(kI32, block.row_scales[row].zero_point);
    const Floats step = Splat(block.row_scales[row].step);
    ForEachVector(block.columns, [&](int64_t at) HWY_ATTR {
      Ints sums = hn::LoadU(kI32, block.sums + row * block.sums_stride + at);
      if (block.weight_sums != nullptr) {
        sums = hn::Sub(sums, hn::Mul(hn::LoadU(kI32, block.weight_sums + at), zero_point));
      }
      const Floats x = hn::Mul(hn::ConvertTo(kF32, sums), step);
      const Floats real = hn::MulAdd(x, LoadFloats(block.scales + at), LoadFloats(block.bias + at));
      StoreFloats(Limit(real, min, max), block.out + row * block.out_stride + at);
    });
  }
}
