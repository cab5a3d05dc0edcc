// Conversions to and from quantised numbers. Sums are scaled as floats,
// limited, and rounded by adding a large constant, which leaves the integer in the low bits.
// Flipping the top bit makes int8 unsigned, so one loop serves both int8 and uint8.

constexpr hn::Rebind<uint8_t, decltype(kI32)> kNarrowBytes;
constexpr hn::Rebind<int16_t, decltype(kI32)> kNarrowWords;

HWY_INLINE Ints RoundToInts(Floats x, int32_t addend) {
  return hn::Sub(hn::BitCast(kI32, hn::Add(x, Splat(kRounder))),
                 hn::Set(kI32, kRounderBits - addend));
}

// For steps from the zero point, which the format can hold.
HWY_INLINE auto StepsToBytes(Ints steps, Format format) {
  if constexpr (HWY_TARGET == HWY_AVX3) {
    // Here dropping the high bits is one instruction, and a flip is then an addition.
    steps = hn::Add(steps, hn::Set(kI32, format.zero_point + format.flip));
    return hn::TruncateTo(kNarrowBytes, hn::BitCast(hn::ScalableTag<uint32_t>(), steps));
  } else {
    return hn::Xor(hn::DemoteTo(kNarrowBytes, hn::Add(steps, hn::Set(kI32, format.zero_point))),
                   hn::Set(kNarrowBytes, format.flip));
  }
}

// Narrows a group of vectors, whose numbers fit, by dropping their high bits.
HWY_INLINE Words LowWords(Ints first, Ints second) {
  return hn::ConcatEven(kI16, hn::BitCast(kI16, second), hn::BitCast(kI16, first));
}
HWY_INLINE Bytes StepsToBytes(const std::array<Ints, 4>& steps, Format format) {
  const Bytes lows = hn::ConcatEven(kU8, hn::BitCast(kU8, LowWords(steps[2], steps[3])),
                                    hn::BitCast(kU8, LowWords(steps[0], steps[1])));
  return hn::Add(lows, hn::Set(kU8, static_cast<uint8_t>(format.zero_point + format.flip)));
}

// Stores steps_at(at) for each vector of a row, as words or as the format's bytes.
template <class Out, class Compute>
HWY_INLINE void WriteSteps(int64_t count, Format format, Out* out, const Compute& steps_at) {
  ForEachGroup(count, steps_at, [=](const auto& steps, int64_t at) HWY_ATTR {
    constexpr bool kIsOne = sizeof(steps) == sizeof(Ints);
    if constexpr (sizeof(Out) == 1 && kIsOne) {
      hn::StoreU(StepsToBytes(steps[0], format), kNarrowBytes, out + at);
    } else if constexpr (sizeof(Out) == 1) {
      hn::StoreU(StepsToBytes(steps, format), kU8, out + at);
    } else if constexpr (kIsOne) {
      hn::StoreU(hn::DemoteTo(kNarrowWords, steps[0]), kNarrowWords, out + at);
    } else {
      StoreGroup(std::array{LowWords(steps[0], steps[1]), LowWords(steps[2], steps[3])}, kI16,
                 out + at);
    }
  });
}

// `count` floats, or the numbers that as many bytes stand for. Other lanes are undefined.
HWY_INLINE Floats LoadNumbers(const float* from, size_t count, Format /*format*/) {
  return LoadSome(kF32, from, count);
}
HWY_INLINE Floats LoadNumbers(const uint8_t* from, size_t count, Format format) {
  const auto bytes =
      hn::Xor(LoadSome(kNarrowBytes, from, count), hn::Set(kNarrowBytes, format.flip));
  return hn::ConvertTo(kF32, hn::Sub(hn::PromoteTo(kI32, bytes), hn::Set(kI32, format.zero_point)));
}

void Recode(const void* source, Format from, int64_t count, Encoding to, void* out) {
  const auto* bytes = static_cast<const uint8_t*>(source);
  auto* words = static_cast<int16_t*>(out);
  auto* floats = static_cast<float*>(out);
  auto* plain = static_cast<uint8_t*>(out);
  const uint8_t flip = from.flip ^ kProductFlip;
  if (count < 2 * kLanes) {
    HWY_UNROLL(1)
    for (int64_t at = 0; at < count; ++at) {
      if (to == Encoding::kInt8) plain[at] = bytes[at] ^ flip;
      const auto number = static_cast<int16_t>((bytes[at] ^ from.flip) - from.zero_point);
      if (to == Encoding::kInt16) words[at] = number;
      if (to == Encoding::kFloat32) floats[at] = number;
    }
  } else if (to == Encoding::kInt8 && count >= 4 * kLanes) {
    ForEachVector<4 * kLanes>(count, [=](int64_t at) HWY_ATTR {
      hn::StoreU(hn::Xor(hn::LoadU(kU8, bytes + at), hn::Set(kU8, flip)), kU8, plain + at);
    });
  } else if (to == Encoding::kInt8) {
    const hn::Rebind<uint8_t, decltype(kI16)> tag;
    ForEachVector<2 * kLanes>(count, [=](int64_t at) HWY_ATTR {
      hn::StoreU(hn::Xor(hn::LoadU(tag, bytes + at), hn::Set(tag, flip)), tag, plain + at);
    });
  } else if (to == Encoding::kInt16) {
    WriteRow(kI16, count, words,
             [=](int64_t at) HWY_ATTR { return LoadBytes(kI16, bytes + at, from); });
  } else {
    WriteRow(kF32, count, floats, [=](int64_t at) HWY_ATTR {
      return hn::ConvertTo(kF32, LoadBytes(kI32, bytes + at, from));
    });
  }
}

template <typename Sum, typename Out>
HWY_INLINE void RequantizeAs(const Requantization block) {
  const Rescaling& how = block.rescaling;
  const Floats min = Splat(how.limits.min);
  const Floats max = Splat(how.limits.max);
  const auto* sums = static_cast<const Sum*>(block.sums);
  auto* out = static_cast<Out*>(block.out);
  const auto scaled = [&](int64_t at) HWY_ATTR {
    Floats x;
    if constexpr (std::is_same_v<Sum, float>) {
      x = LoadFloats(sums + at);
    } else {
      x = hn::ConvertTo(kF32, hn::LoadU(kI32, sums + at));
    }
    return Limit(hn::Mul(x, LoadFloats(how.scales + at)), min, max);
  };
  const bool is_short = block.columns < kLanes;
  const int count = HWY_MAX(block.columns, kLanes);
  for (int row = 0; row < block.rows; ++row, sums += block.sums_stride, out += block.out_stride) {
    Out whole[kLanes];
    Out* to = is_short ? whole : out;
    if constexpr (std::is_same_v<Out, float>) {
      WriteRow(kF32, count, to, [&](int64_t at) HWY_ATTR { return hn::Round(scaled(at)); });
    } else {
      WriteSteps(count, how.format, to,
                 [&](int64_t at) HWY_ATTR { return RoundToInts(scaled(at), 0); });
    }
    if (HWY_UNLIKELY(is_short)) std::memcpy(out, whole, block.columns * sizeof(Out));
  }
}

template <typename Sum>
HWY_INLINE void RequantizeFrom(const Requantization& block) {
  const Encoding to = block.rescaling.format.encoding;
  if (to == Encoding::kFloat32) RequantizeAs<Sum, float>(block);
  if (to == Encoding::kInt16) RequantizeAs<Sum, int16_t>(block);
  if (to == Encoding::kInt8) RequantizeAs<Sum, uint8_t>(block);
}

void Requantize(const Requantization& block) {
  if (block.sums_are_floats) return RequantizeFrom<float>(block);
  RequantizeFrom<int32_t>(block);
}
