// The step of an int8 LSTM after its products. It gives the same bits as the runtime's plain
// kernel, which explains the arithmetic, because the state would carry any difference into later
// steps. That kernel's product of two 15-bit fractions is one instruction here, on 16-bit lanes.

constexpr hn::Repartition<int64_t, decltype(kI32)> kI64;

HWY_INLINE Ints ShiftRounding(Ints x, int shift) {
  const Ints half = hn::Set(kI32, (1U << shift) >> 1);
  const Ints negative = hn::And(hn::BroadcastSignBit(x), hn::Set(kI32, shift > 0 ? -1 : 0));
  return hn::ShiftRightSame(hn::Add(hn::Add(x, half), negative), shift);
}

// For |x| <= 2^30. A result that the left shift would take past 2^29 is only known to be as large.
HWY_NOINLINE Ints MultiplyFixed(Ints x, const FixedPointMultiplier& by) {
  const Ints most = hn::Set(kI32, 1 << (30 - by.left_shift()));
  x = hn::ShiftLeftSame(hn::Clamp(x, hn::Neg(most), most), by.left_shift());
  const auto rounded = [&by](Ints even) HWY_ATTR {
    return hn::Add(hn::MulEven(even, hn::Set(kI32, by.mantissa())), hn::Set(kI64, 1 << 30));
  };
  const auto even =
      hn::ShiftRight<31>(hn::BitCast(hn::RebindToUnsigned<decltype(kI64)>(), rounded(x)));
  const auto odd = hn::ShiftLeft<1>(rounded(hn::DupOdd(x)));
  return ShiftRounding(hn::OddEven(hn::BitCast(kI32, odd), hn::BitCast(kI32, even)),
                       by.right_shift());
}

// In place, on whole vectors. A hyperbolic tangent takes the exponential of twice its argument, so
// it passes one fractional bit less.
HWY_NOINLINE void ActivateFixed(int16_t* values, int count, int fraction_bits, bool is_tanh) {
  // e to the powers -1/4, -1/2, -1, ..., -8. The next is zero in 15 bits.
  static constexpr int16_t kFactors[] = {25520, 19875, 12055, 4435, 600, 11};
  const auto set = [](int value) HWY_ATTR { return hn::Set(kI16, static_cast<int16_t>(value)); };
  const auto times = [](Words a, Words b) HWY_ATTR { return hn::MulFixedPoint15(a, b); };
  HWY_UNROLL(1)
  for (int at = 0; at < count; at += 2 * kLanes) {
    const Words x = hn::LoadU(kI16, values + at);
    const Words size = hn::Abs(x);
    const Words quarters = hn::ShiftRightSame(hn::Sub(size, set(1)), fraction_bits - 2);
    const Words rest = hn::Sub(hn::ShiftLeftSame(quarters, fraction_bits - 2), size);
    const Words d = hn::Add(hn::ShiftLeftSame(rest, 15 - fraction_bits), set(4096));
    const Words square = times(d, d);
    const Words higher =
        hn::Add(hn::ShiftRight<2>(hn::Add(times(square, square), set(2))), times(square, d));
    const Words terms = hn::Add(times(higher, set(10923)), hn::Add(square, set(1)));
    Words power =
        hn::SaturatedAdd(set(28918), times(set(28918), hn::Add(d, hn::ShiftRight<1>(terms))));
    for (int bit = 0; bit < 6; ++bit) {
      power = hn::IfThenElse(hn::TestBit(quarters, set(1 << bit)), times(power, set(kFactors[bit])),
                             power);
    }
    power = hn::IfThenZeroElse(hn::Gt(quarters, set(63)), power);

    const Words half = hn::Add(hn::ShiftRight<1>(power), set(16384));
    Words ratio = hn::Add(set(23130), times(half, set(-15420)));
    for (int step = 0; step < 3; ++step) {
      ratio =
          hn::Add(ratio, hn::ShiftLeft<2>(times(ratio, hn::Sub(set(8192), times(half, ratio)))));
    }
    if (is_tanh) ratio = hn::ShiftLeft<1>(hn::Sub(ratio, set(8192)));
    const Words upper = hn::SaturatedAdd(ratio, ratio);
    const Words result =
        hn::IfThenElse(hn::Gt(x, set(0)), upper, hn::Sub(set(is_tanh ? 0 : 32767), upper));
    hn::StoreU(hn::IfThenElse(hn::Eq(x, set(0)), set(is_tanh ? 0 : 16384), result), kI16,
               values + at);
  }
}

void StepIntegerLstm(const IntegerLstm& lstm, const int32_t* from_input, const int32_t* from_state,
                     int16_t* cell, int16_t* gates) {
  const int cells = lstm.cells;
  const ptrdiff_t pitch = lstm.padded_cells();
  const auto load = [](const int16_t* words)
                        HWY_ATTR { return hn::PromoteTo(kI32, hn::LoadU(kNarrowWords, words)); };
  const auto store = [](Ints x, int16_t* words) HWY_ATTR {
    hn::StoreU(hn::DemoteTo(kNarrowWords, x), kNarrowWords, words);
  };
  HWY_UNROLL(1)
  for (int gate = 0; gate < 4; ++gate, from_input += cells, from_state += cells) {
    HWY_UNROLL(1)
    for (int at = 0; at < cells; at += kLanes) {
      const Ints first =
          hn::Clamp(MultiplyFixed(hn::LoadU(kI32, from_input + at), lstm.input[gate]),
                    hn::Set(kI32, -32768), hn::Set(kI32, 32767));
      store(hn::Add(first, MultiplyFixed(hn::LoadU(kI32, from_state + at), lstm.recurrent[gate])),
            gates + gate * pitch + at);
    }
  }
  HWY_UNROLL(1)
  for (int gate = 0; gate < 4; ++gate) {
    ActivateFixed(gates + gate * pitch, cells, gate == 2 ? 11 : 12, gate == 2);
  }
  // The first gate's place then holds a copy of the cell state, and its hyperbolic tangent.
  HWY_UNROLL(1)
  for (int at = 0; at < cells; at += kLanes) {
    const Ints kept = ShiftRounding(hn::Mul(load(cell + at), load(gates + pitch + at)), 15);
    const Ints added =
        ShiftRounding(hn::Mul(load(gates + at), load(gates + 2 * pitch + at)), 30 - lstm.cell_bits);
    const Ints sum =
        hn::Clamp(hn::Add(kept, added), hn::Set(kI32, lstm.cell_min), hn::Set(kI32, lstm.cell_max));
    store(sum, cell + at);
    store(sum, gates + at);
  }
  ActivateFixed(gates, cells, lstm.cell_bits - 1, /*is_tanh=*/true);
  const hn::Rebind<int8_t, decltype(kI32)> bytes;
  HWY_UNROLL(1)
  for (int at = 0; at < cells; at += kLanes) {
    const Ints hidden =
        MultiplyFixed(hn::Mul(load(gates + at), load(gates + 3 * pitch + at)), lstm.hidden);
    hn::StoreU(hn::DemoteTo(bytes, hn::Add(hidden, hn::Set(kI32, lstm.zero_point))), bytes,
               reinterpret_cast<int8_t*>(cell + pitch) + at);
  }
}
