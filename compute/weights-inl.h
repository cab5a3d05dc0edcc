// Weights as the model stores them, brought into registers for a product.
//
// A vector is loaded with one stored unit in each lane: a float, a half or a byte. A byte of int4
// or int2 holds several weights, and is then taken apart into as many *planes*. Plane p has the
// p-th weight of every byte, so no lane ever changes its place.

// Each kind of arithmetic has a class like these, which says how to multiply and add.
struct FloatDots {
  using Left = float;  // The activations.
  using Lane = float;  // A weight, in a register.
  using Sum = Floats;
  using Steps = FloatSteps;

  static HWY_INLINE Sum Add(Sum sum, Floats left, Floats weights) {
    return hn::MulAdd(left, weights, sum);
  }
};

struct WordDots {
  using Left = int16_t;
  using Lane = int16_t;
  using Sum = Ints;
  using Steps = void;  // WordSteps would need another order of words.

  static HWY_INLINE Sum Add(Sum sum, Words left, Words weights) {
    return hn::Add(hn::WidenMulPairwiseAdd(kI32, left, weights), sum);
  }
};

HWY_INLINE Floats AsFloats(Floats sums) { return sums; }
HWY_INLINE Floats AsFloats(Ints sums) { return hn::ConvertTo(kF32, sums); }

HWY_INLINE Floats LoadHalves(const uint16_t* halves) {
  const auto bits = hn::LoadU(hn::Rebind<uint16_t, decltype(kF32)>(), halves);
  return hn::PromoteTo(kF32, hn::BitCast(hn::Rebind<hwy::float16_t, decltype(kF32)>(), bits));
}

template <class Dots, Encoding kType>
struct StoredWeights {
  using Lane = typename Dots::Lane;
  static constexpr bool kIsFloat = kType == Encoding::kFloat32 || kType == Encoding::kFloat16;
  // Integers that will become floats are first taken apart as integers.
  using Unit = std::conditional_t<std::is_same_v<Lane, float> && !kIsFloat, int32_t, Lane>;
  using Units = hn::Vec<hn::ScalableTag<Unit>>;

  static constexpr int kBits = BitsOf(kType);
  static constexpr int kPlanes = PlanesOf(kType);
  static constexpr int kUnitBytes = BytesOf(kType);
  static constexpr int kUnits = kLanes * 4 / sizeof(Lane);  // In a vector.
  // Bytes have no arithmetic shift, so a narrow weight stays in their top bits. This undoes that.
  static constexpr float kFactor = sizeof(Lane) == 1 ? 1.0F / (256 >> kBits) : 1;

  static HWY_INLINE Units Load(const char* from, Format /*format*/ = {}) {
    const hn::ScalableTag<Unit> tag;
    if constexpr (kType == Encoding::kFloat16) {
      return LoadHalves(reinterpret_cast<const uint16_t*>(from));
    } else if constexpr (kIsFloat || sizeof(Unit) == 1) {
      return hn::LoadU(tag, reinterpret_cast<const Unit*>(from));
    } else {
      return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<int8_t, decltype(tag)>(),
                                          reinterpret_cast<const int8_t*>(from)));
    }
  }

  static HWY_INLINE auto Plane(Units units, [[maybe_unused]] int plane) {
    if constexpr (kPlanes > 1 && sizeof(Unit) == 1) {
      // x86 can only shift words.
      if (kIsArm64 && plane == 0) return hn::ShiftLeft<8 - kBits>(units);
      const auto raised = hn::ShiftLeftSame(hn::BitCast(kI16, units), 8 - kBits * (plane + 1));
      const hn::ScalableTag<int8_t> bytes;
      units = hn::And(hn::BitCast(bytes, raised), hn::Set(bytes, -(256 >> kBits)));
    } else if constexpr (kPlanes > 1) {
      constexpr int kWidth = 8 * sizeof(Unit);
      units =
          hn::ShiftRight<kWidth - kBits>(hn::ShiftLeftSame(units, kWidth - kBits * (plane + 1)));
    }
    if constexpr (std::is_same_v<Unit, Lane>) {
      return units;
    } else {
      return AsFloats(units);
    }
  }

  // Writes `units` of them as lanes, in their own order.
  static HWY_INLINE void Unpack(const char* from, int64_t units, Lane* to) {
    const hn::ScalableTag<Lane> tag;
    ForEachVector<kUnits>(units, [&](int64_t at) HWY_ATTR {
      const Units all = Load(from + at * kUnitBytes);
      Lane* out = to + at * kPlanes;
      if constexpr (kPlanes == 1) {
        hn::StoreU(Plane(all, 0), tag, out);
      } else if constexpr (kPlanes == 2) {
        hn::StoreInterleaved2(Plane(all, 0), Plane(all, 1), tag, out);
      } else {
        hn::StoreInterleaved4(Plane(all, 0), Plane(all, 1), Plane(all, 2), Plane(all, 3), tag, out);
      }
    });
  }
};

// 8-bit weights with a zero point.
struct OffsetWeights : StoredWeights<WordDots, Encoding::kInt8> {
  static HWY_INLINE Words Load(const char* from, Format format) {
    return LoadBytes(kI16, reinterpret_cast<const uint8_t*>(from), format);
  }
};

// Calls `visit` with the StoredWeights for a type that `Dots` takes.
template <class Dots, typename Visit>
HWY_INLINE void VisitWeights(Encoding type, const Visit& visit) {
  if constexpr (std::is_same_v<Dots, FloatDots>) {
    if (type == Encoding::kFloat32) return visit(StoredWeights<Dots, Encoding::kFloat32>());
    if (type == Encoding::kFloat16) return visit(StoredWeights<Dots, Encoding::kFloat16>());
  } else {
    if (type == Encoding::kInt2) return visit(StoredWeights<Dots, Encoding::kInt2>());
  }
  if (type == Encoding::kInt4) return visit(StoredWeights<Dots, Encoding::kInt4>());
  visit(StoredWeights<Dots, Encoding::kInt8>());
}

void WidenHalves(const uint16_t* halves, int64_t count, float* out) {
  if (count < kLanes) {
    hn::StoreN(LoadHalves(ShortRow<uint16_t>(halves, count).values), kF32, out, count);
    return;
  }
  ForEachVector(count,
                [=](int64_t at) HWY_ATTR { StoreFloats(LoadHalves(halves + at), out + at); });
}

void NarrowToHalves(const float* in, int64_t count, uint16_t* halves) {
  const hn::Rebind<uint16_t, decltype(kF32)> bits;
  const auto narrow = [bits](const float* from) HWY_ATTR {
    const hn::Rebind<hwy::float16_t, decltype(kF32)> tag;
    return hn::BitCast(bits, hn::DemoteTo(tag, LoadFloats(from)));
  };
  if (count < kLanes) {
    return hn::StoreN(narrow(ShortRow<float>(in, count).values), bits, halves, count);
  }
  ForEachVector(count,
                [=](int64_t at) HWY_ATTR { hn::StoreU(narrow(in + at), bits, halves + at); });
}

template <typename T, int kPlanes>
void SplitRow(const void* row, int64_t count, void* out) {
  const T* __restrict from = static_cast<const T*>(row);
  T* __restrict to = static_cast<T*>(out);
  const int64_t units = count / kPlanes;
  for (int64_t at = 0; at < units; ++at) {
    for (int plane = 0; plane < kPlanes; ++plane)
      to[plane * units + at] = from[at * kPlanes + plane];
  }
}

[[maybe_unused]] void SplitIntoPlanes(const void* row, Encoding encoding, int64_t count, int planes,
                                      void* out) {
  if (encoding == Encoding::kFloat32) return SplitRow<float, 2>(row, count, out);
  if (encoding == Encoding::kInt16) {
    return (planes == 2 ? SplitRow<int16_t, 2> : SplitRow<int16_t, 4>)(row, count, out);
  }
  (planes == 2 ? SplitRow<uint8_t, 2> : SplitRow<uint8_t, 4>)(row, count, out);
}
