// Winograd's F(2x2, 3x3). Each tile of 4x4 input pixels is transformed, 16 matrix products stand for
// the 36 of a direct convolution, and their results are transformed into 2x2 output pixels.
//
// Larger tiles would save more products, but let a large value spoil pixels whose window does not
// hold it. With these, a result depends on its own window alone.
//
// A work-item takes one slice of one tile. In `tiles`, x and y are an image's tiles down and across,
// z the tiles in all, and w the input's slices. `extent` and `stride_pad` are as in convolution.cl.

// The input at (y, x), or zero on the padding.
INLINE float4 load_padded(const Source source, const int image, const int y, const int x,
                          const int slice, const int slices, const int4 extent) {
  const bool inside = UINT(y) < UINT(extent.x) && UINT(x) < UINT(extent.y);
  const int pixel = inside ? (image * extent.x + y) * extent.y + x : 0;
  const float4 value = load_input(source, pixel * slices + slice);
  return inside ? value : ZERO;
}

// Writes [16][tiles][slices].
INLINE void winograd_input(const Source source, const Target target, const int4 tiles,
                           const int4 extent, const int4 taps, const int4 stride_pad,
                           COMMON_PARAMETERS) {
  const int count = tiles.z * tiles.w;
  int image = GLOBAL_ID(0);
  if (image >= count) return;
  const int slice = DIVMOD(image, tiles.w);
  const int left = DIVMOD(image, tiles.y) * 2 - stride_pad.w;
  const int top = DIVMOD(image, tiles.x) * 2 - stride_pad.z;
  float4 d[16];
  EACH(at, 16) d[at] = load_padded(source, image, top + (at >> 2), left + (at & 3), slice, tiles.w, extent);
  EACH(line, 4) {
    float4 t[4];
    EACH(x, 4) {
      t[x] = line == 0   ? d[x] - d[8 + x]
             : line == 1 ? d[4 + x] + d[8 + x]
             : line == 2 ? d[8 + x] - d[4 + x]
                         : d[4 + x] - d[12 + x];
    }
    const int at = line * 4 * count + GLOBAL_ID(0);
    store_output(t[0] - t[2], target, at);
    store_output(t[1] + t[2], target, at + count);
    store_output(t[2] - t[1], target, at + 2 * count);
    store_output(t[1] - t[3], target, at + 3 * count);
  }
}

// Along each axis, the transformed weights are the first tap, half the sum of all, half of that sum
// with the middle one negated, and the last tap. These two undo that. `step` is from one matrix of
// weights to the next.
INLINE float4 tap_across(const Source weights, const int at, const int step, const int kx) {
  const float4 first = load_weights(weights, at + (kx == 2 ? 3 : kx) * step);
  return kx == 1 ? first - load_weights(weights, at + 2 * step) : first;
}
INLINE float4 tap_of(const Source weights, const int at, const int step, const int ky, const int kx) {
  const float4 first = tap_across(weights, at + (ky == 2 ? 3 : ky) * 4 * step, step, kx);
  return ky == 1 ? first - tap_across(weights, at + 8 * step, step, kx) : first;
}

// The transforms turn an infinity into NaN, and may overflow. So a result that is not finite is
// computed again, directly.
INLINE void winograd_output(const Source products, const Source source, const Source weights,
                            const int4 tiles, const int4 extent, const int4 taps,
                            const int4 stride_pad, COMMON_PARAMETERS) {
  const int slices = slices_of(channels), count = tiles.z * slices;
  int image = GLOBAL_ID(0);
  if (image >= count) return;
  const int slice = DIVMOD(image, slices);
  const int left = DIVMOD(image, tiles.y) * 2;
  const int top = DIVMOD(image, tiles.x) * 2;
  float4 t[8];
  EACH(line, 4) {
    float4 m[4];
    EACH(x, 4) m[x] = load_float(products, (line * 4 + x) * count + GLOBAL_ID(0));
    t[line * 2] = m[0] + m[1] + m[2];
    t[line * 2 + 1] = m[1] - m[2] - m[3];
  }
  const float4 r0 = t[0] + t[2] + t[4], r1 = t[1] + t[3] + t[5];
  const float4 r2 = t[2] - t[4] - t[6], r3 = t[3] - t[5] - t[7];

  KEEP_ROLLED for (int pixel = 0; pixel < 4; ++pixel) {
    const int y = top + (pixel >> 1), x = left + (pixel & 1);
    if (y >= extent.z || x >= extent.w) continue;
    float4 value = pixel == 0 ? r0 : pixel == 1 ? r1 : pixel == 2 ? r2 : r3;
    if (any(AT_MOST(uint4(0x7F800000u), as_uint4(value) & 0x7FFFFFFFu))) {
      const int panel = panel_offset(0, slice, slices, tiles.w);
      const int step = panel_offset(1, 0, slices, tiles.w);
      value = ZERO;
      KEEP_ROLLED for (int term = 0; term < 9 * tiles.w; ++term) {
        int ky = term;
        const int depth = DIVMOD(ky, tiles.w);
        const int kx = DIVMOD(ky, 3);
        float4 inputs = load_padded(source, image, y + ky - stride_pad.z, x + kx - stride_pad.w, depth,
                                    tiles.w, extent);
        KEEP_ROLLED for (int line = 0; line < 4; ++line) {
          value += inputs.x * tap_of(weights, panel + (depth * 4 + line) * LINE_STEP, step, ky, kx);
          inputs = inputs.yzwx;
        }
      }
    }
    finish(value, (image * extent.z + y) * extent.w + x, slice, COMMON_ARGUMENTS);
  }
}
