// Pooling and bilinear resizing. A work-item makes one of `count` slices. `extent` is the input's
// height and width, and then the output's.
//
// Each work-item finds its own output pixel from its index, and reads all that it needs, so none
// waits for another. Resizing takes its source positions from a table that the host computes with
// the CPU kernels' arithmetic, so both choose the same pixels.

// The values of MODE.
#define POOL_MAXIMUM 0
#define POOL_AVERAGE 1
#define POOL_ROUNDED_AVERAGE 2
#define POOL_L2 3

// `taps` and `stride_pad` are as in convolution.cl. Padding takes no part in a window.
INLINE void pool(const Source source, const int count, const int4 extent, const int4 taps,
                 const int4 stride_pad, COMMON_PARAMETERS) {
  int row = GLOBAL_ID(0);
  if (row >= count) return;
  const int slices = slices_of(channels);
  const int slice = DIVMOD(row, slices);
  int image = row;
  const int left = DIVMOD(image, extent.w) * stride_pad.y - stride_pad.w;
  const int top = DIVMOD(image, extent.z) * stride_pad.x - stride_pad.z;
  const int2 from = max(int2(top, left), int2(0));
  const int2 to = min(int2(top, left) + taps.xy, extent.xy);

  float4 total = float4(MODE == POOL_MAXIMUM ? -INFINITY : 0.0f);
  for (int y = from.x; y < to.x; ++y) {
    for (int x = from.y; x < to.y; ++x) {
      const float4 value = load_input(source, ((image * extent.x + y) * extent.y + x) * slices + slice);
      total = MODE == POOL_MAXIMUM ? op_maximum(value, total)
                                   : total + (MODE == POOL_L2 ? value * value : value);
    }
  }
  const float4 terms = float4(FLOAT((to.x - from.x) * (to.y - from.y)));
  if (MODE == POOL_AVERAGE) total /= terms;
  if (MODE == POOL_ROUNDED_AVERAGE) total = op_rounded_mean(total, terms);
  if (MODE == POOL_L2) total = sqrt(total / terms);
  finish(total, row, slice, COMMON_ARGUMENTS);
}

// `blends` has a slice for each output line and then for each column: two neighbours, and the bits
// of the second's share.
INLINE void interpolate(const Source source, const Source blends, const int count,
                        const int4 extent, COMMON_PARAMETERS) {
  int row = GLOBAL_ID(0);
  if (row >= count) return;
  const int slices = slices_of(channels);
  const int slice = DIVMOD(row, slices);
  int image = row;
  const int4 across = load_indices(blends, extent.z + DIVMOD(image, extent.w));
  const int4 down = load_indices(blends, DIVMOD(image, extent.z));
  const int2 lines = (image * extent.x + down.xy) * extent.y;
  const int4 at = (lines.xxyy + across.xyxy) * slices + slice;
  const float right = as_float(UINT(across.z)), lower = as_float(UINT(down.z));
  const float4 top = load_input(source, at.x) * (1.0f - right) + load_input(source, at.y) * right;
  const float4 bottom = load_input(source, at.z) * (1.0f - right) + load_input(source, at.w) * right;
  finish(top * (1.0f - lower) + bottom * lower, row, slice, COMMON_ARGUMENTS);
}
