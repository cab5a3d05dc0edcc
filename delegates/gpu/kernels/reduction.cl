// Reductions and softmax. They work in float32, whatever the storage.
//
// Each kernel has two forms in one text. Normally a work-item reduces a whole row or column. Under
// COOPERATIVE it takes every PARTS-th element, and work_group.cl combines the parts, which keeps
// the device busy when there are few results. Surplus work-items repeat the last result and do not
// store it, because all must reach the barriers. Softmax reads its row three times, for the
// maximum, the sum and the result, so a row of any length needs no extra memory.

#if KERNEL_reduce_rows
// From [outer][length][inner] slices to [outer][inner]. In `size`, x is the output's slices in all,
// y the length and z the inner slices. The grid is (output slices, parts).
__kernel void reduce_rows(__global const INPUT* restrict input, float zero_point, int4 size,
                          EPILOGUE_PARAMETERS) {
  DECLARE_SCRATCH;
  int index = min((int)get_global_id(0), size.x - 1);
  int outer = index;
  const int inner = divmod(&outer, size.z);
  float4 total = identity_of(REDUCTION);
  for (int at = PART(1); at < size.y; at += PARTS(1)) {
    const float4 x = LOAD(INPUT, input, (outer * size.y + at) * size.z + inner);
    total = combine(REDUCTION, total, x - zero_point);
  }
  total = combine_parts(REDUCTION, total, 1, scratch);
  if (PART(1) != 0 || index != get_global_id(0)) return;
  const int slice = divmod(&index, slices_of(channels));
  finish(total, index, slice, EPILOGUE_ARGUMENTS);
}
#endif

#if KERNEL_reduce_channels
// `size` is the rows and the input's channels. The grid is (parts, rows).
__kernel void reduce_channels(__global const INPUT* restrict input, float zero_point, int2 size,
                              EPILOGUE_PARAMETERS) {
  DECLARE_SCRATCH;
  const int row = min((int)get_global_id(1), size.x - 1);
  const int slices = slices_of(size.y);
  float4 total = identity_of(REDUCTION);
  for (int slice = PART(0); slice < slices; slice += PARTS(0)) {
    const float4 x = LOAD(INPUT, input, row * slices + slice) - zero_point;
    total = combine(REDUCTION, total, pad_lanes(x, slice, size.y, identity_of(REDUCTION)));
  }
  total = combine_lanes(REDUCTION, combine_parts(REDUCTION, total, 0, scratch));
  if (PART(0) == 0 && row == get_global_id(1)) finish(total, row, 0, EPILOGUE_ARGUMENTS);
}
#endif

#if KERNEL_softmax
// The grid is (parts, rows).
__kernel void softmax(__global const INPUT* restrict input, float beta, int rows,
                      EPILOGUE_PARAMETERS) {
  DECLARE_SCRATCH;
  const int row = min((int)get_global_id(1), rows - 1);
  const int slices = slices_of(channels);
  input += row * slices * 4;

  float4 largest = -INFINITY;
  for (int slice = PART(0); slice < slices; slice += PARTS(0)) {
    const float4 x = pad_lanes(LOAD(INPUT, input, slice), slice, channels, -INFINITY);
    largest = combine(LARGEST, largest, x);
  }
  largest = combine_lanes(LARGEST, combine_parts(LARGEST, largest, 0, scratch));

  float4 sum = 0;
  for (int slice = PART(0); slice < slices; slice += PARTS(0)) {
    sum += pad_lanes(exp((LOAD(INPUT, input, slice) - largest) * beta), slice, channels, 0.0f);
  }
  sum = combine_lanes(TOTAL, combine_parts(TOTAL, sum, 0, scratch));
  if (row != get_global_id(1)) return;

  const float norm = LOGARITHM ? log(sum.x) : 1.0f / sum.x;
  for (int slice = PART(0); slice < slices; slice += PARTS(0)) {
    const float4 x = (LOAD(INPUT, input, slice) - largest) * beta;
    finish(LOGARITHM ? x - norm : exp(x) * norm, row, slice, EPILOGUE_ARGUMENTS);
  }
}
#endif
