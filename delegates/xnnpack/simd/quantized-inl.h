// Conversions to and from quantised numbers, and their addition.

constexpr hn::Rebind<uint8_t, decltype(kI32)> kNarrowBytes;
constexpr hn::Rebind<int16_t, decltype(kI32)> kNarrowWords;

HWY_INLINE Ints RoundToInts(Floats x, int32_t addend) {
  return hn::Sub(hn::BitCast(kI32, hn::Add(x, Splat(kRounder))),
                 hn::Set(kI32, kRounderBits - addend));
}

HWY_INLINE auto ToBytes(Ints x, uint8_t flip) {
  return hn::Xor(hn::DemoteTo(kNarrowBytes, x), hn::Set(kNarrowBytes, flip));
}

void Widen(const void* source, Format from, int64_t count, Format::Encoding to, void* out) {
  const auto* bytes = static_cast<const uint8_t*>(source);
  auto* words = static_cast<int16_t*>(out);
  auto* floats = static_cast<float*>(out);
  if (count < 2 * kLanes) {
    HWY_UNROLL(1)
    for (int64_t at = 0; at < count; ++at) {
      const auto number = static_cast<int16_t>((bytes[at] ^ from.flip) - from.zero_point);
      if (to == Format::kWords) words[at] = number;
      if (to == Format::kFloats) floats[at] = number;
    }
  } else if (to == Format::kWords) {
    ForEachVector<2 * kLanes>(count, [=](int64_t at) HWY_ATTR {
      hn::StoreU(LoadBytes(kI16, bytes + at, from), kI16, words + at);
    });
  } else {
    ForEachVector(count, [=](int64_t at) HWY_ATTR {
      StoreFloats(hn::ConvertTo(kF32, LoadBytes(kI32, bytes + at, from)), floats + at);
    });
  }
}

template <typename Sum, typename Out>
HWY_INLINE void RequantizeAs(const Requantization block) {
  const Floats min = Splat(block.limits.min);
  const Floats max = Splat(block.limits.max);
  const auto convert = [&](const Sum* sums, Floats scales, Out* out) HWY_ATTR {
    Floats x;
    if constexpr (std::is_same_v<Sum, float>) {
      x = LoadFloats(sums);
    } else {
      x = hn::ConvertTo(kF32, hn::LoadU(kI32, sums));
    }
    x = Limit(hn::Mul(x, scales), min, max);
    if constexpr (std::is_same_v<Out, float>) {
      StoreFloats(hn::Round(x), out);
    } else if constexpr (std::is_same_v<Out, int16_t>) {
      hn::StoreU(hn::DemoteTo(kNarrowWords, RoundToInts(x, 0)), kNarrowWords, out);
    } else {
      const Ints steps = RoundToInts(x, block.format.zero_point);
      hn::StoreU(ToBytes(steps, block.format.flip), kNarrowBytes, out);
    }
  };
  const auto* sums = static_cast<const Sum*>(block.sums);
  auto* out = static_cast<Out*>(block.out);
  for (int row = 0; row < block.rows; ++row, sums += block.sums_stride, out += block.out_stride) {
    if (HWY_UNLIKELY(block.columns < kLanes)) {
      Out whole[kLanes];
      convert(sums, LoadFloats(block.scales), whole);
      std::memcpy(out, whole, block.columns * sizeof(Out));
      continue;
    }
    const int last = block.columns - kLanes;
    HWY_UNROLL(2)
    for (ptrdiff_t at = 0; at < last; at += kLanes) {
      convert(sums + at, LoadFloats(block.scales + at), out + at);
    }
    convert(sums + last, LoadFloats(block.scales + last), out + last);
  }
}

template <typename Sum>
HWY_INLINE void RequantizeFrom(const Requantization& block) {
  if (block.format.encoding == Format::kFloats) RequantizeAs<Sum, float>(block);
  if (block.format.encoding == Format::kWords) RequantizeAs<Sum, int16_t>(block);
  if (block.format.encoding == Format::kBytes) RequantizeAs<Sum, uint8_t>(block);
}

void Requantize(const Requantization& block) {
  if (block.sums_are_floats) return RequantizeFrom<float>(block);
  RequantizeFrom<int32_t>(block);
}

void AddBytes(const ByteSum& shared, const uint8_t* a, const uint8_t* b, int64_t count,
              uint8_t* out) {
  if (count < kLanes) {
    ShortRow<uint8_t> row(a, count);
    AddBytes(shared, row.values, ShortRow<uint8_t>(b, count).values, kLanes, row.values);
    std::memcpy(out, row.values, count);
    return;
  }
  const ByteSum sum = shared;
  const Format format = {Format::kBytes, sum.flip, 0};
  FillRow(kNarrowBytes, count, out, [=](int64_t at) HWY_ATTR {
    Ints x = hn::Set(kI32, sum.bias);
    x = hn::Add(x, hn::Mul(LoadBytes(kI32, a + at, format), hn::Set(kI32, sum.a_factor)));
    x = hn::Add(x, hn::Mul(LoadBytes(kI32, b + at, format), hn::Set(kI32, sum.b_factor)));
    x = hn::Add(hn::ShiftRightSame(x, sum.shift), hn::Set(kI32, sum.zero_point));
    return ToBytes(hn::Clamp(x, hn::Set(kI32, sum.min), hn::Set(kI32, sum.max)), sum.flip);
  });
}

float QuantizeRow(const float* in, int count, int16_t* out) {
  if (count < kLanes) {
    int16_t words[kLanes];
    const float step = QuantizeRow(ShortRow<float>(in, count).values, kLanes, words);
    std::memcpy(out, words, count * sizeof(int16_t));
    return step;
  }
  Floats lows = hn::Zero(kF32);
  Floats highs = lows;
  ForEachVector(count, [&](int64_t at) HWY_ATTR {
    lows = hn::Min(LoadFloats(in + at), lows);
    highs = hn::Max(LoadFloats(in + at), highs);
  });
  const float low = hn::ReduceMin(kF32, lows);
  const float high = hn::ReduceMax(kF32, highs);
  const float step = low == high ? 1 : 1 / (255 / (high - low));
  const float per_unit = 1 / step;
  // Zero is itself a step, so the range moves by up to half of one.
  const Floats min = hn::Round(Splat(low * per_unit));
  const Floats max = hn::Add(min, Splat(255));
  ForEachVector(count, [=](int64_t at) HWY_ATTR {
    const Floats x = Limit(hn::Mul(LoadFloats(in + at), Splat(per_unit)), min, max);
    hn::StoreU(hn::DemoteTo(kNarrowWords, RoundToInts(x, 0)), kNarrowWords, out + at);
  });
  return step;
}

void DequantizeRow(const int32_t* sums, float step, const float* scales, const float* bias,
                   Limits limits, int count, float* out) {
  ForEachVector(count, [=](int64_t at) HWY_ATTR {
    const Floats x = hn::Mul(hn::ConvertTo(kF32, hn::LoadU(kI32, sums + at)), Splat(step));
    const Floats real = hn::MulAdd(x, LoadFloats(scales + at), LoadFloats(bias + at));
    StoreFloats(Limit(real, Splat(limits.min), Splat(limits.max)), out + at);
  });
}
