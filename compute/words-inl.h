// Products of words with weights that are words too. Each row of either side is scaled by its L2
// norm, which bounds every sum (by Cauchy and Schwarz) and leaves about 11 bits for a usual number.
// AVX-512 VNNI multiplies and adds words in one instruction, where others take two.

// It leaves room for what rounding adds to the norm of 2^16 numbers.
constexpr float kWordsNorm = 32600;
constexpr int kWordsAtOnce = 4 * kLanes;

HWY_INLINE float StepByNorm(const float* row, int count) {
  // Several sums, since each waits for itself. A number that counts twice only widens the step.
  Floats sums[4] = {hn::Zero(kF32), hn::Zero(kF32), hn::Zero(kF32), hn::Zero(kF32)};
  ForEachVector<kWordsAtOnce>(count, [&](int64_t at) HWY_ATTR {
    HWY_UNROLL(4)
    for (int v = 0; v < 4; ++v, at += kLanes) {
      sums[v] = hn::MulAdd(LoadFloats(row + at), LoadFloats(row + at), sums[v]);
    }
  });
  const float squares =
      hn::ReduceSum(kF32, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
  if (HWY_LIKELY(squares > 0x1p-80F && squares < 0x1p127F)) {
    return hn::GetLane(hn::Sqrt(Splat(squares))) * (1 / kWordsNorm);
  }
  const Limits range = FindExtremes(row, count);
  const float largest = std::max(range.max, -range.min);
  if (!(largest < kLargestQuantized)) return NAN;
  return std::max(largest / kWordsNorm * std::sqrt(static_cast<float>(count)), 0x1p-120F);
}

void QuantizeByNorm(const float* in, int rows, int columns, int16_t* out, RowScale* scales) {
  if (columns < kWordsAtOnce) {
    float padded[kWordsAtOnce] = {};
    int16_t words[kWordsAtOnce];
    for (ptrdiff_t row = 0; row < rows; ++row) {
      std::memcpy(padded, in + row * columns, sizeof(float) * columns);
      QuantizeByNorm(padded, 1, kWordsAtOnce, words, scales + row);
      std::memcpy(out + row * columns, words, sizeof(int16_t) * columns);
    }
    return;
  }
  // A step is a long chain of slow instructions, so it is begun a row early.
  for (ptrdiff_t row = -1; row < rows; ++row) {
    if (row + 1 < rows) scales[row + 1] = {StepByNorm(in + (row + 1) * columns, columns), 0};
    if (row < 0) continue;
    const Floats per_unit = Splat(1 / scales[row].step);
    const auto steps = [=](int64_t at) HWY_ATTR {
      return RoundToInts(hn::Mul(LoadFloats(in + row * columns + at), per_unit), 0);
    };
    ForEachVector<2 * kLanes>(columns, [=](int64_t at) HWY_ATTR {
      hn::StoreU(hn::OrderedDemote2To(kI16, steps(at), steps(at + kLanes)), kI16,
                 out + row * columns + at);
    });
  }
}

template <class IntegerDots>
struct WordSumsBeside {
  using Sums = WordSums;
};

#if HWY_TARGET == HWY_AVX3
struct FusedWordSums : WordSums {
  static HWY_INLINE void Add(Sum& sum, Words a, Words b) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.first.raw) : "v"(a.raw), "v"(b.raw));
  }
  static const int16_t* Panel(const GemmParams& gemm, int64_t offset, int64_t /*count*/) {
    return static_cast<const int16_t*>(gemm.weights) + offset;
  }
};

template <>
struct WordSumsBeside<ByteDots> {
  using Sums = FusedWordSums;
};
#endif
