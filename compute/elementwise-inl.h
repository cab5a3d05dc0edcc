// Activations, sums and products of floats. The op is a template argument of the loop, so the
// choice is made once for a block and not for each vector. Functions such as the logistic are short
// polynomials without branches or tables, and their constants stay in registers.

HWY_INLINE Floats Logistic(Floats x) {
  const Floats small = ExpOfNegative(hn::Neg(hn::Abs(x)));
  const Floats top = hn::IfThenElse(hn::Lt(x, hn::Zero(kF32)), small, Splat(1));
  return hn::Div(top, hn::Add(small, Splat(1)));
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

template <Elementwise::Op kOp>
HWY_NOINLINE void ApplyToRows(const Elementwise block) {
  constexpr bool kHasOperand =
      kOp == Elementwise::kAdd || kOp == Elementwise::kMul || kOp == Elementwise::kPrelu;
  const Floats min = Splat(block.limits.min);
  const Floats max = Splat(block.limits.max);
  float repeated[kLanes];
  StoreFloats(Splat(block.operand_is_scalar ? *block.operand : 0), repeated);
  const int64_t operand_mask = block.operand_is_scalar ? 0 : -1;
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* in = block.in + row * block.stride;
    const float* operand = !kHasOperand || block.operand_is_scalar
                               ? repeated
                               : block.operand + row * block.operand_stride;
    FillRow(kF32, block.columns, block.out + row * block.stride, [=](int64_t at) HWY_ATTR {
      const Floats x = LoadFloats(in + at);
      if constexpr (kHasOperand || kOp == Elementwise::kCopy) {
        return Limit(Compute<kOp>(x, LoadFloats(operand + (at & operand_mask))), min, max);
      } else {
        return Compute<kOp>(x, x);
      }
    });
  }
}

void ApplyElementwise(const Elementwise& block) {
  constexpr void (*kByOp[])(Elementwise) = {
      ApplyToRows<Elementwise::kCopy>,      ApplyToRows<Elementwise::kAdd>,
      ApplyToRows<Elementwise::kMul>,       ApplyToRows<Elementwise::kPrelu>,
      ApplyToRows<Elementwise::kHardSwish>, ApplyToRows<Elementwise::kLogistic>,
      ApplyToRows<Elementwise::kSwish>,     ApplyToRows<Elementwise::kGelu>,
      ApplyToRows<Elementwise::kTanhGelu>,  ApplyToRows<Elementwise::kSqrt>,
      ApplyToRows<Elementwise::kRsqrt>,     ApplyToRows<Elementwise::kLog>};
  if (block.columns >= kLanes) return kByOp[block.op](block);
  const bool has_rows = block.operand != nullptr && !block.operand_is_scalar;
  for (int64_t row = 0; row < block.rows; ++row) {
    ShortRow<float> values(block.in + row * block.stride, block.columns);
    const ShortRow<float> operand(has_rows ? block.operand + row * block.operand_stride : block.in,
                                  has_rows ? block.columns : 0);
    kByOp[block.op]({block.op, values.values, values.values, 1, kLanes, 0,
                     has_rows ? operand.values : block.operand, 0, block.operand_is_scalar,
                     block.limits});
    std::memcpy(block.out + row * block.stride, values.values, block.columns * sizeof(float));
  }
}
