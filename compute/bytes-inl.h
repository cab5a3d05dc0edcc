// Elementwise ops from 8-bit numbers to 8-bit numbers. A function of one number is a table of its
// 256 results. A function of two is computed in 32-bit lanes.

// Gives steps from the result's zero point.
template <ByteArithmetic::Op kOp>
HWY_INLINE Ints CombineVectors(const ByteArithmetic& how, Ints a, Ints b) {
  const Limits& limits = how.result.limits;
  if constexpr (kOp == ByteArithmetic::kSum) {
    Ints x = hn::Add(hn::Mul(a, hn::Set(kI32, how.a_factor)), hn::Set(kI32, how.bias));
    x = hn::ShiftRightSame(hn::Add(x, hn::Mul(b, hn::Set(kI32, how.b_factor))), how.shift);
    return hn::Clamp(x, hn::Set(kI32, static_cast<int32_t>(limits.min)),
                     hn::Set(kI32, static_cast<int32_t>(limits.max)));
  } else {
    Floats left = hn::ConvertTo(kF32, hn::Sub(a, hn::Set(kI32, how.a_zero_point)));
    Floats right = hn::ConvertTo(kF32, hn::Sub(b, hn::Set(kI32, how.b_zero_point)));
    if constexpr (kOp == ByteArithmetic::kSquaredDifference) {
      left = right = hn::NegMulAdd(right, Splat(how.b_ratio), left);
    }
    const Floats scaled = hn::Mul(hn::Mul(left, right), Splat(how.scale));
    return RoundToInts(Limit(scaled, Splat(limits.min), Splat(limits.max)), 0);
  }
}

#if GEARBOX_NEON64
// The same for whole vectors of bytes. Conversions, and multiplications of 32-bit lanes, are slow
// on Arm, so as much as fits is done in words.
template <ByteArithmetic::Op kOp>
HWY_INLINE std::array<Ints, 4> CombineVectors(const ByteArithmetic& how, Bytes a, Bytes b) {
  const auto words_of = [](Bytes bytes, int half) HWY_ATTR {
    const hn::ScalableTag<uint16_t> tag;
    return hn::BitCast(kI16,
                       half == 0 ? hn::PromoteLowerTo(tag, bytes) : hn::PromoteUpperTo(tag, bytes));
  };
  std::array<Ints, 4> steps;
  HWY_UNROLL(4)
  for (int v = 0; v < 4; ++v) {
    const auto ints_of = [v](Words words) HWY_ATTR {
      return v % 2 == 0 ? hn::PromoteLowerTo(kI32, words) : hn::PromoteUpperTo(kI32, words);
    };
    const Words left = words_of(a, v / 2);
    const Words right = words_of(b, v / 2);
    if constexpr (kOp == ByteArithmetic::kProduct) {
      const Ints product =
          hn::Mul(ints_of(hn::Sub(left, hn::Set(kI16, static_cast<int16_t>(how.a_zero_point)))),
                  ints_of(hn::Sub(right, hn::Set(kI16, static_cast<int16_t>(how.b_zero_point)))));
      const Floats scaled = hn::Mul(hn::ConvertTo(kF32, product), Splat(how.scale));
      const Limits& limits = how.result.limits;
      steps[v] = RoundToInts(Limit(scaled, Splat(limits.min), Splat(limits.max)), 0);
    } else {
      steps[v] = CombineVectors<kOp>(how, ints_of(left), ints_of(right));
    }
  }
  return steps;
}
#endif

template <ByteArithmetic::Op kOp>
HWY_NOINLINE void CombineRows(const ByteArithmetic& shared, const Operands<uint8_t> block) {
  const ByteArithmetic how = shared;
  const auto tag = hn::CappedTag<uint8_t, kGroup * kLanes>();
  const auto widen = [tag, flip = how.result.format.flip](auto bytes) HWY_ATTR {
    bytes = hn::Xor(bytes, hn::Set(tag, flip));
    if constexpr (kGroup > 1) {
      return bytes;
    } else {
      return hn::PromoteTo(kI32, bytes);
    }
  };
  ForEachPair<1>(tag, block, [&](auto a, auto b) HWY_ATTR {
    return StepsToBytes(CombineVectors<kOp>(how, widen(a), widen(b)), how.result.format);
  });
}

void CombineBytes(const ByteArithmetic& how, const Operands<uint8_t>& block) {
  if (how.op == ByteArithmetic::kSum) return CombineRows<ByteArithmetic::kSum>(how, block);
  if (how.op == ByteArithmetic::kProduct) return CombineRows<ByteArithmetic::kProduct>(how, block);
  CombineRows<ByteArithmetic::kSquaredDifference>(how, block);
}

// A shuffle reaches only part of the table, so each part is tried.
void LookUpBytes(const uint8_t* table, const Operands<uint8_t>& shared) {
  const hn::ScalableTag<uint8_t> tag;
  Operands<uint8_t> block = shared;
  block.operand = nullptr;
#if HWY_TARGET == HWY_AVX3
  // Words can be shuffled across two whole vectors. Each holds the results for two numbers.
  const hn::ScalableTag<uint16_t> words;
  const auto part = [=](int index)
                        HWY_ATTR { return hn::BitCast(words, hn::LoadU(tag, table + 64 * index)); };
  const auto pairs = [a = part(0), b = part(1), c = part(2), d = part(3),
                      words](auto numbers) HWY_ATTR {
    const auto places =
        hn::IndicesFromVec(words, hn::And(hn::ShiftRight<1>(numbers), hn::Set(words, 63)));
    return hn::IfThenElse(hn::TestBit(numbers, hn::Set(words, 128)),
                          hn::TwoTablesLookupLanes(words, c, d, places),
                          hn::TwoTablesLookupLanes(words, a, b, places));
  };
  ForEachPair(tag, block, [&](auto bytes, auto /*unused*/) HWY_ATTR {
    const auto even = pairs(hn::BitCast(words, bytes));
    const auto odd = pairs(hn::ShiftRight<8>(hn::BitCast(words, bytes)));
    const auto lows = hn::OddEven(hn::BitCast(tag, hn::ShiftLeft<8>(odd)), hn::BitCast(tag, even));
    const auto highs =
        hn::OddEven(hn::BitCast(tag, odd), hn::BitCast(tag, hn::ShiftRight<8>(even)));
    return hn::IfThenElse(hn::TestBit(bytes, hn::Set(tag, 1)), highs, lows);
  });
#elif GEARBOX_NEON64
  // An instruction reaches a quarter of the table, and gives zero for a number outside it.
  uint8x16x4_t parts[4];
  for (ptrdiff_t part = 0; part < 4; ++part) parts[part] = vld1q_u8_x4(table + 64 * part);
  ForEachPair(tag, block, [&](Bytes bytes, Bytes /*unused*/) HWY_ATTR {
    Bytes results(vqtbl4q_u8(parts[0], bytes.raw));
    HWY_UNROLL(3)
    for (int part = 1; part < 4; ++part) {
      bytes = hn::Sub(bytes, hn::Set(tag, 64));
      results = hn::Or(results, Bytes(vqtbl4q_u8(parts[part], bytes.raw)));
    }
    return results;
  });
#else
  ForEachPair(tag, block, [=](auto bytes, auto /*unused*/) HWY_ATTR {
    auto results = hn::Zero(tag);
    HWY_UNROLL(4)
    for (int first = 0; first < 256; first += 16) {
      // Only numbers in this part stay below 0x80, and the others look up zero.
      const auto places = hn::SaturatedAdd(bytes, hn::Set(tag, 0x70));
      results =
          hn::Or(results, hn::TableLookupBytesOr0(hn::LoadDup128(tag, table + first), places));
      bytes = hn::Sub(bytes, hn::Set(tag, 16));
    }
    return results;
  });
#endif
}
