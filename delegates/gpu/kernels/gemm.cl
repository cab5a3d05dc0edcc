// Matrix products, which include 1x1 convolutions. In `size`, x is the rows of a matrix, y its
// input slices and z its output slices. `pairs` names the left and right matrix of each product.
// Under BLOCKED, each BLOCK input slices have a row of `scales`.
//
// All forms take the same arguments and the same weights, so the tuner can choose among them.

// Declares w0 to w3 with their scales applied.
#define LOAD_SCALED_BLOCK(at, depth, slice) \
  LOAD_BLOCK(at); \
  if (BLOCKED != 0) {                                                                         \
    const float4 scale = load_scales(scales, depth, slice, size);                             \
    w0 *= scale, w1 *= scale, w2 *= scale, w3 *= scale;                                       \
  }

INLINE float4 load_scales(const Source scales, const int depth, const int slice, const int4 size) {
  return load_float(scales, INT(UINT(depth) / UINT(BLOCK)) * size.z + min(slice, size.z - 1));
}

// A work-item keeps one tile of sums (tile.cl) in registers, and goes through the depth a slice at a
// time. Each weight that it loads serves ROWS rows, and each input serves all its columns. It relies
// on the device's caches for what neighbours share. The grid is (tiles across, tiles down, matrices).
PRODUCT_KERNEL(multiply) {
  const int slice = GLOBAL_ID(0) * SLICES;
  const int first = GLOBAL_ID(1) * ROWS;
  const int product = GLOBAL_ID(2);
  if (slice >= size.z || first >= size.x) return;
  const int left = load_index(pairs, 2 * product) * size.x;
  const int panel = panel_offset(load_index(pairs, 2 * product + 1), slice, size.z, size.y);

  // Rows past the end repeat the last, which keeps the loop free of branches.
  int lines[ROWS], rows[ROWS];
  EACH(row, ROWS) {
    lines[row] = (left + min(first + row, size.x - 1)) * size.y;
    rows[row] = first + row < size.x ? product * size.x + first + row : -1;
  }
  float4 sums[ROWS * SLICES];
  EACH(sum, ROWS * SLICES) sums[sum] = ZERO;
  for (int depth = 0; depth < size.y; ++depth) {
    float4 inputs[ROWS];
    EACH(row, ROWS) inputs[row] = load_factors(source, lines[row] + depth, zero_point);
    EACH(column, SLICES) {
      LOAD_SCALED_BLOCK(panel + depth * PANEL_STEP + column, depth, slice + column)
      EACH(row, ROWS) SUM(row, column) = multiply_add(SUM(row, column), inputs[row], w0, w1, w2, w3);
    }
  }
  FINISH_TILE(slice, 1, size.z)
}

// For large products on devices with fast local memory. A work-group copies STAGED_DEPTH slices of
// its rows and of its weights there, each value once, and every work-item reads its tile's operands
// from that copy. A tile's slices lie a group's width apart, so that neighbouring work-items read and
// write neighbouring addresses. The grid is as above.
#define STAGED_DEPTH 4
PRODUCT_KERNEL(multiply_staged) {
  const int width = LOCAL_SIZE(0) * SLICES, height = LOCAL_SIZE(1) * ROWS;
  const int items = LOCAL_SIZE(0) * LOCAL_SIZE(1), own = LOCAL_ID(1) * LOCAL_SIZE(0) + LOCAL_ID(0);
  const int first_slice = (GLOBAL_ID(0) - LOCAL_ID(0)) * SLICES;
  const int first_row = (GLOBAL_ID(1) - LOCAL_ID(1)) * ROWS;
  const int product = GLOBAL_ID(2);
  const int left = load_index(pairs, 2 * product) * size.x;
  const int right = load_index(pairs, 2 * product + 1);
  // Local memory holds [row][depth] inputs, and then [depth][line][slice] weights.
  const int staged_weights = height * STAGED_DEPTH;

  float4 sums[ROWS * SLICES];
  EACH(sum, ROWS * SLICES) sums[sum] = ZERO;
  for (int start = 0; start < size.y; start += STAGED_DEPTH) {
    BARRIER();
    for (int at = own; at < staged_weights; at += items) {
      const int row = min(first_row + at / STAGED_DEPTH, size.x - 1);
      const int depth = min(start + (at & (STAGED_DEPTH - 1)), size.y - 1);
      scratch[at] = load_factors(source, (left + row) * size.y + depth, zero_point);
    }
    EACH(column, SLICES) {
      const int place = column * LOCAL_SIZE(0) + LOCAL_ID(0);
      const int slice = min(first_slice + place, size.z - 1);
      const int panel = panel_offset(right, slice, size.z, size.y);
      for (int line = LOCAL_ID(1); line < STAGED_DEPTH * 4; line += LOCAL_SIZE(1)) {
        const int depth = min(start + (line >> 2), size.y - 1);
        float4 value = load_weights(weights, panel + depth * PANEL_STEP + (line & 3) * LINE_STEP);
        if (BLOCKED != 0) value *= load_scales(scales, depth, slice, size);
        scratch[staged_weights + line * width + place] = value;
      }
    }
    BARRIER();
    for (int depth = 0; depth < min(STAGED_DEPTH, size.y - start); ++depth) {
      float4 inputs[ROWS];
      EACH(row, ROWS) inputs[row] = scratch[(LOCAL_ID(1) * ROWS + row) * STAGED_DEPTH + depth];
      EACH(column, SLICES) {
        const int at = staged_weights + depth * 4 * width + column * LOCAL_SIZE(0) + LOCAL_ID(0);
        const float4 w0 = scratch[at], w1 = scratch[at + width];
        const float4 w2 = scratch[at + 2 * width], w3 = scratch[at + 3 * width];
        EACH(row, ROWS) {
          SUM(row, column) = multiply_add(SUM(row, column), inputs[row], w0, w1, w2, w3);
        }
      }
    }
  }
  int rows[ROWS];
  const int first = GLOBAL_ID(1) * ROWS;
  EACH(row, ROWS) rows[row] = first + row < size.x ? product * size.x + first + row : -1;
  FINISH_TILE(first_slice + LOCAL_ID(0), LOCAL_SIZE(0), size.z)
}

#ifdef HAS_SUBGROUPS
// For devices that pass values between the lanes of a subgroup faster than they load them. The lanes
// have neighbouring tiles down one column, and so need the same weights. Each loads one slice of
// those, and hands it to the others. The grid is (tiles down, tiles across, matrices), a work-group
// lies along its first axis, and no lane may return early.
PRODUCT_KERNEL(multiply_shuffled) {
  const int first = GLOBAL_ID(0) * ROWS;
  const int slice = GLOBAL_ID(1) * SLICES;
  const int product = GLOBAL_ID(2);
  const int left = load_index(pairs, 2 * product) * size.x;
  const int panel = panel_offset(load_index(pairs, 2 * product + 1), slice, size.z, size.y);
  // Lanes hold [depth][line][column].
  const int depths = SUBGROUP / (4 * SLICES);
  const int own_line = SUBGROUP_LANE / SLICES, own_column = SUBGROUP_LANE % SLICES;

  int lines[ROWS], rows[ROWS];
  EACH(row, ROWS) {
    lines[row] = (left + min(first + row, size.x - 1)) * size.y;
    rows[row] = first + row < size.x ? product * size.x + first + row : -1;
  }
  float4 sums[ROWS * SLICES];
  EACH(sum, ROWS * SLICES) sums[sum] = ZERO;
  for (int start = 0; start < size.y; start += depths) {
    const int line = min(start * 4 + own_line, size.y * 4 - 1);
    float4 own = load_weights(weights, panel + line * LINE_STEP + own_column);
    if (BLOCKED != 0) own *= load_scales(scales, line >> 2, slice + own_column, size);
    for (int depth = 0; depth < min(depths, size.y - start); ++depth) {
      float4 inputs[ROWS];
      EACH(row, ROWS) inputs[row] = load_factors(source, lines[row] + start + depth, zero_point);
      EACH(column, SLICES) {
        const int lane = depth * 4 * SLICES + column;
        const float4 w0 = FROM_LANE(own, lane), w1 = FROM_LANE(own, lane + SLICES);
        const float4 w2 = FROM_LANE(own, lane + 2 * SLICES), w3 = FROM_LANE(own, lane + 3 * SLICES);
        EACH(row, ROWS) {
          SUM(row, column) = multiply_add(SUM(row, column), inputs[row], w0, w1, w2, w3);
        }
      }
    }
  }
  FINISH_TILE(slice, 1, size.z)
}
#endif

// For one matrix with too few rows to fill the device: a work-group shares out each sum. The grid
// is (slices, parts, rows).
PRODUCT_KERNEL(multiply_shared) {
  const int slice = min(GLOBAL_ID(0), size.z - 1);
  const int row = GLOBAL_ID(2);
  const int panel = panel_offset(0, slice, size.z, size.y);
  float4 sum = ZERO;
  EACH_OF_PART(depth, size.y, 1) {
    LOAD_SCALED_BLOCK(panel + depth * PANEL_STEP, depth, slice)
    sum = multiply_add(sum, load_factors(source, row * size.y + depth, zero_point), w0, w1, w2, w3);
  }
  sum = combine_down(INTEGER_SUMS != 0 ? INTEGER_TOTAL : TOTAL, sum, COMMON_ARGUMENTS);
  if (PART(1) == 0 && slice == GLOBAL_ID(0)) finish(sum, row, slice, COMMON_ARGUMENTS);
}
