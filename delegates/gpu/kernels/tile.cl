// The register tile of matrix products and convolutions: ROWS rows by WIDTH channels of sums.
//
// Weights lie in panels of 16 output channels: [panel][tap][input channel][16]. A panel's line is
// one cache line of floats, and tiles of every width read the same packing. Sums are float32, or
// int32 under INTEGER_SUMS.

#define PANEL 16
#define TILE_SLICES (WIDTH / 4)
#define WIDE(type) JOIN(type, WIDTH)
#define EACH_ROW(row) _Pragma("unroll") for (int row = 0; row < ROWS; ++row)

#if INTEGER_SUMS
#define SUM int
#else
#define SUM float
#endif
typedef WIDE(SUM) Sums;

#if HALF_MATH
#define LOAD_LINE(weights, line) (*(__global const WIDE(half)*)((weights) + (line) * PANEL))
#elif HALF_WEIGHTS
#define LOAD_LINE(weights, line) WIDE(vloada_half)(0, (weights) + (line) * PANEL)
#else
#define LOAD_LINE(weights, line) \
  WIDE(JOIN(convert_, SUM))(*(__global const WIDE(WEIGHT)*)((weights) + (line) * PANEL))
#endif

// Where the weights of the tile that starts at `slice` begin, in a matrix of `depth` input slices.
INLINE int panel_offset(int matrix, int slice, int slices, int depth) {
  return (matrix * slices_of(slices) + (slice >> 2)) * depth * 4 * PANEL + (slice & 3) * 4;
}

// Merged groups have zero weights between them, which must not turn an infinity into NaN.
#if MERGED
#define TIMES(type, x, w) ((w) == (WIDE(type))(0) ? (w) : (x) * (w))
#else
#define TIMES(type, x, w) ((x) * (w))
#endif

// Adds the products of one input slice of each row.
INLINE void accumulate(Sums* sums, const Factors* inputs, __global const WEIGHT* weights) {
#if HALF_MATH
  // Only four products are summed in half precision.
  const WIDE(half) w0 = LOAD_LINE(weights, 0), w1 = LOAD_LINE(weights, 1);
  const WIDE(half) w2 = LOAD_LINE(weights, 2), w3 = LOAD_LINE(weights, 3);
  EACH_ROW(row) {
    const Factors x = inputs[row];
    sums[row] += WIDE(convert_float)(TIMES(half, x.x, w0) + TIMES(half, x.y, w1) +
                                     TIMES(half, x.z, w2) + TIMES(half, x.w, w3));
  }
#else
#define ADD_LINE(line, lane)                                         \
  {                                                                  \
    const Sums w = LOAD_LINE(weights, line);                         \
    EACH_ROW(row) sums[row] += TIMES(SUM, (SUM)inputs[row].lane, w); \
  }
  ADD_LINE(0, x)
  ADD_LINE(1, y)
  ADD_LINE(2, z)
  ADD_LINE(3, w)
#endif
}

// Hands one row of a tile to the epilogue. It has `count` slices left.
INLINE void finish_row(Sums sums, int row, int slice, int count, EPILOGUE_OPERANDS) {
#if WIDTH == 4
  finish(as_float4(sums), row, slice, EPILOGUE_ARGUMENTS);
#else
  finish(as_float4(sums.s0123), row, slice, EPILOGUE_ARGUMENTS);
  if (count > 1) finish(as_float4(sums.s4567), row, slice + 1, EPILOGUE_ARGUMENTS);
#if WIDTH == 16
  if (count > 2) finish(as_float4(sums.s89ab), row, slice + 2, EPILOGUE_ARGUMENTS);
  if (count > 3) finish(as_float4(sums.scdef), row, slice + 3, EPILOGUE_ARGUMENTS);
#endif
#endif
}

// `rows` are the output's, or negative for none.
INLINE void finish_tile(const Sums* sums, const int* rows, int slice, int count,
                        EPILOGUE_OPERANDS) {
#if ROLLED_EPILOGUE
  // A CPU has a cheap stack, and its compiler is spared a copy of the epilogue for each row.
  Sums kept[ROWS];
  EACH_ROW(row) kept[row] = sums[row];
#pragma unroll 1
  for (int row = 0; row < ROWS; ++row) {
    if (rows[row] >= 0) finish_row(kept[row], rows[row], slice, count, EPILOGUE_ARGUMENTS);
  }
#else
  EACH_ROW(row) {
    if (rows[row] >= 0) finish_row(sums[row], rows[row], slice, count, EPILOGUE_ARGUMENTS);
  }
#endif
}
