// The product of one row and packed weights, for recurrent layers, whose weights stay in the cache.
// A tile of one row would wait on its own few sums, so even and odd steps have sums of their own.
// Bytes are widened in registers, since no other row would share a widened panel.

// `Dots` is FloatDots or WordDots, and `Sums` is its twin for tiles.
template <class Dots, class Sums, int kVectors>
HWY_INLINE void MultiplyRowByPanel(const GemmParams& gemm, int first_vector) {
  using Result = typename Sums::Result;
  constexpr bool kIsFloat = std::is_same_v<Result, float>;
  constexpr int kStep = Sums::kDepthStep;
  const hn::ScalableTag<Result> tag;
  const auto* a = static_cast<const typename Sums::Element*>(gemm.a) + gemm.row_offsets[0];
  const auto* weights =
      static_cast<const std::conditional_t<kIsFloat, float, int8_t>*>(gemm.weights) +
      ptrdiff_t{first_vector} * kLanes * gemm.depth;
  typename Dots::Sum even[kVectors];
  typename Dots::Sum odd[kVectors];
  for (int v = 0; v < kVectors; ++v) even[v] = odd[v] = hn::Zero(tag);
  const auto add_step = [&](typename Dots::Sum* sums) HWY_ATTR {
    const auto left = Sums::Broadcast(a);
    for (int v = 0; v < kVectors; ++v, weights += kLanes * kStep) {
      if constexpr (kIsFloat) {
        sums[v] = Dots::Add(sums[v], left, LoadFloats(weights));
      } else {
        const auto bytes = hn::LoadU(hn::Rebind<int8_t, decltype(kI16)>(), weights);
        sums[v] = Dots::Add(sums[v], left, hn::PromoteTo(kI16, bytes));
      }
    }
    a += kStep;
  };
  HWY_UNROLL(1)
  for (int left = gemm.depth;;) {
    add_step(even);
    if ((left -= kStep) == 0) break;
    add_step(odd);
    if ((left -= kStep) == 0) break;
  }
  for (int v = 0; v < kVectors; ++v) {
    const int column = VectorStart(first_vector + v, gemm.columns, kLanes);
    auto sum = hn::Add(hn::Add(even[v], odd[v]),
                       hn::LoadU(tag, static_cast<const Result*>(gemm.bias) + column));
    if constexpr (kIsFloat) sum = Limit(sum, Splat(gemm.limits.min), Splat(gemm.limits.max));
    hn::StoreU(sum, tag, static_cast<Result*>(gemm.out) + column);
  }
}

template <class Dots, class Sums>
HWY_INLINE void MultiplyRowWith(const GemmParams& gemm) {
  const int vectors = VectorsFor(gemm.columns, kLanes);
  for (int vector = 0, width = 0; vector < vectors; vector += width) {
    width = PanelVectors(vectors - vector, kLanes);
    if (width == 1) MultiplyRowByPanel<Dots, Sums, 1>(gemm, vector);
    if (width == 2) MultiplyRowByPanel<Dots, Sums, 2>(gemm, vector);
    if (width == 3) MultiplyRowByPanel<Dots, Sums, 3>(gemm, vector);
    if constexpr (WidestPanel(kLanes) == 4) {
      if (width == 4) MultiplyRowByPanel<Dots, Sums, 4>(gemm, vector);
    }
  }
}

void MultiplyOneRow(const GemmParams& gemm, Encoding left) {
  if (left == Encoding::kFloat32) return MultiplyRowWith<FloatDots, FloatSums>(gemm);
  MultiplyRowWith<WordDots, WordSums>(gemm);
}
