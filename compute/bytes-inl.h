// Elementwise ops from 8-bit numbers to 8-bit numbers. A function of one number is a table of its
// 256 results. A function of two is computed in 32-bit lanes.

template <ByteArithmetic::Op kOp>
HWY_INLINE auto CombineVectors(const ByteArithmetic& how, Ints a, Ints b) {
  if constexpr (kOp == ByteArithmetic::kSum) {
    Ints x = hn::Add(hn::Mul(a, hn::Set(kI32, how.a_factor)), hn::Set(kI32, how.bias));
    x = hn::ShiftRightSame(hn::Add(x, hn::Mul(b, hn::Set(kI32, how.b_factor))), how.shift);
    x = hn::Clamp(x, hn::Set(kI32, static_cast<int32_t>(how.result.limits.min)),
                  hn::Set(kI32, static_cast<int32_t>(how.result.limits.max)));
    return StepsToBytes(x, how.result.format);
  } else {
    Floats left = hn::ConvertTo(kF32, hn::Sub(a, hn::Set(kI32, how.a_zero_point)));
    Floats right = hn::ConvertTo(kF32, hn::Sub(b, hn::Set(kI32, how.b_zero_point)));
    if constexpr (kOp == ByteArithmetic::kSquaredDifference) {
      left = right = hn::NegMulAdd(right, Splat(how.b_ratio), left);
    }
    const Rescaler rescaler(how.result);
    return rescaler.Encode(kNarrowBytes, rescaler.Scale(hn::Mul(left, right), Splat(how.scale)));
  }
}

template <ByteArithmetic::Op kOp>
HWY_NOINLINE void CombineRows(const ByteArithmetic& shared, const Operands<uint8_t> block) {
  const ByteArithmetic how = shared;
  const auto widen = [flip = how.result.format.flip](auto bytes) HWY_ATTR {
    return hn::PromoteTo(kI32, hn::Xor(bytes, hn::Set(kNarrowBytes, flip)));
  };
  ForEachPair(kNarrowBytes, block, [&](auto a, auto b) HWY_ATTR {
    return CombineVectors<kOp>(how, widen(a), widen(b));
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
#else
  ForEachPair(tag, block, [=](auto bytes, auto /*unused*/) HWY_ATTR {
    auto results = hn::Zero(tag);
    HWY_UNROLL(4)
    for (int first = 0; first < 256; first += 16) {
      // Only numbers in this part stay below 0x80, and the others look up zero.
      const auto places = hn::SaturatedAdd(bytes, hn::Set(tag, 0x70));
      const auto found =
          hn::TableLookupBytesOr0(hn::LoadDup128(tag, table + first),
                                  HWY_ARCH_X86 ? places : hn::And(places, hn::Set(tag, 0x8F)));
      results = hn::Or(results, found);
      bytes = hn::Sub(bytes, hn::Set(tag, 16));
    }
    return results;
  });
#endif
}
