// Products of a single row. Each weight is used once, so packing would only cost time and memory.

// `load(offset)` gives a vector of weights, and `add(a, weights, sum)` the next sum.
template <class D, class SumTag, typename Load, typename Add>
HWY_INLINE void DotsWith(const Dots& dots, D tag, SumTag sum_tag, const Load& load,
                         const Add& add) {
  using Result = hn::TFromD<SumTag>;
  constexpr int kStep = static_cast<int>(hn::MaxLanes(D()));
  constexpr int kTogether = 4;
  const auto* a = static_cast<const hn::TFromD<D>*>(dots.a);
  const int last = dots.depth - kStep;
  const auto tail = hn::IfThenElseZero(FreshLanes(tag, dots.depth), hn::LoadU(tag, a + last));
  // Columns that are far apart make four long streams for the processor to prefetch.
  const int quarter = (dots.columns + kTogether - 1) / kTogether;
  for (int first = 0; first < quarter; ++first) {
    int64_t columns[kTogether];
    hn::Vec<SumTag> sums[kTogether];
    HWY_UNROLL(4)
    for (int i = 0; i < kTogether; ++i) {
      columns[i] = HWY_MIN(first + i * quarter, dots.columns - 1);
      sums[i] = add(tail, load(columns[i] * dots.depth + last), hn::Zero(sum_tag));
    }
    HWY_UNROLL(1)
    for (int at = 0; at < last; at += kStep) {
      const auto values = hn::LoadU(tag, a + at);
      HWY_UNROLL(4)
      for (int i = 0; i < kTogether; ++i) {
        sums[i] = add(values, load(columns[i] * dots.depth + at), sums[i]);
      }
    }
    HWY_UNROLL(4)
    for (int i = 0; i < kTogether; ++i) {
      const auto sum = hn::Add(hn::SumOfLanes(sum_tag, sums[i]),
                               hn::Set(sum_tag, static_cast<const Result*>(dots.bias)[columns[i]]));
      Result& out = static_cast<Result*>(dots.out)[columns[i]];
      if constexpr (std::is_same_v<Result, float>) {
        out = hn::GetLane(Limit(sum, Splat(dots.limits.min), Splat(dots.limits.max)));
      } else {
        out = hn::GetLane(sum);
      }
    }
  }
}

void DotProducts(const Dots& dots) {
  const void* weights = dots.weights;
  const Format format = dots.byte_format;
  const auto add_floats = [](Floats a, Floats b, Floats sum)
                              HWY_ATTR { return hn::MulAdd(a, b, sum); };
  const auto add_words = [](Words a, Words b, Ints sum)
                             HWY_ATTR { return hn::Add(hn::WidenMulPairwiseAdd(kI32, a, b), sum); };
  const auto floats = [weights](int64_t at)
                          HWY_ATTR { return LoadFloats(static_cast<const float*>(weights) + at); };
  const auto halves = [weights](int64_t at) HWY_ATTR {
    const auto bits = hn::LoadU(hn::Rebind<uint16_t, decltype(kF32)>(),
                                static_cast<const uint16_t*>(weights) + at);
    return hn::PromoteTo(kF32, hn::BitCast(hn::Rebind<hwy::float16_t, decltype(kF32)>(), bits));
  };
  const auto bytes = [weights, format](int64_t at) HWY_ATTR {
    return LoadBytes(kI16, static_cast<const uint8_t*>(weights) + at, format);
  };
  if (dots.type == Dots::kFloats) DotsWith(dots, kF32, kF32, floats, add_floats);
  if (dots.type == Dots::kHalves) DotsWith(dots, kF32, kF32, halves, add_floats);
  if (dots.type == Dots::kBytes) DotsWith(dots, kI16, kI32, bytes, add_words);
}
