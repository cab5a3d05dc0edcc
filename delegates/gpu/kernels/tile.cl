// The register tile of matrix products and convolutions: ROWS rows by SLICES slices of sums.
//
// Weights lie in panels of 16 output channels: [panel][tap][input channel][16]. A panel's line is
// one cache line of floats, and tiles of every width read the same packing. Sums are float32, or
// int32 under INTEGER_SUMS.
//
// All arithmetic is in `multiply_add`, which adds the product of one input slice and a block of four
// by four weights. Each step replaces it with one of the forms below.

// Slices of weights from one input slice to the next, and from one input channel to the next.
#define PANEL_STEP 16
#define LINE_STEP 4

#define MULTIPLY_ADD(name)                                                                 \
  INLINE float4 name(const float4 sum, const float4 x, const float4 w0, const float4 w1, \
                     const float4 w2, const float4 w3)

#ifndef multiply_add
MULTIPLY_ADD(multiply_add) { return sum + x.x * w0 + x.y * w1 + x.z * w2 + x.w * w3; }
#endif

// Merged groups have zero weights between them, which must not turn an infinity into NaN.
INLINE float4 times_nonzero(const float x, const float4 w) { return PICK(EQUAL(w, ZERO), w, x * w); }
MULTIPLY_ADD(multiply_add_merged) {
  return sum + times_nonzero(x.x, w0) + times_nonzero(x.y, w1) + times_nonzero(x.z, w2) +
         times_nonzero(x.w, w3);
}

// Four products of 9-bit numbers are exact in a float, and GPUs multiply floats faster.
MULTIPLY_ADD(multiply_add_integers) {
  return op_add_int(sum, op_to_int(x.x * w0 + x.y * w1 + x.z * w2 + x.w * w3));
}

#ifdef HAS_HALF_MATH
// Only four products are summed in half precision.
MULTIPLY_ADD(multiply_add_halves) {
  const half4 h = halves_in(x);
  return sum + convert_float4(h.x * halves_in(w0) + h.y * halves_in(w1) + h.z * halves_in(w2) +
                              h.w * halves_in(w3));
}
#endif

#ifdef HAS_PACKED_DOT
// Under PACKED_BYTES each block of weights is transposed, so that a word has one output's four.
MULTIPLY_ADD(multiply_add_bytes) {
  const int bytes = as_int(x.x);
  const int4 dots = int4(dot_of_bytes(bytes, as_int(w0.x)), dot_of_bytes(bytes, as_int(w1.x)),
                         dot_of_bytes(bytes, as_int(w2.x)), dot_of_bytes(bytes, as_int(w3.x)));
  return op_add_int(sum, as_float4(dots));
}
#endif

// An input slice less its zero point. Packed bytes keep theirs, which the bias makes up for.
INLINE float4 load_factors(Operand from, const int index, const float zero_point) {
  const float4 value = load_operand(from, index);
  return CENTRED != 0 ? value - zero_point : value;
}

// Where the weights of output `slice` begin, in a matrix of `depth` input slices.
INLINE int panel_offset(const int matrix, const int slice, const int slices, const int depth) {
  return (matrix * slices_of(slices) + (slice >> 2)) * depth * PANEL_STEP + (slice & 3);
}

// The parameters of every matrix product. gemm.cl describes them.
#define PRODUCT_KERNEL(name)                                                                 \
  INLINE void name(Operand source, const Source weights, const float zero_point,        \
                   const int4 size, const Source pairs, const Source scales, COMMON_PARAMETERS)

// The rest are macros, since GLSL passes arrays only as copies.

// Declares the block of weights that starts at `at` as w0 to w3.
#define LOAD_BLOCK(at)                                          \
  float4 w0 = load_weights(weights, at);                         \
  float4 w1 = load_weights(weights, (at) + LINE_STEP);           \
  float4 w2 = load_weights(weights, (at) + 2 * LINE_STEP);       \
  float4 w3 = load_weights(weights, (at) + 3 * LINE_STEP)

#define SUM(row, column) sums[(row) * SLICES + (column)]

#define FINISH_ROW(from, output_row, first, step, end)                                   \
  EACH(column, SLICES) {                                                                  \
    const int at = (first) + column * (step);                                             \
    if (output_row >= 0 && at < (end)) {                                                  \
      finish(from[row * SLICES + column], output_row, at, COMMON_ARGUMENTS);              \
    }                                                                                     \
  }

// Hands `sums` to the epilogue. `rows` are the output's, or negative for none. The tile's slices lie
// `step` apart from `first` on, and the output's stop at `end`. Under ROLLED_EPILOGUE a compiler for
// a CPU, which has a cheap stack, is spared a copy of the epilogue for each row.
#define FINISH_TILE(first, step, end)                                                    \
  if (ROLLED_EPILOGUE != 0) {                                                             \
    float4 kept[ROWS * SLICES];                                                           \
    EACH(sum, ROWS * SLICES) kept[sum] = sums[sum];                                       \
    KEEP_ROLLED for (int row = 0; row < ROWS; ++row) FINISH_ROW(kept, rows[row], first, step, end) \
  } else {                                                                                \
    EACH(row, ROWS) FINISH_ROW(sums, rows[row], first, step, end)                         \
  }
