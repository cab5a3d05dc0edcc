// Kernels that move values. Each work-item handles one of `count` slices.
//
// Most start from an output slice and look up its source, so that stores are whole slices at
// adjacent addresses and an epilogue can follow. `place` starts from its input instead, since
// several launches fill one output. Sizes and offsets are arguments or tables, so one program
// serves all shapes.

#if KERNEL_elementwise
// Only an epilogue.
__kernel void elementwise(int count, EPILOGUE_PARAMETERS) {
  int row = get_global_id(0);
  if (row >= count) return;
  const int slice = divmod(&row, slices_of(channels));
  finish((float4)(0), row, slice, EPILOGUE_ARGUMENTS);
}
#endif

#if KERNEL_regroup
// The same values in rows of another length. `source` is the input's channels and the values from
// one of its rows to the next, which are equal for data from the host.
__kernel void regroup(__global const INPUT* restrict input, int count, int2 source,
                      EPILOGUE_PARAMETERS) {
  int row = get_global_id(0);
  if (row >= count) return;
  const int slice = divmod(&row, slices_of(channels));
  const int4 flat = row * channels + channels_in(slice, channels);
  int4 at = flat;
  if (source.y != source.x) at += as_int4(as_uint4(flat) / (uint)source.x) * (source.y - source.x);
  finish((float4)(LOAD_ONE(INPUT, input, at.x), LOAD_ONE(INPUT, input, at.y),
                  LOAD_ONE(INPUT, input, at.z), LOAD_ONE(INPUT, input, at.w)),
         row, slice, EPILOGUE_ARGUMENTS);
}
#endif

#if KERNEL_remap
// Any rearrangement in which each output axis walks one input axis. `offsets` has, for each
// position on each output axis, what it adds to the input's index, or -1 for `fill`. The channels
// come first, then `rank` more axes from the innermost, each after its extent. Under WHOLE_SLICES
// the channels of an output slice are those of one input slice.
__kernel void remap(__global const INPUT* restrict input, __global const int* restrict offsets,
                    int count, int rank, float fill, EPILOGUE_PARAMETERS) {
  int row = get_global_id(0);
  if (row >= count) return;
  const int slice = divmod(&row, slices_of(channels));
  const int4 lanes = ((__global const int4*)offsets)[slice];
  offsets += slices_of(channels) * 4;
  int rest = row, base = 0;
  bool inside = true;
  for (int axis = 0; axis < rank; ++axis) {
    const int extent = *offsets++;
    const int offset = offsets[divmod(&rest, extent)];
    inside &= offset >= 0;
    base += offset;
    offsets += extent;
  }
  float4 value = fill;
#if WHOLE_SLICES
  if (inside && lanes.x >= 0) value = LOAD(INPUT, input, (base + lanes.x) >> 2);
#else
  if (inside) {
    const int4 at = base + max(lanes, (int4)(0));
    const float4 found = (float4)(LOAD_ONE(INPUT, input, at.x), LOAD_ONE(INPUT, input, at.y),
                                  LOAD_ONE(INPUT, input, at.z), LOAD_ONE(INPUT, input, at.w));
    value = lanes >= 0 ? found : value;
  }
#endif
  finish(value, row, slice, EPILOGUE_ARGUMENTS);
}
#endif

#if KERNEL_gather
// From [outer][table][inner] slices to [outer][indices][inner]. An index is a slice of coordinates,
// each below its entry in `limits`. In `size`, x is the inner slices, y the indices of a batch and
// z the outer positions of a batch. The first bad coordinate goes to `fault`, after its limit.
__kernel void gather(__global const INPUT* restrict input, __global const int* restrict indices,
                     __global int* fault, int count, int4 size, int4 limits, EPILOGUE_PARAMETERS) {
  int row = get_global_id(0);
  if (row >= count) return;
  int outer = row;
  const int inner = divmod(&outer, size.x);
  const int position = divmod(&outer, size.y);
  int4 index = ((__global const int4*)indices)[outer / size.z * size.y + position];
  const int4 bad = as_uint4(index) >= as_uint4(limits);
  if (any(bad)) {
    const int2 found = bad.x   ? (int2)(limits.x, index.x)
                       : bad.y ? (int2)(limits.y, index.y)
                       : bad.z ? (int2)(limits.z, index.z)
                               : (int2)(limits.w, index.w);
    if (atomic_cmpxchg(fault, 0, found.x) == 0) fault[1] = found.y;
    index = 0;
  }
  const int entry =
      (((outer * limits.x + index.x) * limits.y + index.y) * limits.z + index.z) * limits.w +
      index.w;
  const int slice = divmod(&row, slices_of(channels));
  finish(LOAD(INPUT, input, entry * size.x + inner), row, slice, EPILOGUE_ARGUMENTS);
}
#endif

#if KERNEL_place
// Copies runs of values into a larger or a denser tensor. In `size`, x is the slices of a run, y
// the values to write of each, z the distance between runs in the output, and w the first one's
// offset.
__kernel void place(__global const INPUT* restrict input, __global OUTPUT* restrict output,
                    int count, int4 size) {
  int run = get_global_id(0);
  if (run >= count) return;
  const int slice = divmod(&run, slices_of(size.y));
  const float4 value = slice < size.x ? LOAD(INPUT, input, run * size.x + slice) : (float4)(0);
  const int at = size.w + run * size.z + slice * 4;
#if WHOLE_SLICES
  STORE(OUTPUT, value, output, at >> 2);
#else
  const int left = size.y - slice * 4;
  STORE_ONE(OUTPUT, value.x, output, at);
  if (left > 1) STORE_ONE(OUTPUT, value.y, output, at + 1);
  if (left > 2) STORE_ONE(OUTPUT, value.z, output, at + 2);
  if (left > 3) STORE_ONE(OUTPUT, value.w, output, at + 3);
#endif
}
#endif

#if KERNEL_pack_weights
// Lays out weights that are computed during the run as tile.cl wants them. `size` is a matrix's
// columns and depth, and `strides` the input's for a matrix, a column and a step in depth.
__kernel void pack_weights(__global const INPUT* restrict input, __global OUTPUT* restrict output,
                           float zero_point, int count, int2 size, int4 strides) {
  int matrix = get_global_id(0);
  if (matrix >= count) return;
  const int quarter = divmod(&matrix, 4);
  const int depth = divmod(&matrix, slices_of(size.y) * 4);
  const int slice = divmod(&matrix, (size.x + 15) >> 4) * 4 + quarter;
  float4 value = 0;
  if (depth < size.y) {
    const int4 columns = channels_in(slice, size.x);
    const int4 at = matrix * strides.x + columns * strides.y + depth * strides.z;
    value = (float4)(LOAD_ONE(INPUT, input, at.x), LOAD_ONE(INPUT, input, at.y),
                     LOAD_ONE(INPUT, input, at.z), LOAD_ONE(INPUT, input, at.w)) -
            zero_point;
  }
  STORE(OUTPUT, value, output, get_global_id(0));
}
#endif
