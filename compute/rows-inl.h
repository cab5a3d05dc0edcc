// Kernels that reduce a whole row before they write it: layer and RMS normalisation, and the
// softmax. Each makes a few passes, and the row stays in the cache between them.
// A pass ends in a slow sum across lanes, so it goes through several rows, whose sums overlap.

constexpr int kRowsAtOnce = 16;

// Calls use(compute(at, lanes), at, lanes) for each vector of a row. Only the last may lack lanes.
template <typename Compute, typename Use>
HWY_INLINE void ForEachPart(int count, const Compute& compute, const Use& use) {
  const auto whole = [&](int64_t at) HWY_ATTR { return compute(at, kLanes); };
  int64_t at = 0;
  HWY_UNROLL(1)
  while (kGroup > 1 && at + kGroup * kLanes <= count) {
    const auto group = ComputeGroup<kGroup>(at, kLanes, whole);
    HWY_UNROLL(4) for (int v = 0; v < kGroup; ++v, at += kLanes) use(group[v], at, kLanes);
  }
  HWY_UNROLL(1)
  for (; at + kLanes <= count; at += kLanes) use(whole(at), at, kLanes);
  if (const auto lanes = static_cast<int>(count - at)) use(compute(at, lanes), at, lanes);
}

// Adds term(x) over a row.
template <typename Term>
HWY_INLINE float SumRow(const float* row, int count, const Term& term) {
  Floats sums[2] = {hn::Zero(kF32), hn::Zero(kF32)};
  ForEachPart(
      count, [&](int64_t at, int lanes) HWY_ATTR { return term(LoadSome(kF32, row + at, lanes)); },
      [&](Floats terms, int64_t /*at*/, int lanes) HWY_ATTR {
        if (lanes < kLanes) terms = hn::IfThenElseZero(hn::FirstN(kF32, lanes), terms);
        sums[0] = hn::Add(sums[0], terms);
        std::swap(sums[0], sums[1]);
      });
  return hn::ReduceSum(kF32, hn::Add(sums[0], sums[1]));
}

// Calls visit(in, out, rows) for each few rows.
template <typename Visit>
HWY_INLINE void ForEachFewRows(const DenseRows all, const Visit& visit) {
  for (ptrdiff_t first = 0; first < all.rows; first += kRowsAtOnce) {
    visit(all.in + first * all.columns, all.out + first * all.columns,
          static_cast<int>(HWY_MIN(all.rows - first, kRowsAtOnce)));
  }
}

void Normalize(const DenseRows& all, const Normalization& shared) {
  const Normalization how = shared;
  const int count = all.columns;
  const float share = 1 / static_cast<float>(count);
  ForEachFewRows(all, [=](const float* in, float* out, int rows) HWY_ATTR {
    float means[kRowsAtOnce] = {};
    float variances[kRowsAtOnce] = {};
    float scales[kRowsAtOnce];
    for (ptrdiff_t row = 0; row < rows && how.subtracts_mean; ++row) {
      means[row] = share * SumRow(in + row * count, count, [](Floats x) HWY_ATTR { return x; });
    }
    for (ptrdiff_t row = 0; row < rows; ++row) {
      variances[row] =
          share * SumRow(in + row * count, count, [mean = Splat(means[row])](Floats x) HWY_ATTR {
            return hn::Mul(hn::Sub(x, mean), hn::Sub(x, mean));
          });
    }
    for (int row = 0; row < rows; row += kLanes) {
      const Floats deviations = hn::Sqrt(hn::Add(LoadFloats(variances + row), Splat(how.epsilon)));
      StoreFloats(hn::Div(Splat(1), deviations), scales + row);
    }
    for (int row = 0; row < rows; ++row, in += count, out += count) {
      // An overflow scales every number to zero, but an infinity on the way would give NaN.
      if (HWY_UNLIKELY(!std::isfinite(variances[row])) &&
          std::all_of(in, in + count, [](float x) { return std::isfinite(x); })) {
        std::copy_n(how.beta, count, out);
        continue;
      }
      const Floats mean = Splat(means[row]);
      const Floats scale = Splat(scales[row]);
      const auto normalized = [=](int64_t at, int lanes) HWY_ATTR {
        const auto load = [=](const float* from)
                              HWY_ATTR { return LoadSome(kF32, from + at, lanes); };
        return hn::MulAdd(hn::Mul(hn::Sub(load(in), mean), scale), load(how.gamma), load(how.beta));
      };
      ForEachPart(count, normalized, [=](Floats x, int64_t at, int lanes) HWY_ATTR {
        StoreSome(x, kF32, out + at, lanes);
      });
    }
  });
}

// For a positive `beta`.
void Softmax(const DenseRows& all, float beta) {
  const int count = all.columns;
  ForEachFewRows(all, [=](const float* in, float* out, int rows) HWY_ATTR {
    const auto load = [=](ptrdiff_t row, int64_t at, int lanes) HWY_ATTR {
      const float* from = in + row * count + at;
      return lanes == kLanes ? LoadFloats(from) : hn::LoadNOr(Splat(-INFINITY), kF32, from, lanes);
    };
    float by_row[kRowsAtOnce];
    for (ptrdiff_t row = 0; row < rows; ++row) {
      Floats highs = Splat(-INFINITY);
      ForEachPart(
          count, [&](int64_t at, int lanes) HWY_ATTR { return load(row, at, lanes); },
          [&](Floats x, int64_t /*at*/, int /*lanes*/) HWY_ATTR { highs = hn::Max(x, highs); });
      by_row[row] = hn::ReduceMax(kF32, highs);
    }
    for (ptrdiff_t row = 0; row < rows; ++row) {
      const Floats highest = Splat(by_row[row]);
      Floats sums = hn::Zero(kF32);
      const auto power_at = [&](int64_t at, int lanes) HWY_ATTR {
        return ExpOfNegative(hn::Mul(hn::Sub(load(row, at, lanes), highest), Splat(beta)));
      };
      ForEachPart(count, power_at, [&](Floats power, int64_t at, int lanes) HWY_ATTR {
        StoreSome(power, kF32, out + row * count + at, lanes);
        sums = hn::Add(sums, power);
      });
      by_row[row] = 1 / hn::ReduceSum(kF32, sums);
    }
    ApplyElementwise({Elementwise::kMul, {out, out, rows, count, count, by_row, 1, true}});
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
