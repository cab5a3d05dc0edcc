// Dense, grouped, dilated and transposed convolutions, as products that never lay out their left
// side. The grid is (tiles across, tiles of pixels, layers).
//
// A work-item computes one tile (tile.cl): ROWS output pixels by SLICES slices. For each tap of
// the filter it works out where those pixels' inputs lie, and reads them in place. That avoids
// im2col, which would write and read a copy of the input for each tap.
//
// A layer is a group. Under TRANSPOSED it is a phase instead: the output pixels at one offset
// within the stride, which meet the same taps and so can share a tile.
//
// In `size`, x is the pixels of a layer, y and z are a group's input and output slices, and w is
// the input's slices. Pairs are (y, x): `extent` has the input's and the output's, `taps` the filter's
// size and dilation, and `stride_pad` the stride and the padding before.
INLINE void convolve(Operand source, const Source weights, const float zero_point,
                     const int4 size, const int4 extent, const int4 taps, const int4 stride_pad,
                     COMMON_PARAMETERS) {
  const int slice = GLOBAL_ID(0) * SLICES;
  const int first = GLOBAL_ID(1) * ROWS;
  if (slice >= size.z || first >= size.x) return;
  int group = GLOBAL_ID(2);
  int2 pixels = extent.zw, phase = int2(0), first_tap = int2(0), tap_step = int2(1);
  int2 start = -stride_pad.zw, stride = stride_pad.xy, move = taps.zw;
  if (TRANSPOSED != 0) {
    const int phase_x = DIVMOD(group, min(stride_pad.y, extent.w));
    phase = int2(group, phase_x);
    group = 0;
    tap_step = stride_pad.xy;
    pixels = (extent.zw + tap_step - 1) / tap_step;
    start = (phase + stride_pad.zw) / tap_step;
    first_tap = phase + stride_pad.zw - start * tap_step;
    stride = int2(1);
    move = int2(-1);
  }
  const int panel = panel_offset(group, slice, size.z, taps.x * taps.y * size.y);

  int images[ROWS], tops[ROWS], lefts[ROWS], rows[ROWS];
  EACH(row, ROWS) {
    int image = min(first + row, size.x - 1);
    const int x = DIVMOD(image, pixels.y);
    const int y = DIVMOD(image, pixels.x);
    images[row] = image * extent.x;
    tops[row] = start.x + y * stride.x;
    lefts[row] = start.y + x * stride.y;
    rows[row] = first + row;
    if (TRANSPOSED != 0) {
      const int2 at = int2(y, x) * stride_pad.xy + phase;
      const bool exists = at.x < extent.z && at.y < extent.w;
      rows[row] = exists ? (image * extent.z + at.x) * extent.w + at.y : -1;
    }
    if (first + row >= size.x) rows[row] = -1;
  }
  float4 sums[ROWS * SLICES];
  EACH(sum, ROWS * SLICES) sums[sum] = ZERO;

  const float4 padding = float4(PACKED_BYTES != 0 ? zero_point : 0.0f);
  for (int ky = first_tap.x, dy = 0; ky < taps.x; ky += tap_step.x, dy += move.x) {
    for (int kx = first_tap.y, dx = 0; kx < taps.y; kx += tap_step.y, dx += move.y) {
      // Taps on the padding read the first pixel and drop it, so that no lane branches.
      int lines[ROWS];
      bool inside[ROWS];
      EACH(row, ROWS) {
        const int y = tops[row] + dy, x = lefts[row] + dx;
        inside[row] = UINT(y) < UINT(extent.x) && UINT(x) < UINT(extent.y);
        lines[row] = inside[row] ? ((images[row] + y) * extent.y + x) * size.w + group * size.y : 0;
      }
      const int tap = panel + (ky * taps.y + kx) * size.y * PANEL_STEP;
      for (int depth = 0; depth < size.y; ++depth) {
        float4 inputs[ROWS];
        EACH(row, ROWS) {
          const float4 value = load_factors(source, lines[row] + depth, zero_point);
          inputs[row] = inside[row] ? value : padding;
        }
        EACH(column, SLICES) {
          LOAD_BLOCK(tap + depth * PANEL_STEP + column);
          EACH(row, ROWS) {
            SUM(row, column) = multiply_add(SUM(row, column), inputs[row], w0, w1, w2, w3);
          }
        }
      }
    }
  }
  FINISH_TILE(group * size.z + slice, 1, (group + 1) * size.z)
}
