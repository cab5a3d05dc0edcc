// Products of a single row and a matrix (GEMV). Each weight is used once, so the speed is that of
// memory, and packing would only cost time and space. The weights are read as the model stores
// them, four columns side by side. Each column sums into a vector, whose lanes are added at the
// end. The processor's own prefetching starts afresh with each column and each page, so the loop
// asks for the bytes that lie a little way ahead.

constexpr int kPrefetchBytes = 8192;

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
template <class V>
HWY_INLINE auto FourTotals(const V* sums) {
#if GEARBOX_NEON64
  const auto merge = [](V a, V b) HWY_ATTR {
    if constexpr (std::is_same_v<V, Floats>) {
      return V(vpaddq_f32(a.raw, b.raw));
    } else {
      return V(vpaddq_s32(a.raw, b.raw));
    }
  };
  return merge(merge(sums[0], sums[1]), merge(sums[2], sums[3]));
#else
  const hn::DFromV<V> tag;
  const auto merge = [tag](V a, V b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(tag, a, b), hn::InterleaveUpper(tag, a, b));
  };
  return FoldToFour(tag, merge(merge(sums[0], sums[2]), merge(sums[1], sums[3])));
#endif
}

// Of two or four vectors of four lanes. Each vector's total is in an equal part of the result.
template <int kCount, class V>
HWY_INLINE V MergeLanes(const V* sums) {
  const hn::DFromV<V> tag;
  if constexpr (kCount == 4) {
    return hn::ResizeBitCast(tag, FourTotals(sums));
  } else {
    return hn::Add(hn::ConcatEven(tag, sums[1], sums[0]), hn::ConcatOdd(tag, sums[1], sums[0]));
  }
}

// As Dots::Add, but a product may go to any lane. For NEON's words that takes half the
// instructions.
template <class Dots, class Left, class Right>
HWY_INLINE typename Dots::Sum AddToAnyLane(typename Dots::Sum sum, Left left, Right right) {
#if GEARBOX_NEON64
  if constexpr (std::is_same_v<Dots, WordDots>) {
    sum.raw = vmlal_s16(sum.raw, vget_low_s16(left.raw), vget_low_s16(right.raw));
    return Ints(vmlal_high_s16(sum.raw, left.raw, right.raw));
  }
#endif
  return Dots::Add(sum, left, right);
}

template <class V>
HWY_INLINE void StoreFour(const GemvParams& gemv, V totals, float weights_factor, int64_t column) {
  const hn::FixedTag<float, 4> four;
  hn::Vec<decltype(four)> reals;
  if constexpr (std::is_same_v<hn::TFromV<V>, float>) {
    reals = totals;
  } else if (gemv.weights.scales != nullptr) {
    reals = hn::ConvertTo(four, totals);
  } else {
    const hn::DFromV<V> tag;
    const auto bias = hn::LoadU(tag, static_cast<const int32_t*>(gemv.bias) + column);
    return hn::StoreU(hn::Add(totals, bias), tag, static_cast<int32_t*>(gemv.out) + column);
  }
  if (gemv.weight_sums != nullptr) {
    const auto zero_point = static_cast<float>(gemv.row_scale.zero_point - kProductFlip);
    reals = hn::Sub(reals, hn::Mul(hn::LoadU(four, gemv.weight_sums + column),
                                   hn::Set(four, zero_point / weights_factor)));
  }
  // The two scales first, or a huge step could overflow on the way to a result that fits.
  auto factor = hn::Set(four, gemv.row_scale.step * weights_factor);
  if (const float* scales = gemv.weights.scales) {
    factor = hn::Mul(factor, hn::LoadU(four, scales + column));
  }
  const auto* bias = static_cast<const float*>(gemv.bias);
  reals = hn::MulAdd(reals, factor, bias ? hn::LoadU(four, bias + column) : hn::Zero(four));
  hn::StoreU(Limit(reals, hn::Set(four, gemv.limits.min), hn::Set(four, gemv.limits.max)), four,
             static_cast<float*>(gemv.out) + column);
}

template <class Dots, class Weights, bool kHasBlocks>
HWY_NOINLINE void MultiplyRow(const GemvParams gemv) {
  using Left = typename Dots::Left;
  using Sum = typename Dots::Sum;
  constexpr int kStep = Weights::kUnits;
  constexpr int kVectorBytes = kStep * Weights::kUnitBytes;
  const hn::ScalableTag<Left> left_tag;
  const hn::DFromV<Sum> sum_tag;
  const Matrix& matrix = gemv.weights;
  const int units = matrix.depth / Weights::kPlanes;
  const int last = units - kStep;
  const ptrdiff_t pitch = matrix.stride / Weights::kPlanes * Weights::kUnitBytes;
  const int block_shift = kHasBlocks ? __builtin_ctz(matrix.block / Weights::kPlanes) : 0;
  const int blocks = units >> block_shift;
  const ptrdiff_t scale_bytes = matrix.has_half_scales ? 2 : 4;
  const bool is_dense = matrix.stride == matrix.depth;
  const ptrdiff_t ahead = is_dense ? HWY_MAX(kPrefetchBytes, 4 * pitch) : 16 * pitch;
  // Where the columns follow each other, it asks in the order of addresses.
  const ptrdiff_t across = is_dense ? kVectorBytes : pitch;
  const ptrdiff_t along = is_dense ? 4 * Weights::kUnitBytes : Weights::kUnitBytes;

  ForEachVector<4>(gemv.columns, [&](int64_t column) HWY_ATTR {
    const char* const first = static_cast<const char*>(matrix.data) + column * pitch;
    const char* const scales_from = static_cast<const char*>(matrix.block_scales) +
                                    (kHasBlocks ? column * blocks * scale_bytes : 0);
    std::conditional_t<kHasBlocks, Floats, Sum> totals[4];
    for (auto& total : totals) total = hn::Zero(hn::DFromV<std::decay_t<decltype(total)>>());
    // The scales of column i for lanes that begin at `at`, and stand for `each` units. Where `at`
    // is a multiple of all of those, its place in its block makes no difference.
    const auto scales_of = [&](int i, int at, int each, bool are_halves,
                               bool is_aligned) HWY_ATTR __attribute__((always_inline)) {
      const Ints units_in = hn::Add(hn::Mul(hn::Iota(kI32, 0), hn::Set(kI32, each)),
                                    hn::Set(kI32, is_aligned ? 0 : at & ((1 << block_shift) - 1)));
      const char* nearby = scales_from + (i * blocks + (at >> block_shift)) * scale_bytes;
      return hn::TableLookupLanes(
          are_halves ? LoadHalves(reinterpret_cast<const uint16_t*>(nearby))
                     : LoadFloats(reinterpret_cast<const float*>(nearby)),
          hn::IndicesFromVec(kF32, hn::ShiftRightSame(units_in, block_shift)));
    };
    const auto add_vector = [&](int at, bool is_last) HWY_ATTR __attribute__((always_inline)) {
      hn::Vec<decltype(left_tag)> left[Weights::kPlanes];
      for (int plane = 0; plane < Weights::kPlanes; ++plane) {
        left[plane] = hn::LoadU(left_tag, static_cast<const Left*>(gemv.a) + plane * units + at);
        // Floats are masked on both sides, since zero times an infinity is NaN.
        if (is_last) left[plane] = hn::IfThenElseZero(UncoveredLanes(left_tag, units), left[plane]);
      }
      if (kHasBlocks)
        Prefetch(scales_from, kPrefetchBytes / 8 + 4 * scale_bytes * (at >> block_shift));
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i) {
        const char* const from = first + i * pitch + at * Weights::kUnitBytes;
        if (kLanes > 4) Prefetch(first, ahead + at * along + i * across);
        auto stored = Weights::Load(from, gemv.byte_format);
        if (is_last && std::is_same_v<Left, float>) {
          stored =
              hn::IfThenElseZero(UncoveredLanes(hn::DFromV<decltype(stored)>(), units), stored);
        }
        Sum sum;
        if constexpr (kHasBlocks) {
          sum = hn::Zero(sum_tag);
        } else {
          sum = totals[i];
        }
        HWY_UNROLL(4)
        for (int plane = 0; plane < Weights::kPlanes; ++plane)
          sum = Dots::Add(sum, left[plane], Weights::Plane(stored, plane));
        if constexpr (kHasBlocks) {
          totals[i] = hn::MulAdd(AsFloats(sum),
                                 scales_of(i, at, kStep / kLanes, matrix.has_half_scales, false),
                                 totals[i]);
        } else {
          totals[i] = sum;
        }
      }
    };
    // Narrow vectors go four at a time, a cache line, which shares the work on addresses. Under
    // blocks, each vector's sums are merged into lanes of their own, so one multiplication scales
    // them all.
    const auto add_vectors = [&](auto count, int at) HWY_ATTR __attribute__((always_inline)) {
      constexpr int kCount = decltype(count)::value;
      hn::Vec<decltype(left_tag)> left[kCount][Weights::kPlanes];
      HWY_UNROLL(16)
      for (int k = 0; k < kCount * Weights::kPlanes; ++k) {
        const Left* plane = static_cast<const Left*>(gemv.a) + k / kCount * units;
        left[k % kCount][k / kCount] = hn::LoadU(left_tag, plane + at + k % kCount * kStep);
      }
      if (kHasBlocks)
        Prefetch(scales_from, kPrefetchBytes / 8 + 4 * scale_bytes * (at >> block_shift));
      const auto add = [&](Sum& sum, int i, int v) HWY_ATTR __attribute__((always_inline)) {
        const char* const from = first + i * pitch + at * Weights::kUnitBytes;
        if (v == 0) Prefetch(first, ahead + at * along + i * (is_dense ? kCount * across : across));
        const auto stored = Weights::Load(from + v * kVectorBytes, gemv.byte_format);
        HWY_UNROLL(4)
        for (int plane = 0; plane < Weights::kPlanes; ++plane)
          sum = AddToAnyLane<Dots>(sum, left[v][plane], Weights::Plane(stored, plane));
      };
      // Beforehand, so that no branch divides the products.
      Floats scales[4];
      constexpr int kEach = kCount * kStep / 4;
      if (kHasBlocks && matrix.has_half_scales) {
        HWY_UNROLL(4) for (int i = 0; i < 4; ++i) scales[i] = scales_of(i, at, kEach, true, true);
      } else if (kHasBlocks) {
        HWY_UNROLL(4) for (int i = 0; i < 4; ++i) scales[i] = scales_of(i, at, kEach, false, true);
      }
      HWY_UNROLL(4)
      for (int outer = 0; outer < 4; ++outer) {
        if constexpr (kHasBlocks) {
          Sum sums[kCount];
          HWY_UNROLL(4) for (int v = 0; v < kCount; ++v) add(sums[v] = hn::Zero(sum_tag), outer, v);
          totals[outer] =
              hn::MulAdd(AsFloats(MergeLanes<kCount>(sums)), scales[outer], totals[outer]);
          KeepOrderOnArm(totals[outer]);
        } else {
          HWY_UNROLL(4) for (int i = 0; i < 4; ++i) add(totals[i], i, outer);
        }
      }
    };
    int at = 0;
    if (kLanes == 4 && (!kHasBlocks || kStep <= 1 << block_shift)) {
      HWY_UNROLL(1)
      for (; at + 4 * kStep <= units; at += 4 * kStep)
        add_vectors(std::integral_constant<int, 4>(), at);
      if constexpr (kHasBlocks && kIsArm64) {
        if (at + 2 * kStep <= units) {
          add_vectors(std::integral_constant<int, 2>(), at);
          at += 2 * kStep;
        }
      }
    }
    if constexpr (std::is_same_v<Left, float>) {
      HWY_UNROLL(1)
      for (; at < last; at += kStep) add_vector(at, false);
      if (at < units) add_vector(last, true);
    } else {
      // There are many kinds of integer weights, so one copy of the body serves the last vector
      // too.
      HWY_UNROLL(1)
      for (; at < units; at += kStep) add_vector(HWY_MIN(at, last), HWY_UNLIKELY(at > last));
    }
    StoreFour(gemv, FourTotals(totals), Weights::kFactor, column);
  });
}

template <class Dots>
void GemvWith(const GemvParams& gemv) {
  VisitWeights<Dots>(gemv.weights.type, [&gemv](auto weights) HWY_ATTR {
    if constexpr (!std::is_same_v<Dots, FloatDots>) {
      if (gemv.weights.block > 0) return MultiplyRow<Dots, decltype(weights), true>(gemv);
    }
    MultiplyRow<Dots, decltype(weights), false>(gemv);
  });
}

template <class IntegerDots>
void Gemv(const GemvParams& gemv) {
  if (gemv.left == Encoding::kFloat32) return GemvWith<FloatDots>(gemv);
  if constexpr (!std::is_same_v<IntegerDots, WordDots>) {
    if (gemv.left == Encoding::kInt8) return GemvWith<IntegerDots>(gemv);
  }
  if (gemv.weights.scales != nullptr || gemv.weights.block > 0 ||
      (gemv.byte_format.flip == 0x80 && gemv.byte_format.zero_point == 0x80)) {
    return bound_by_memory::GemvWith<bound_by_memory::WordDots>(gemv);
  }
  bound_by_memory::MultiplyRow<bound_by_memory::WordDots, bound_by_memory::OffsetWeights, false>(
      gemv);
}

template <int kVectors>
HWY_INLINE void AddWeightedVectors(const float* factors, int rows, const float* from,
                                   ptrdiff_t stride, float* out) {
  // Even and odd rows have sums of their own, since each addition waits for the one before.
  Floats sums[2][kVectors];
  for (int v = 0; v < kVectors; ++v) sums[0][v] = sums[1][v] = hn::Zero(kF32);
  const auto add = [&](int row, Floats* to) HWY_ATTR {
    for (int v = 0; v < kVectors; ++v) {
      const float* at = from + row * stride + v * kLanes;
      Prefetch(at, 16 * stride * static_cast<ptrdiff_t>(sizeof(float)));
      to[v] = hn::MulAdd(Splat(factors[row]), LoadFloats(at), to[v]);
    }
  };
  for (int row = 0; row + 1 < rows; row += 2) {
    add(row, sums[0]);
    add(row + 1, sums[1]);
  }
  if (rows % 2 != 0) add(rows - 1, sums[0]);
  for (int v = 0; v < kVectors; ++v) StoreFloats(hn::Add(sums[0][v], sums[1][v]), out + v * kLanes);
}

void AddWeightedRows(const float* factors, int rows, const float* matrix, ptrdiff_t stride,
                     int columns, float* out) {
  int done = 0;
  for (; done + 4 * kLanes <= columns; done += 4 * kLanes) {
    AddWeightedVectors<4>(factors, rows, matrix + done, stride, out + done);
  }
  for (; done < columns; done += kLanes) {
    const int at = HWY_MIN(done, columns - kLanes);
    AddWeightedVectors<1>(factors, rows, matrix + at, stride, out + at);
  }
}
