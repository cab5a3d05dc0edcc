// Matrix products, which include 1x1 convolutions. In `size`, x is the rows of a matrix, y its
// input slices and z its output slices.
//
// A work-item keeps one tile of sums (tile.cl) in registers, and goes through the depth a slice at
// a time. Each weight that it loads serves ROWS rows, and each input serves WIDTH columns. It
// relies on the device's caches for what neighbours share, so the main form needs no local memory
// and no barrier.

#if !COOPERATIVE

// The grid is (tiles across, tiles down, matrices). Neighbours across share their inputs, and
// neighbours down their weights. `pairs` names the left and right matrix of each product.
__kernel void multiply(__global const INPUT* restrict input,
                       __global const WEIGHT* restrict weights, float zero_point, int4 size,
                       __global const int* restrict pairs, EPILOGUE_PARAMETERS) {
  const int slice = get_global_id(0) * TILE_SLICES;
  const int first = get_global_id(1) * ROWS;
  const int product = get_global_id(2);
  if (slice >= size.z || first >= size.x) return;
  const int2 pair = vload2(product, pairs);
  weights += panel_offset(pair.y, slice, size.z, size.y);

  // Rows past the end repeat the last, which keeps the loop free of branches.
  __global const INPUT* lines[ROWS];
  Sums sums[ROWS];
  EACH_ROW(row) {
    lines[row] = input + (pair.x * size.x + min(first + row, size.x - 1)) * size.y * 4;
    sums[row] = 0;
  }
  for (int depth = 0; depth < size.y; ++depth, weights += 4 * PANEL) {
    Factors inputs[ROWS];
    EACH_ROW(row) inputs[row] = CENTRE(LOAD_FACTORS(INPUT, lines[row], depth), zero_point);
    accumulate(sums, inputs, weights);
  }

  int rows[ROWS];
  EACH_ROW(row) rows[row] = first + row < size.x ? product * size.x + first + row : -1;
  finish_tile(sums, rows, slice, size.z - slice, EPILOGUE_ARGUMENTS);
}

#else

// For one matrix with too few rows to fill the device: a work-group shares out each sum. The grid
// is (slices, parts, rows).
__kernel void multiply(__global const INPUT* restrict input,
                       __global const WEIGHT* restrict weights, float zero_point, int4 size,
                       __global const int* restrict pairs, EPILOGUE_PARAMETERS) {
  __local float4 scratch[MAX_GROUP];
  const int slice = min((int)get_global_id(0), size.z - 1);
  const int row = get_global_id(2);
  weights += panel_offset(0, slice, size.z, size.y);
  Sums sums = 0;
  for (int depth = PART(1); depth < size.y; depth += PARTS(1)) {
    const Factors inputs = CENTRE(LOAD_FACTORS(INPUT, input, row * size.y + depth), zero_point);
    accumulate(&sums, &inputs, weights + depth * 4 * PANEL);
  }
  const float4 total =
      combine_parts(INTEGER_SUMS ? INTEGER_TOTAL : TOTAL, as_float4(sums), 1, scratch);
  if (PART(1) == 0 && slice == get_global_id(0)) finish(total, row, slice, EPILOGUE_ARGUMENTS);
}

#endif
