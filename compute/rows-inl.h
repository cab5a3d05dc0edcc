// Kernels that reduce a whole row before they write it: layer and RMS normalisation, and the
// exponentials of a softmax. Each makes a few passes, and the row stays in the cache between them.
// The last vector of a row overlaps the one before and is masked in sums, so there is no scalar
// loop.

// Adds term(at) over the vectors of a row, counting each lane once.
template <typename Term>
HWY_INLINE float SumRow(int count, const Term& term) {
  const int last = count - kLanes;
  Floats sums = hn::IfThenElseZero(UncoveredLanes(kF32, count), term(last));
  for (int at = 0; at < last; at += kLanes) sums = hn::Add(sums, term(at));
  return hn::ReduceSum(kF32, sums);
}

void Normalize(const float* in, int count, bool subtracts_mean, float epsilon, const float* gamma,
               const float* beta, float* out) {
  const float share = 1 / static_cast<float>(count);
  const Floats mean = Splat(
      subtracts_mean ? share * SumRow(count, [=](int at) HWY_ATTR { return LoadFloats(in + at); })
                     : 0);
  const auto centred = [=](int64_t at) HWY_ATTR { return hn::Sub(LoadFloats(in + at), mean); };
  const float variance =
      share * SumRow(count, [=](int at) HWY_ATTR { return hn::Mul(centred(at), centred(at)); });
  // An overflow scales every number to zero, but an infinity on the way would give NaN.
  if (HWY_UNLIKELY(!std::isfinite(variance)) &&
      std::all_of(in, in + count, [](float x) { return std::isfinite(x); })) {
    std::copy_n(beta, count, out);
    return;
  }
  const Floats scale = Splat(1 / std::sqrt(variance + epsilon));
  FillRow(kF32, count, out, [=](int64_t at) HWY_ATTR {
    return hn::MulAdd(hn::Mul(centred(at), scale), LoadFloats(gamma + at), LoadFloats(beta + at));
  });
}

Exponentials Exponentiate(float* row, int count) {
  const int last = count - kLanes;
  Floats highs = LoadFloats(row + last);
  HWY_UNROLL(2)
  for (int at = 0; at < last; at += kLanes) highs = hn::Max(highs, LoadFloats(row + at));
  const Floats max = hn::MaxOfLanes(kF32, highs);

  const Floats tail = ExpOfNegative(hn::Sub(LoadFloats(row + last), max));
  Floats sums = hn::IfThenElseZero(UncoveredLanes(kF32, count), tail);
  HWY_UNROLL(1)
  for (int at = 0; at < last; at += kLanes) {
    const Floats power = ExpOfNegative(hn::Sub(LoadFloats(row + at), max));
    StoreFloats(power, row + at);
    sums = hn::Add(sums, power);
  }
  StoreFloats(tail, row + last);
  return {hn::GetLane(max), hn::ReduceSum(kF32, sums)};
}
