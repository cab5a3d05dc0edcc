// Float products in which a vector has half as many columns, and two steps of depth for each. The
// two halves of each sum are added at the end. Columns then come in eights, so 24 of them leave no
// lane idle. And 16 are two vectors that share each broadcast, where one would wait for its loads.

struct PairSums : FloatSums {
  static constexpr int kColumns = kLanes / 2;
  static constexpr int kDepthStep = 2;

  static HWY_INLINE Sum Start(const float* bias) {
    const auto bits = hn::BitCast(hn::FixedTag<uint32_t, kColumns>(),
                                  hn::LoadU(hn::FixedTag<float, kColumns>(), bias));
    return hn::BitCast(kF32, hn::PromoteTo(hn::ScalableTag<uint64_t>(), bits));
  }
  static HWY_INLINE Floats Broadcast(const float* a) {
    double pair;
    std::memcpy(&pair, a, sizeof(pair));
    return hn::BitCast(kF32, hn::Set(hn::ScalableTag<double>(), pair));
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void Finish(const GemmParams& gemm, int row, const int* starts, Sum* sums) {
    const auto join = [](Floats lower, Floats upper) HWY_ATTR {
      return hn::Add(hn::ConcatEven(kF32, upper, lower), hn::ConcatOdd(kF32, upper, lower));
    };
    constexpr int kWhole = (kVectors + 1) / 2;
    const int count = HWY_MIN(gemm.columns - starts[0], kVectors * kColumns);
    Floats results[kRows * kWhole];
    HWY_UNROLL(16)
    for (int i = 0; i < kRows * kWhole; ++i) {
      const int v = i % kWhole * 2;
      const Sum* own = sums + i / kWhole * kVectors;
      results[i] = join(own[v], own[HWY_MIN(v + 1, kVectors - 1)]);
    }
    const int firsts[2] = {starts[0], starts[0] + kLanes};
    AddAddend<kRows, kWhole>(gemm, row, firsts, results);
    LimitAll<kRows * kWhole>(results, gemm.limits);
    auto* out = static_cast<float*>(gemm.out) + row * gemm.out_stride + starts[0];
    const ptrdiff_t stride = gemm.out_stride;
    const auto last = hn::FirstN(kF32, count - (kWhole - 1) * kLanes);
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r, out += stride) {
      if (kWhole == 2) StoreFloats(results[r * kWhole], out);
      hn::BlendedStore(results[r * kWhole + kWhole - 1], last, kF32, out + (kWhole - 1) * kLanes);
    }
  }
};
