// Depthwise convolution. A work-item makes one slice of PIXELS neighbouring pixels, and
// neighbouring work-items take neighbouring slices.
//
// Each weight and input takes part in few products, so memory limits the speed. Adjacent work-items
// read adjacent addresses, and the PIXELS share each weight that is loaded. For common filters,
// FILTER_WIDTH and STRIDE are fixed at compile time, so that a line of inputs can stay in
// registers.
//
// In `size`, x is the output's lines, y its slices, z the input's channels and w the multiplier.
// The other arguments are as in convolution.cl.

#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

INLINE Factors load_pixel(__global const INPUT* input, float zero_point, int line, int x, int width,
                          int slice, int4 size) {
  const int pixel = line * width + clamp(x, 0, width - 1);
#if MULTIPLIED
  const int4 at = pixel * slices_of(size.z) * 4 + channels_in(slice, size.z * size.w) / size.w;
  const Factors value = (Factors)(LOAD_ONE(INPUT, input, at.x), LOAD_ONE(INPUT, input, at.y),
                                  LOAD_ONE(INPUT, input, at.z), LOAD_ONE(INPUT, input, at.w));
#else
  const Factors value = LOAD_FACTORS(INPUT, input, pixel * size.y + slice);
#endif
  return (uint)x < (uint)width ? CENTRE(value, zero_point) : (Factors)(0);
}

__kernel void convolve_depthwise(__global const INPUT* restrict input,
                                 __global const WEIGHT* restrict weights, float zero_point,
                                 int4 size, int4 extent, int4 filter, int4 stride_pad,
                                 EPILOGUE_PARAMETERS) {
  int line = get_global_id(0);
  const int slice = divmod(&line, size.y);
  const int x = divmod(&line, (extent.w + PIXELS - 1) / PIXELS) * PIXELS;
  if (line >= size.x) return;
  int image = line;
  const int top = divmod(&image, extent.z) * stride_pad.x - stride_pad.z;
  const int left = x * stride_pad.y - stride_pad.w;

  float4 sums[PIXELS];
  EACH(pixel, PIXELS) sums[pixel] = 0;
  for (int ky = 0; ky < filter.x; ++ky) {
    const int y = top + ky * filter.z;
    if ((uint)y >= (uint)extent.x) continue;
    const int source = image * extent.x + y;
#if FILTER_WIDTH
    // The windows overlap, so each input is loaded once for all of them.
    Factors inputs[(PIXELS - 1) * STRIDE + FILTER_WIDTH];
    EACH(at, (PIXELS - 1) * STRIDE + FILTER_WIDTH) {
      inputs[at] = load_pixel(input, zero_point, source, left + at, extent.y, slice, size);
    }
    Factors taps[FILTER_WIDTH];
    EACH(kx, FILTER_WIDTH) {
      taps[kx] = LOAD_FACTORS(WEIGHT, weights, (ky * FILTER_WIDTH + kx) * size.y + slice);
    }
    EACH(pixel, PIXELS) {
      Factors sum = inputs[pixel * STRIDE] * taps[0];
      EACH(kx, FILTER_WIDTH - 1) sum += inputs[pixel * STRIDE + kx + 1] * taps[kx + 1];
      sums[pixel] += convert_float4(sum);
    }
#else
    for (int kx = 0; kx < filter.y; ++kx) {
      const Factors tap = LOAD_FACTORS(WEIGHT, weights, (ky * filter.y + kx) * size.y + slice);
      EACH(pixel, PIXELS) {
        const int at = left + pixel * stride_pad.y + kx * filter.w;
        sums[pixel] +=
            convert_float4(load_pixel(input, zero_point, source, at, extent.y, slice, size) * tap);
      }
    }
#endif
  }
  EACH(pixel, PIXELS) {
    if (x + pixel < extent.w) {
      finish(sums[pixel], line * extent.w + x + pixel, slice, EPILOGUE_ARGUMENTS);
    }
  }
}
