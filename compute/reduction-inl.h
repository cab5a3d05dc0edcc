// Sums, maxima and minima along one axis. Bytes are widened to floats, which hold their sums
// exactly for any usual length.

template <Reduction::Op kOp>
HWY_INLINE Floats Merge(Floats a, Floats b) {
  return kOp == Reduction::kSum ? hn::Add(a, b) : Extreme < kOp == Reduction::kMax > (a, b);
}

template <Reduction::Op kOp, typename T>
struct Reducer {
  // A long sum is made of the sums of blocks, which keeps its rounding errors small.
  static constexpr int64_t kBlockRows = 128;

  static HWY_INLINE Floats Identity() {
    return Splat(kOp == Reduction::kSum ? 0 : kOp == Reduction::kMax ? -INFINITY : INFINITY);
  }

  // Of at most kBlockRows rows, each with `lanes` numbers. The other lanes are undefined.
  static HWY_NOINLINE Floats Block(const T* in, int64_t rows, ptrdiff_t stride, int lanes,
                                   Format format) {
    Floats parts[4] = {Identity(), Identity(), Identity(), Identity()};
    for (; rows >= 4 && lanes == kLanes; rows -= 4) {
      HWY_UNROLL(4)
      for (int part = 0; part < 4; ++part, in += stride)
        parts[part] = Merge<kOp>(parts[part], LoadNumbers(in, kLanes, format));
    }
    HWY_UNROLL(1)
    for (; rows > 0; --rows, in += stride) {
      parts[0] = Merge<kOp>(parts[0], LoadNumbers(in, lanes, format));
      std::swap(parts[0], parts[1]);
    }
    return Merge<kOp>(Merge<kOp>(parts[0], parts[1]), Merge<kOp>(parts[2], parts[3]));
  }

  static HWY_INLINE float Row(const T* in, int64_t count, Format format) {
    const int64_t vectors = count / kLanes;
    const auto rest = static_cast<int>(count % kLanes);
    Floats all = hn::IfThenElse(hn::FirstN(kF32, rest),
                                LoadNumbers(in + vectors * kLanes, rest, format), Identity());
    for (int64_t done = 0; done < vectors; done += kBlockRows) {
      all = Merge<kOp>(all, Block(in + done * kLanes, HWY_MIN(vectors - done, kBlockRows), kLanes,
                                  kLanes, format));
    }
    if (kOp == Reduction::kSum) return hn::ReduceSum(kF32, all);
    if (!hn::AllFalse(kF32, hn::IsNaN(all))) return NAN;
    return kOp == Reduction::kMax ? hn::ReduceMax(kF32, all) : hn::ReduceMin(kF32, all);
  }

  static HWY_INLINE void Columns(const T* in, const Reduction& how, float* out) {
    for (int64_t done = 0; done < how.rows; done += kBlockRows) {
      for (int at = 0; at < how.columns; at += kLanes) {
        const int lanes = HWY_MIN(how.columns - at, kLanes);
        Floats all = Block(in + done * how.stride + at, HWY_MIN(how.rows - done, kBlockRows),
                           how.stride, lanes, how.format);
        if (done > 0) all = Merge<kOp>(all, LoadSome(kF32, out + at, lanes));
        StoreSome(all, kF32, out + at, lanes);
      }
    }
  }

  static void Run(const Reduction& shared) {
    const Reduction how = shared;
    const auto* in = static_cast<const T*>(how.in);
    for (ptrdiff_t matrix = 0; matrix < how.matrices; ++matrix, in += how.rows * how.stride) {
      if (how.stride == 1) {
        how.out[matrix] = Row(in, how.rows, how.format);
      } else {
        Columns(in, how, how.out + matrix * how.columns);
      }
    }
  }
};

[[maybe_unused]] void Reduce(const Reduction& how) {
  constexpr void (*kByTypeAndOp[2][3])(const Reduction&) = {
      {Reducer<Reduction::kSum, float>::Run, Reducer<Reduction::kMax, float>::Run,
       Reducer<Reduction::kMin, float>::Run},
      {Reducer<Reduction::kSum, uint8_t>::Run, Reducer<Reduction::kMax, uint8_t>::Run,
       Reducer<Reduction::kMin, uint8_t>::Run}};
  kByTypeAndOp[how.format.encoding == Encoding::kFloat32 ? 0 : 1][how.op](how);
}
