// Depthwise convolution. A work-item makes one slice of ROWS neighbouring pixels, and
// neighbouring work-items take neighbouring slices.
//
// Each weight and input takes part in few products, so memory limits the speed, and the
// arithmetic is always float32. Adjacent work-items
// read adjacent addresses, and the ROWS share each weight that is loaded. For common filters,
// FILTER_WIDTH and STRIDE are fixed at compile time, so that a line of inputs can stay in
// registers.
//
// In `size`, x is the output's lines, y its slices, z the input's channels and w the multiplier.
// The other arguments are as in convolution.cl.

INLINE float4 load_pixel(Operand source, const float zero_point, const int line, const int x,
                         const int width, const int slice, const int4 size) {
  const int pixel = line * width + clamp(x, 0, width - 1);
#ifndef load_operand
  if (MULTIPLIED != 0) {
    const int4 lanes = channels_in(slice, size.z * size.w) / size.w;
    const float4 values = load_lanes(source, pixel * slices_of(size.z) * 4 + lanes) - zero_point;
    return UINT(x) < UINT(width) ? values : ZERO;
  }
#endif
  const float4 value = load_factors(source, pixel * size.y + slice, zero_point);
  return UINT(x) < UINT(width) ? value : ZERO;
}

#define SPAN ((ROWS - 1) * STRIDE + FILTER_WIDTH)

INLINE void convolve_depthwise(Operand source, const Source weights, const float zero_point,
                               const int4 size, const int4 extent, const int4 taps,
                               const int4 stride_pad, COMMON_PARAMETERS) {
  int line = GLOBAL_ID(0);
  const int slice = DIVMOD(line, size.y);
  const int x = DIVMOD(line, (extent.w + ROWS - 1) / ROWS) * ROWS;
  if (line >= size.x) return;
  int image = line;
  const int top = DIVMOD(image, extent.z) * stride_pad.x - stride_pad.z;
  const int left = x * stride_pad.y - stride_pad.w;

  float4 sums[ROWS];
  EACH(pixel, ROWS) sums[pixel] = ZERO;
  for (int ky = 0; ky < taps.x; ++ky) {
    const int y = top + ky * taps.z;
    if (UINT(y) >= UINT(extent.x)) continue;
    const int from = image * extent.x + y;
    if (FILTER_WIDTH > 1) {
      // The windows overlap, so each input is loaded once for all of them.
      float4 inputs[SPAN];
      EACH(at, SPAN) inputs[at] = load_pixel(source, zero_point, from, left + at, extent.y, slice, size);
      EACH(kx, FILTER_WIDTH) {
        const float4 tap = load_weights(weights, (ky * FILTER_WIDTH + kx) * size.y + slice);
        EACH(pixel, ROWS) sums[pixel] += inputs[pixel * STRIDE + kx] * tap;
      }
    } else {
      for (int kx = 0; kx < taps.y; ++kx) {
        const float4 tap = load_weights(weights, (ky * taps.y + kx) * size.y + slice);
        EACH(pixel, ROWS) {
          const int at = left + pixel * stride_pad.y + kx * taps.w;
          sums[pixel] += load_pixel(source, zero_point, from, at, extent.y, slice, size) * tap;
        }
      }
    }
  }
  EACH(pixel, ROWS) {
    if (x + pixel < extent.w) finish(sums[pixel], line * extent.w + x + pixel, slice, COMMON_ARGUMENTS);
  }
}
