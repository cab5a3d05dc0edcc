// Reductions, and the kernels that reduce a row and then go over it again. They work in float32,
// whatever the storage.
//
// Each kernel has two forms in one text. Normally a work-item reduces a whole row or column. Under
// COOPERATIVE it takes every PARTS-th element, and work_group.cl combines the parts, which keeps
// the device busy when there are few results. Surplus work-items repeat the last result and do not
// store it, because all must reach the barriers. A row is read anew for each pass, so one of any
// length needs no extra memory.

// From [outer][length][inner] slices to [outer][inner]. In `size`, x is the output's slices in all,
// y the length and z the inner slices. The grid is (output slices, parts). MODE is the reduction.
INLINE void reduce_rows(const Source source, const float zero_point, const int4 size,
                        COMMON_PARAMETERS) {
  int index = min(GLOBAL_ID(0), size.x - 1);
  int outer = index;
  const int inner = DIVMOD(outer, size.z);
  float4 total = float4(identity_of(MODE));
  EACH_OF_PART(at, size.y, 1) {
    const float4 x = load_input(source, (outer * size.y + at) * size.z + inner);
    total = combine(MODE, total, x - zero_point);
  }
  total = combine_down(MODE, total, COMMON_ARGUMENTS);
  if (PART(1) != 0 || index != GLOBAL_ID(0)) return;
  const int slice = DIVMOD(index, slices_of(channels));
  finish(total, index, slice, COMMON_ARGUMENTS);
}

// For the rest, the grid is (parts, rows).

// Declares `total` as the reduction of `term` over `row`, whose slices that sees as x.
#define REDUCE_ROW(total, reduction, width, term)                                            \
  float4 total = float4(identity_of(reduction));                                             \
  EACH_OF_PART(slice, slices_of(width), 0) {                                                 \
    const float4 x = load_input(source, row * slices_of(width) + slice);                     \
    total = combine(reduction, total, pad_lanes(term, slice, width, identity_of(reduction))); \
  }                                                                                          \
  total = combine_across(reduction, total, COMMON_ARGUMENTS)

// In `size`, x is the rows and y the input's channels. MODE is the reduction.
INLINE void reduce_channels(const Source source, const float zero_point, const int4 size,
                            COMMON_PARAMETERS) {
  const int row = min(GLOBAL_ID(1), size.x - 1);
  REDUCE_ROW(total, MODE, size.y, x - zero_point);
  if (PART(0) == 0 && row == GLOBAL_ID(1)) finish(total, row, 0, COMMON_ARGUMENTS);
}

// If MODE is 1, it gives the logarithm.
INLINE void softmax(const Source source, const float beta, const int rows, COMMON_PARAMETERS) {
  const int row = min(GLOBAL_ID(1), rows - 1);
  REDUCE_ROW(largest, LARGEST, channels, x);
  REDUCE_ROW(sum, TOTAL, channels, exp((x - largest) * beta));
  if (row != GLOBAL_ID(1)) return;
  const float norm = MODE == 1 ? log(sum.x) : 1.0f / sum.x;
  EACH_OF_PART(slice, slices_of(channels), 0) {
    const float4 x = (load_input(source, slice_index(row, slice, channels)) - largest) * beta;
    finish(MODE == 1 ? x - norm : exp(x) * norm, row, slice, COMMON_ARGUMENTS);
  }
}

// A layer norm if MODE is 1, and else an RMS norm. Gamma and beta are left to the epilogue.
INLINE void normalize_rows(const Source source, const float epsilon, const int rows,
                           COMMON_PARAMETERS) {
  const int row = min(GLOBAL_ID(1), rows - 1);
  float4 mean = ZERO;
  if (MODE == 1) {
    REDUCE_ROW(sum, TOTAL, channels, x);
    mean = sum / FLOAT(channels);
  }
  REDUCE_ROW(squares, TOTAL, channels, op_squared_difference(x, mean));
  if (row != GLOBAL_ID(1)) return;
  const float4 factor = rsqrt(squares / FLOAT(channels) + epsilon);
  EACH_OF_PART(slice, slices_of(channels), 0) {
    const float4 x = load_input(source, slice_index(row, slice, channels));
    finish((x - mean) * factor, row, slice, COMMON_ARGUMENTS);
  }
}

// Quantises each row to its own range, which is symmetric unless MODE is 1. In `size`, x is the
// rows and y their channels.
INLINE void quantize_rows(const Source source, const Target steps, const Target scales,
                          const int4 size, COMMON_PARAMETERS) {
  const int row = min(GLOBAL_ID(1), size.x - 1);
  REDUCE_ROW(low, SMALLEST, size.y, x);
  REDUCE_ROW(high, LARGEST, size.y, x);
  if (row != GLOBAL_ID(1)) return;
  const float4 scale = MODE == 1 ? op_asymmetric_scale(low, high) : op_symmetric_scale(low, high);
  if (PART(0) == 0) store_float(pad_slice(scale, 0, 1), scales, row);
  EACH_OF_PART(slice, slices_of(size.y), 0) {
    const int index = slice_index(row, slice, size.y);
    const float4 x = load_input(source, index);
    const float4 value =
        MODE == 1 ? op_quantize_asymmetric(x, low, high) : op_quantize_symmetric(x, low, high);
    store_output(pad_slice(value, slice, size.y), steps, index);
  }
}
