// Products of a single row and a matrix (GEMV). Each weight is used once, so the speed is that of
// memory, and packing would only cost time and space. The weights are read as the model stores
// them, a few columns side by side, and float16 or int8 is widened in registers. Each column sums
// into a vector, whose lanes are added at the end.

// Adds the groups of four lanes to each other.
template <class D>
HWY_INLINE auto FoldToFour(D /*tag*/, hn::Vec<D> sums) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return sums;
  } else {
    const hn::Half<D> half;
    return FoldToFour(half, hn::Add(hn::LowerHalf(half, sums), hn::UpperHalf(half, sums)));
  }
}

// Lane i is the total of sums[i].
template <class D>
HWY_INLINE auto FourTotals(D tag, const hn::Vec<D>* sums) {
  const auto merge = [tag](hn::Vec<D> a, hn::Vec<D> b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(tag, a, b), hn::InterleaveUpper(tag, a, b));
  };
  return FoldToFour(tag, merge(merge(sums[0], sums[2]), merge(sums[1], sums[3])));
}

// `load(offset)` gives a vector of weights, and `add(a, weights, sum)` the next sum.
template <int kWeightBytes, class D, class SumTag, typename Load, typename Add>
HWY_INLINE void DotsWith(const GemvParams gemv, D tag, SumTag sum_tag, const Load& load,
                         const Add& add) {
  using Result = hn::TFromD<SumTag>;
  constexpr int kStep = static_cast<int>(hn::MaxLanes(D()));
  const hn::FixedTag<Result, 4> four;
  const auto* a = static_cast<const hn::TFromD<D>*>(gemv.a);
  const int last = gemv.depth - kStep;
  // Both sides are masked, since zero times an infinity is NaN.
  const auto fresh = UncoveredLanes(tag, gemv.depth);
  const auto tail = hn::IfThenElseZero(fresh, hn::LoadU(tag, a + last));
  ForEachVector<4>(gemv.columns, [&](int64_t column) HWY_ATTR {
    hn::Vec<SumTag> sums[4];
    HWY_UNROLL(4)
    for (int i = 0; i < 4; ++i) {
      sums[i] = add(tail, hn::IfThenElseZero(fresh, load((column + i) * gemv.depth + last)),
                    hn::Zero(sum_tag));
    }
    const int64_t ahead = HWY_MIN(4, gemv.columns - 4 - column) * gemv.depth;
    const char* next_weights = static_cast<const char*>(gemv.weights) + ahead * kWeightBytes;
    HWY_UNROLL(1)
    for (int at = 0; at < last; at += kStep) {
      const auto values = hn::LoadU(tag, a + at);
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i) {
        const int64_t offset = (column + i) * gemv.depth + at;
        // The processor's own guesses start afresh with each column.
        __builtin_prefetch(next_weights + offset * kWeightBytes);
        sums[i] = add(values, load(offset), sums[i]);
      }
    }
    auto totals = hn::Add(FourTotals(sum_tag, sums),
                          hn::LoadU(four, static_cast<const Result*>(gemv.bias) + column));
    if constexpr (std::is_same_v<Result, float>) {
      totals = Limit(totals, hn::Set(four, gemv.limits.min), hn::Set(four, gemv.limits.max));
    }
    hn::StoreU(totals, four, static_cast<Result*>(gemv.out) + column);
  });
}

void Gemv(const GemvParams& gemv) {
  const void* weights = gemv.weights;
  const Format format = gemv.byte_format;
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
  const auto symmetric_bytes = [weights](int64_t at) HWY_ATTR {
    return hn::PromoteTo(kI16, hn::LoadU(hn::Rebind<int8_t, decltype(kI16)>(),
                                         static_cast<const int8_t*>(weights) + at));
  };
  const auto bytes = [weights, format](int64_t at) HWY_ATTR {
    return LoadBytes(kI16, static_cast<const uint8_t*>(weights) + at, format);
  };
  if (gemv.type == Encoding::kFloat32) return DotsWith<4>(gemv, kF32, kF32, floats, add_floats);
  if (gemv.type == Encoding::kFloat16) return DotsWith<2>(gemv, kF32, kF32, halves, add_floats);
  if (format.flip == 0x80 && format.zero_point == 0x80) {
    return DotsWith<1>(gemv, kI16, kI32, symmetric_bytes, add_words);
  }
  DotsWith<1>(gemv, kI16, kI32, bytes, add_words);
}
