// The steps of a product's tile on 64-bit NEON.
//
// NEON multiplies a vector by one lane of another. So a tile loads 16 bytes from each row of its
// left side, and takes several steps from them without a broadcast. The matrix instructions take a
// *wide step* of eight bytes from two rows and two columns at once.
//
// Multiplications are volatile assembly for two reasons. Highway has the extensions only in further
// targets, each another copy of every kernel. And the order below stays as it is written: each load
// comes several instructions before its use, which cores that run in order need, and a tile of 24
// sums fits the registers.

// Each kind of number has a class like these. `left` is a register, or a float for its first lane.
struct FloatSteps {
  static constexpr int kStepBytes = 4;
  static constexpr int kLanesInStep = 1;

  template <int kLane, class Left>
  static HWY_INLINE void Add(Floats& sum, Left left, Floats right) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]"
                 : "+w"(sum.raw)
                 : "w"(right.raw), "w"(left), "n"(kLane));
  }
};

// `right` has the first word of each column, and then the second.
struct WordSteps {
  static constexpr int kStepBytes = 4;
  static constexpr int kLanesInStep = 2;

  template <int kLane, class Sum, class Left>
  static HWY_INLINE void Add(Sum& sum, Left left, Words right) {
    if constexpr (kLane % 2 == 0) {
      asm volatile("smlal %0.4s, %1.4h, %2.h[%3]"
                   : "+w"(sum.first.raw)
                   : "w"(right.raw), "x"(left), "n"(kLane));
    } else {
      asm volatile("smlal2 %0.4s, %1.8h, %2.h[%3]"
                   : "+w"(sum.first.raw)
                   : "w"(right.raw), "x"(left), "n"(kLane));
    }
  }
};

struct ByteSteps {
  static constexpr int kStepBytes = 4;
  static constexpr int kLanesInStep = 1;

  template <int kLane, class Left, class Right>
  static HWY_INLINE void Add(Ints& sum, Left left, Right right) {
    asm volatile(GEARBOX_WITH_EXTENSION("dotprod") "sdot %0.4s, %1.16b, %2.4b[%3]"
                 : "+w"(sum.raw)
                 : "w"(right.raw), "w"(left), "n"(kLane));
  }
};

struct WideByteSteps {
  static constexpr int kStepBytes = 8;

  static HWY_INLINE void Add(Ints& sum, Bytes rows, Bytes columns) {
    asm volatile(GEARBOX_WITH_EXTENSION("i8mm") "smmla %0.4s, %1.16b, %2.16b"
                 : "+w"(sum.raw)
                 : "w"(rows.raw), "w"(columns.raw));
  }
};

template <class Visit, int... kIndices>
HWY_INLINE void Repeat(const Visit& visit, std::integer_sequence<int, kIndices...> /*indices*/) {
  (visit(std::integral_constant<int, kIndices>()), ...);
}

// Calls visit(i) for each i below kCount, as a constant.
template <int kCount, class Visit>
HWY_INLINE void Repeat(const Visit& visit) {
  Repeat(visit, std::make_integer_sequence<int, kCount>());
}

// The steps in kBytes of each row. next() gives the vectors of the panel, one after the other.
template <class Steps, int kBytes, int kRows, int kVectors, class Sum, class Next>
HWY_INLINE void AddSteps(Sum* sums, const uint8_t* const* rows, ptrdiff_t at, const Next& next) {
  constexpr int kLoads = kBytes / Steps::kStepBytes * kVectors;
  constexpr int kRowsAhead = 3;
  // Lanes of 16 bits need one of the first registers, which only a whole vector can ask for.
  constexpr bool kIsWhole = kBytes == 16 || Steps::kStepBytes == 2 * Steps::kLanesInStep;
  std::conditional_t<kIsWhole, uint8x16_t, float> left[kRows] = {};
  const auto load_left = [&](int row) HWY_ATTR { std::memcpy(&left[row], rows[row] + at, kBytes); };
  auto upcoming = next(0);
  HWY_UNROLL(3) for (int row = 0; row < HWY_MIN(kRows, kRowsAhead); ++row) load_left(row);
  Repeat<kLoads>([&](auto load) HWY_ATTR __attribute__((always_inline)) {
    constexpr int kLoad = decltype(load)::value;
    const auto right = upcoming;
    if (kLoad + 1 < kLoads) upcoming = next((kLoad + 1) % kVectors);
    Repeat<Steps::kLanesInStep * kRows>([&](auto index) HWY_ATTR __attribute__((always_inline)) {
      constexpr int kIndex = decltype(index)::value;
      constexpr int kRow = kIndex % kRows;
      Steps::template Add<kLoad / kVectors * Steps::kLanesInStep + kIndex / kRows>(
          sums[kRow * kVectors + kLoad % kVectors], left[kRow], right);
      if constexpr (kLoad == 0 && kIndex + kRowsAhead < kRows) load_left(kIndex + kRowsAhead);
    });
  });
}

// `count` steps that lie `stride` bytes apart in each row.
template <class Steps, int kRows, int kVectors, class Sum, class Next>
HWY_INLINE void AddRun(Sum* sums, const uint8_t* const* rows, ptrdiff_t at, ptrdiff_t count,
                       ptrdiff_t stride, const Next& next) {
  constexpr int kAtOnce = 16 / Steps::kStepBytes;
  if (stride == Steps::kStepBytes) {
    HWY_UNROLL(1)
    for (; count >= kAtOnce; count -= kAtOnce, at += 16)
      AddSteps<Steps, 16, kRows, kVectors>(sums, rows, at, next);
  }
  HWY_UNROLL(1)
  for (; count > 0; --count, at += stride)
    AddSteps<Steps, Steps::kStepBytes, kRows, kVectors>(sums, rows, at, next);
}

// A tile's sums as the matrix instructions want them: each vector has two rows by two columns.
template <class Steps, int kRows, int kVectors, class Sum>
class WideTile {
 public:
  explicit HWY_INLINE WideTile(const Sum* by_rows) {
    HWY_UNROLL(24)
    for (int i = 0; i < kPairs * kVectors; ++i) {
      const int top = i / kVectors * 2;
      Exchange(by_rows[top * kVectors + i % kVectors],
               by_rows[Below(top) * kVectors + i % kVectors], sums_[i][0], sums_[i][1]);
    }
  }

  // columns(v, half) gives eight bytes for each of two columns.
  template <class Columns>
  HWY_INLINE void Add(const uint8_t* const* rows, ptrdiff_t at, const Columns& columns) {
    const hn::Half<decltype(kU8)> half;
    Bytes left[kPairs];
    HWY_UNROLL(4)
    for (int pair = 0; pair < kPairs; ++pair) {
      left[pair] = hn::Combine(kU8, hn::LoadU(half, rows[Below(2 * pair)] + at),
                               hn::LoadU(half, rows[ptrdiff_t{2} * pair] + at));
    }
    Bytes upcoming = columns(0, 0);
    HWY_UNROLL(8)
    for (int i = 0; i < 2 * kVectors; ++i) {
      const Bytes right = upcoming;
      if (i + 1 < 2 * kVectors) upcoming = columns((i + 1) / 2, (i + 1) % 2);
      HWY_UNROLL(4)
      for (int pair = 0; pair < kPairs; ++pair)
        Steps::Add(sums_[pair * kVectors + i / 2][i % 2], left[pair], right);
    }
  }

  HWY_INLINE void Get(Sum* by_rows) const {
    HWY_UNROLL(24)
    for (int i = 0; i < kPairs * kVectors; ++i) {
      const int top = i / kVectors * 2;
      Exchange(sums_[i][0], sums_[i][1], by_rows[top * kVectors + i % kVectors],
               by_rows[Below(top) * kVectors + i % kVectors]);
    }
  }

 private:
  static constexpr int kPairs = (kRows + 1) / 2;

  // A last row on its own is paired with itself.
  static constexpr int Below(int row) { return HWY_MIN(row + 1, kRows - 1); }

  static HWY_INLINE void Exchange(Sum a, Sum b, Sum& lowers, Sum& uppers) {
    const hn::DFromV<Sum> tag;
    uppers = hn::ConcatUpperUpper(tag, b, a);
    lowers = hn::ConcatLowerLower(tag, b, a);
  }

  Sum sums_[kPairs * kVectors][2];
};
