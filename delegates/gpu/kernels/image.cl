// Pooling and bilinear resizing. A work-item makes one of `count` slices. `extent` is the input's
// height and width, and then the output's.
//
// Each work-item finds its own output pixel from its index, and reads all that it needs, so none
// waits for another. Resizing takes its source positions from a table that the host computes with
// the CPU kernels' arithmetic, so both choose the same pixels.

#if KERNEL_pool
#define POOL_MAXIMUM 0
#define POOL_AVERAGE 1
#define POOL_ROUNDED_AVERAGE 2
#define POOL_L2 3

// `filter` and `stride_pad` are as in convolution.cl. Padding takes no part in a window.
__kernel void pool(__global const INPUT* restrict input, int count, int4 extent, int4 filter,
                   int4 stride_pad, EPILOGUE_PARAMETERS) {
  int row = get_global_id(0);
  if (row >= count) return;
  const int slices = slices_of(channels);
  const int slice = divmod(&row, slices);
  int image = row;
  const int left = divmod(&image, extent.w) * stride_pad.y - stride_pad.w;
  const int top = divmod(&image, extent.z) * stride_pad.x - stride_pad.z;
  const int2 from = max((int2)(top, left), (int2)(0));
  const int2 to = min((int2)(top, left) + filter.xy, extent.xy);

  float4 total = POOL == POOL_MAXIMUM ? -INFINITY : 0.0f;
  for (int y = from.x; y < to.x; ++y) {
    for (int x = from.y; x < to.y; ++x) {
      const float4 value =
          LOAD(INPUT, input, ((image * extent.x + y) * extent.y + x) * slices + slice);
      total = POOL == POOL_MAXIMUM ? op_maximum(value, total)
                                   : total + (POOL == POOL_L2 ? value * value : value);
    }
  }
  const float4 taps = (float)((to.x - from.x) * (to.y - from.y));
  if (POOL == POOL_AVERAGE) total /= taps;
  if (POOL == POOL_ROUNDED_AVERAGE) total = op_rounded_mean(total, taps);
  if (POOL == POOL_L2) total = sqrt(total / taps);
  finish(total, row, slice, EPILOGUE_ARGUMENTS);
}
#endif

#if KERNEL_interpolate
// `blends` has a slice for each output line and then for each column: two neighbours, and the bits
// of the second's share.
__kernel void interpolate(__global const INPUT* restrict input, __global const int* restrict blends,
                          int count, int4 extent, EPILOGUE_PARAMETERS) {
  int row = get_global_id(0);
  if (row >= count) return;
  const int slices = slices_of(channels);
  const int slice = divmod(&row, slices);
  int image = row;
  const int4 across = ((__global const int4*)blends)[extent.z + divmod(&image, extent.w)];
  const int4 down = ((__global const int4*)blends)[divmod(&image, extent.z)];
  const int2 lines = (image * extent.x + down.xy) * extent.y;
  const int4 at = (lines.xxyy + across.xyxy) * slices + slice;
  const float right = as_float(across.z), lower = as_float(down.z);
  const float4 top = LOAD(INPUT, input, at.x) * (1.0f - right) + LOAD(INPUT, input, at.y) * right;
  const float4 bottom =
      LOAD(INPUT, input, at.z) * (1.0f - right) + LOAD(INPUT, input, at.w) * right;
  finish(top * (1.0f - lower) + bottom * lower, row, slice, EPILOGUE_ARGUMENTS);
}
#endif
