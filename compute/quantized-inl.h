// Conversions to and from quantised numbers. Sums are scaled as floats,
// limited, and rounded by adding a large constant, which leaves the integer in the low bits.
// Flipping the top bit makes int8 unsigned, so one loop serves both int8 and uint8.

constexpr hn::Rebind<uint8_t, decltype(kI32)> kNarrowBytes;
constexpr hn::Rebind<int16_t, decltype(kI32)> kNarrowWords;

HWY_INLINE Ints RoundToInts(Floats x, int32_t addend) {
  return hn::Sub(hn::BitCast(kI32, hn::Add(x, Splat(kRounder))),
                 hn::Set(kI32, kRounderBits - addend));
}

HWY_INLINE auto ToBytes(Ints x, uint8_t flip) {
  return hn::Xor(hn::DemoteTo(kNarrowBytes, x), hn::Set(kNarrowBytes, flip));
}

// For steps from the zero point, which the format can hold.
HWY_INLINE auto StepsToBytes(Ints steps, Format format) {
  if constexpr (HWY_TARGET == HWY_AVX3) {
    // Here dropping the high bits is one instruction, and a flip is then an addition.
    steps = hn::Add(steps, hn::Set(kI32, format.zero_point + format.flip));
    return hn::TruncateTo(kNarrowBytes, hn::BitCast(hn::ScalableTag<uint32_t>(), steps));
  } else {
    return ToBytes(hn::Add(steps, hn::Set(kI32, format.zero_point)), format.flip);
  }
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
    ForEachVector<2 * kLanes>(count, [=](int64_t at) HWY_ATTR {
      hn::StoreU(LoadBytes(kI16, bytes + at, from), kI16, words + at);
    });
  } else {
    ForEachVector(count, [=](int64_t at) HWY_ATTR {
      StoreFloats(hn::ConvertTo(kF32, LoadBytes(kI32, bytes + at, from)), floats + at);
    });
  }
}

// The two halves of a Rescaling.
class Rescaler {
 public:
  explicit HWY_INLINE Rescaler(const Rescaling& rescaling)
      : min_(Splat(rescaling.limits.min)),
        max_(Splat(rescaling.limits.max)),
        format_(rescaling.format) {}

  HWY_INLINE Floats Scale(Floats sums, Floats scales) const {
    return Limit(hn::Mul(sums, scales), min_, max_);
  }

  // `tag` has a lane for each float.
  template <class D>
  HWY_INLINE hn::Vec<D> Encode(D tag, Floats scaled) const {
    if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
      return hn::Round(scaled);
    } else if constexpr (std::is_same_v<hn::TFromD<D>, int16_t>) {
      return hn::DemoteTo(tag, RoundToInts(scaled, 0));
    } else {
      return StepsToBytes(RoundToInts(scaled, 0), format_);
    }
  }

 private:
  Floats min_;
  Floats max_;
  Format format_;
};

template <typename Sum, typename Out>
HWY_INLINE void RequantizeAs(const Requantization block) {
  const Rescaler rescaler(block.rescaling);
  const float* const all_scales = block.rescaling.scales;
  const auto convert = [&](const Sum* sums, Floats scales, Out* out) HWY_ATTR {
    Floats x;
    if constexpr (std::is_same_v<Sum, float>) {
      x = LoadFloats(sums);
    } else {
      x = hn::ConvertTo(kF32, hn::LoadU(kI32, sums));
    }
    const hn::Rebind<Out, decltype(kF32)> tag;
    hn::StoreU(rescaler.Encode(tag, rescaler.Scale(x, scales)), tag, out);
  };
  const auto* sums = static_cast<const Sum*>(block.sums);
  auto* out = static_cast<Out*>(block.out);
  for (int row = 0; row < block.rows; ++row, sums += block.sums_stride, out += block.out_stride) {
    if (HWY_UNLIKELY(block.columns < kLanes)) {
      Out whole[kLanes];
      convert(sums, LoadFloats(all_scales), whole);
      std::memcpy(out, whole, block.columns * sizeof(Out));
      continue;
    }
    const int last = block.columns - kLanes;
    HWY_UNROLL(2)
    for (ptrdiff_t at = 0; at < last; at += kLanes) {
      convert(sums + at, LoadFloats(all_scales + at), out + at);
    }
    convert(sums + last, LoadFloats(all_scales + last), out + last);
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
