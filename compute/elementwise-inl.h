// Activations and arithmetic on floats. The op is a template argument of the loop, so the
// choice is made once for a block and not for each vector. Functions such as the logistic are short
// polynomials without branches or tables, and their constants stay in registers.

HWY_INLINE Floats Logistic(Floats x) {
  const Floats small = ExpOfNegative(hn::Neg(hn::Abs(x)));
  const Floats top = hn::IfThenElse(hn::Lt(x, hn::Zero(kF32)), small, Splat(1));
  return hn::Div(top, hn::Add(small, Splat(1)));
}

// Near zero the quotient would lose its digits, so a series takes over.
HWY_INLINE Floats Tanh(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats small = ExpOfNegative(hn::Mul(size, Splat(-2)));
  const Floats square = hn::Mul(x, x);
  Floats series = Splat(62.0F / 2835);
  for (const float term : {-17.0F / 315, 2.0F / 15, -1.0F / 3})
    series = hn::MulAdd(series, square, Splat(term));
  const Floats quotient = hn::Div(hn::Sub(Splat(1), small), hn::Add(Splat(1), small));
  return hn::CopySignToAbs(
      hn::IfThenElse(hn::Lt(size, Splat(0.35F)), hn::MulAdd(hn::Mul(series, square), size, size),
                     quotient),
      x);
}

// ExpOfNegative holds up to 87 as well. Half of any argument whose result is finite is below that.
HWY_INLINE Floats Exp(Floats x) {
  const Floats root = ExpOfNegative(hn::Mul(AtMost(Splat(100), x), Splat(0.5F)));
  return hn::Mul(root, root);
}

// One step of Newton's method refines the estimate, except at zero and infinity, where it is exact
// and the step would give NaN. Arm's estimate is too rough for that.
template <bool kIsReciprocal>
HWY_INLINE Floats Root(Floats x) {
  if (!HWY_ARCH_X86) return kIsReciprocal ? hn::Div(Splat(1), hn::Sqrt(x)) : hn::Sqrt(x);
  const Floats inverse = hn::ApproximateReciprocalSqrt(x);
  const Floats root = hn::Mul(x, inverse);
  const Floats error = hn::NegMulAdd(hn::Mul(root, Splat(0.5F)), inverse, Splat(0.5F));
  const Floats estimate = kIsReciprocal ? inverse : root;
  return hn::IfThenElse(hn::IsNaN(root),
                        kIsReciprocal ? inverse : hn::ApproximateReciprocal(inverse),
                        hn::MulAdd(estimate, error, estimate));
}

// x = 2^n m, with m within a factor of sqrt(2) from 1. Then log(m) = 2 atanh((m - 1) / (m + 1)),
// whose series needs few terms.
HWY_INLINE Floats Log(Floats x) {
  const Ints root_of_half = hn::Set(kI32, 0x3F3504F3);
  const Ints shifted = hn::Sub(hn::BitCast(kI32, x), root_of_half);
  const Floats n = hn::ConvertTo(kF32, hn::ShiftRight<23>(shifted));
  const Floats m =
      hn::BitCast(kF32, hn::Add(hn::And(shifted, hn::Set(kI32, 0x7FFFFF)), root_of_half));
  const Floats s = hn::Div(hn::Sub(m, Splat(1)), hn::Add(m, Splat(1)));
  const Floats square = hn::Mul(s, s);
  Floats series = Splat(2.0F / 7);
  for (const float term : {2.0F / 5, 2.0F / 3, 2.0F})
    series = hn::MulAdd(series, square, Splat(term));
  Floats result = hn::MulAdd(n, Splat(0.693147181F), hn::Mul(series, s));
  result = hn::IfThenElse(hn::Lt(x, Splat(INFINITY)), result, x);
  result = hn::IfThenElse(hn::Lt(x, Splat(0x1p-126F)), Splat(-INFINITY), result);
  return hn::IfThenElse(hn::Lt(x, hn::Zero(kF32)), Splat(NAN), result);
}

template <Elementwise::Op kOp>
HWY_INLINE Floats Compute(Floats x, Floats operand) {
  switch (kOp) {
    case Elementwise::kCopy:
      return x;
    case Elementwise::kAdd:
      return hn::Add(x, operand);
    case Elementwise::kMul:
      return hn::Mul(x, operand);
    case Elementwise::kPrelu:
      return hn::IfThenElse(hn::Lt(x, hn::Zero(kF32)), hn::Mul(x, operand), x);
    case Elementwise::kSub:
      return hn::Sub(x, operand);
    case Elementwise::kSubFrom:
      return hn::Sub(operand, x);
    case Elementwise::kDiv:
      return hn::Div(x, operand);
    case Elementwise::kDivInto:
      return hn::Div(operand, x);
    case Elementwise::kMax:
      return Extreme<true>(x, operand);
    case Elementwise::kMin:
      return Extreme<false>(x, operand);
    case Elementwise::kSquaredDifference:
      return hn::Mul(hn::Sub(x, operand), hn::Sub(x, operand));
    case Elementwise::kAbs:
      return hn::Abs(x);
    case Elementwise::kTanh:
      return Tanh(x);
    case Elementwise::kExp:
      return Exp(x);
    case Elementwise::kHardSwish:
      return hn::Mul(x, Limit(hn::MulAdd(x, Splat(1.0F / 6), Splat(0.5F)), Splat(0), Splat(1)));
    case Elementwise::kLogistic:
      return Logistic(x);
    case Elementwise::kSwish:
      return hn::Mul(x, Logistic(x));
    case Elementwise::kGelu:
      return Gelu(x);
    case Elementwise::kTanhGelu:
      // (1 + tanh(u)) / 2 is the logistic of 2u.
      return hn::Mul(x, Logistic(hn::Mul(x, hn::MulAdd(hn::Mul(x, x), Splat(0.0713548163F),
                                                       Splat(1.59576912F)))));
    case Elementwise::kSqrt:
      return Root<false>(x);
    case Elementwise::kRsqrt:
      return Root<true>(x);
    case Elementwise::kLog:
      return Log(x);
  }
  return x;
}

// Stores combine(number, operand) for all of a block. The last vector of a row overlaps the one
// before, and is computed first so that the work can be in place.
template <int kCount = kGroup, class D, typename Combine>
HWY_INLINE void ForEachPair(D tag, const Operands<hn::TFromD<D>>& block, const Combine& combine) {
  using T = hn::TFromD<D>;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  const int64_t last = HWY_MAX(block.columns - kStep, 0);
  const bool has_rows = block.operand != nullptr && !block.operand_is_scalar;
  const int64_t operand_mask = has_rows ? -1 : 0;
  T repeated[kStep] = {};
  for (int64_t row = 0; row < block.rows; ++row) {
    const T* in = block.in + row * block.stride;
    T* out = block.out + row * block.stride;
    const T* operand = has_rows ? block.operand + row * block.operand_stride : repeated;
    if (!has_rows && block.operand != nullptr)
      hn::StoreU(hn::Set(tag, block.operand[row * block.operand_stride]), tag, repeated);
    if (kCount > 1 && block.columns >= kCount * kStep) {
      const auto fill = [&](const auto& operand_at) HWY_ATTR {
        FillRow<kCount>(tag, block.columns, out, [&](int64_t at) HWY_ATTR {
          return combine(hn::LoadU(tag, in + at), operand_at(at));
        });
      };
      if (has_rows) {
        fill([&](int64_t at) HWY_ATTR { return hn::LoadU(tag, operand + at); });
      } else {
        fill([scalar = hn::LoadU(tag, operand)](int64_t /*at*/) HWY_ATTR { return scalar; });
      }
      continue;
    }
    const auto tail = combine(LoadSome(tag, in + last, block.columns),
                              LoadSome(tag, operand + (last & operand_mask), block.columns));
    HWY_UNROLL(1)
    for (int64_t at = 0; at < last; at += kStep) {
      hn::StoreU(combine(hn::LoadU(tag, in + at), hn::LoadU(tag, operand + (at & operand_mask))),
                 tag, out + at);
    }
    StoreSome(tail, tag, out + last, block.columns);
  }
}

template <Elementwise::Op kOp>
HWY_NOINLINE void ApplyToRows(const Elementwise& shared) {
  constexpr bool kIsLimited = kOp < Elementwise::kAbs;
  Operands<float> block = shared.block;
  if (!kIsLimited || kOp == Elementwise::kCopy) block.operand = nullptr;
  const Floats min = Splat(shared.limits.min);
  const Floats max = Splat(shared.limits.max);
  ForEachPair(kF32, block, [=](Floats x, Floats operand) HWY_ATTR {
    return kIsLimited ? Limit(Compute<kOp>(x, operand), min, max) : Compute<kOp>(x, operand);
  });
}

template <size_t... kOps>
constexpr auto TableOfOps(std::index_sequence<kOps...> /*ops*/) {
  return std::array{ApplyToRows<static_cast<Elementwise::Op>(kOps)>...};
}

void ApplyElementwise(const Elementwise& work) {
  static constexpr auto kByOp = TableOfOps(std::make_index_sequence<Elementwise::kLog + 1>());
  kByOp[work.op](work);
}
