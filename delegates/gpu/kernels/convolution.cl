// Dense, grouped, dilated and transposed convolutions, as products that never lay out their left
// side. The grid is (tiles across, tiles of pixels, layers).
//
// A work-item computes one tile (tile.cl): ROWS output pixels by WIDTH channels. For each tap of
// the filter it works out where those pixels' inputs lie, and reads them in place. That avoids
// im2col, which would write and read a copy of the input for each tap.
//
// A layer is a group. Under TRANSPOSED it is a phase instead: the output pixels at one offset
// within the stride, which meet the same taps and so can share a tile.
//
// In `size`, x is the pixels of a layer, y and z are a group's input and output slices, and w is
// the input's slices. Pairs are (y, x): `extent` has the input's and the output's, `filter` its
// size and dilation, and `stride_pad` the stride and the padding before.
__kernel void convolve(__global const INPUT* restrict input,
                       __global const WEIGHT* restrict weights, float zero_point, int4 size,
                       int4 extent, int4 filter, int4 stride_pad, EPILOGUE_PARAMETERS) {
  const int slice = get_global_id(0) * TILE_SLICES;
  const int first = get_global_id(1) * ROWS;
  if (slice >= size.z || first >= size.x) return;
#if TRANSPOSED
  const int group = 0;
  int layer = get_global_id(2);
  const int phase_x = divmod(&layer, min(stride_pad.y, extent.w));
  const int2 phase = (int2)(layer, phase_x);
  const int2 pixels = (extent.zw + stride_pad.xy - 1) / stride_pad.xy;
  const int2 first_tap = (phase + stride_pad.zw) % stride_pad.xy, tap_step = stride_pad.xy;
  const int2 start = (phase + stride_pad.zw) / stride_pad.xy, stride = 1, move = -1;
#else
  const int group = get_global_id(2);
  const int2 pixels = extent.zw;
  const int2 first_tap = 0, tap_step = 1;
  const int2 start = -stride_pad.zw, stride = stride_pad.xy, move = filter.zw;
#endif
  weights += panel_offset(group, slice, size.z, filter.x * filter.y * size.y);

  int images[ROWS], tops[ROWS], lefts[ROWS], rows[ROWS];
  Sums sums[ROWS];
  EACH_ROW(row) {
    int image = min(first + row, size.x - 1);
    const int x = divmod(&image, pixels.y);
    const int y = divmod(&image, pixels.x);
    images[row] = image * extent.x;
    tops[row] = start.x + y * stride.x;
    lefts[row] = start.y + x * stride.y;
#if TRANSPOSED
    const int2 at = (int2)(y, x) * stride_pad.xy + phase;
    const bool exists = first + row < size.x && at.x < extent.z && at.y < extent.w;
    rows[row] = exists ? (image * extent.z + at.x) * extent.w + at.y : -1;
#else
    rows[row] = first + row < size.x ? first + row : -1;
#endif
    sums[row] = 0;
  }

  for (int ky = first_tap.x, dy = 0; ky < filter.x; ky += tap_step.x, dy += move.x) {
    for (int kx = first_tap.y, dx = 0; kx < filter.y; kx += tap_step.y, dx += move.y) {
      // Taps on the padding read the first pixel and drop it, so that no lane branches.
      int at[ROWS];
      bool inside[ROWS];
      EACH_ROW(row) {
        const int y = tops[row] + dy, x = lefts[row] + dx;
        inside[row] = (uint)y < (uint)extent.x && (uint)x < (uint)extent.y;
        at[row] = inside[row] ? ((images[row] + y) * extent.y + x) * size.w + group * size.y : 0;
      }
      __global const WEIGHT* tap = weights + (ky * filter.y + kx) * size.y * 4 * PANEL;
      for (int depth = 0; depth < size.y; ++depth, tap += 4 * PANEL) {
        Factors inputs[ROWS];
        EACH_ROW(row) {
          const Factors value = CENTRE(LOAD_FACTORS(INPUT, input, at[row] + depth), zero_point);
          inputs[row] = inside[row] ? value : (Factors)(0);
        }
        accumulate(sums, inputs, tap);
      }
    }
  }
  finish_tile(sums, rows, group * size.z + slice, size.z - slice, EPILOGUE_ARGUMENTS);
}
