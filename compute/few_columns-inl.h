// Float products with far fewer columns than a vector has lanes, as in the last layer of a
// segmentation network. Vectors run along the depth, so that no lane is idle, and the lanes of each
// sum are added up at the end.

constexpr int kFewColumnsRows = 4;

template <int kColumns>
HWY_NOINLINE void MultiplyColumns(const GemmParams& shared, int first_column) {
  constexpr int kRows = kFewColumnsRows;
  const GemmParams gemm = shared;
  const hn::FixedTag<float, kRows> four;
  const ptrdiff_t pitch = ptrdiff_t{gemm.segments} * gemm.depth;
  for (int first = 0; first < gemm.rows; first += kRows) {
    const int last = HWY_MIN(first + kRows, gemm.rows) - 1;
    const float* rows[kRows];
    Floats sums[kColumns][kRows];
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) {
      rows[row] = static_cast<const float*>(gemm.a) + gemm.row_offsets[HWY_MIN(first + row, last)];
      for (int column = 0; column < kColumns; ++column) sums[column][row] = hn::Zero(kF32);
    }
    const float* weights = static_cast<const float*>(gemm.weights) + first_column * pitch;
    for (int segment = 0; segment < gemm.segments; ++segment, weights += gemm.depth) {
      const ptrdiff_t start = gemm.segment_offsets[segment];
      const auto add = [&](ptrdiff_t at, const auto& load) HWY_ATTR {
        Floats columns[kColumns];
        for (int column = 0; column < kColumns; ++column)
          columns[column] = load(weights + column * pitch + at);
        HWY_UNROLL(4)
        for (int row = 0; row < kRows; ++row) {
          const Floats a = load(rows[row] + start + at);
          for (int column = 0; column < kColumns; ++column)
            sums[column][row] = hn::MulAdd(a, columns[column], sums[column][row]);
        }
      };
      ptrdiff_t at = 0;
      HWY_UNROLL(1)
      for (; at + kLanes <= gemm.depth; at += kLanes) add(at, LoadFloats);
      if (at == gemm.depth) continue;
      add(at, [&](const float* from) HWY_ATTR { return hn::LoadN(kF32, from, gemm.depth - at); });
    }
    HWY_UNROLL(2)
    for (int column = 0; column < kColumns; ++column) {
      const auto bias = hn::Set(four, static_cast<const float*>(gemm.bias)[first_column + column]);
      const auto results = Limit(hn::Add(AddLanesOfFour(kF32, sums[column]), bias),
                                 hn::Set(four, gemm.limits.min), hn::Set(four, gemm.limits.max));
      float by_row[kRows];
      hn::StoreU(results, four, by_row);
      float* out = static_cast<float*>(gemm.out) + first_column + column;
      // Rows past the last have repeated it.
      HWY_UNROLL(4)
      for (int row = 0; row < kRows; ++row)
        out[HWY_MIN(first + row, last) * gemm.out_stride] = by_row[row];
    }
  }
}

void MultiplyFewColumns(const GemmParams& gemm) {
  for (int column = 0; column + 1 < gemm.columns; column += 2) MultiplyColumns<2>(gemm, column);
  if (gemm.columns % 2 != 0) MultiplyColumns<1>(gemm, gemm.columns - 1);
}
