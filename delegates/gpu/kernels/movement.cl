// Kernels that move values. Each work-item makes one of `count` slices.
//
// They start from an output slice and look up its source, so that stores are whole slices at
// adjacent addresses and an epilogue can follow. Sizes and offsets are arguments or tables, so one
// program serves all shapes.

// Only an epilogue.
INLINE void elementwise(const int count, COMMON_PARAMETERS) {
  int row = GLOBAL_ID(0);
  if (row >= count) return;
  const int slice = DIVMOD(row, slices_of(channels));
  finish(ZERO, row, slice, COMMON_ARGUMENTS);
}

// The same values in rows of another length. In `rows`, x is the input's channels and y the values
// from one of its rows to the next, which are equal for data from the host.
INLINE void regroup(const Source source, const int count, const int4 rows, COMMON_PARAMETERS) {
  int row = GLOBAL_ID(0);
  if (row >= count) return;
  const int slice = DIVMOD(row, slices_of(channels));
  int4 at = row * channels + channels_in(slice, channels);
  if (rows.y != rows.x) at += as_int4(as_uint4(at) / UINT(rows.x)) * (rows.y - rows.x);
  finish(load_lanes(source, at), row, slice, COMMON_ARGUMENTS);
}

// Any rearrangement in which each output axis walks one input axis. `offsets` has, for each
// position on each output axis, what it adds to the input's index, or -1 for `fill`. The channels
// come first, then `rank` more axes from the innermost, each after its extent. Under WHOLE_SLICES
// the channels of an output slice are those of one input slice.
INLINE void remap(const Source source, const Source offsets, const int count, const int rank,
                  const float fill, COMMON_PARAMETERS) {
  int row = GLOBAL_ID(0);
  if (row >= count) return;
  const int slice = DIVMOD(row, slices_of(channels));
  const int4 lanes = load_indices(offsets, slice);
  int table = slices_of(channels) * 4, rest = row, base = 0;
  bool inside = true;
  for (int axis = 0; axis < rank; ++axis) {
    const int extent = load_index(offsets, table);
    const int offset = load_index(offsets, table + 1 + DIVMOD(rest, extent));
    inside = inside && offset >= 0;
    base += offset;
    table += 1 + extent;
  }
  float4 value = float4(fill);
  if (WHOLE_SLICES != 0) {
    if (inside && lanes.x >= 0) value = load_input(source, (base + lanes.x) >> 2);
  } else if (inside) {
    value = PICK(LESS(lanes, int4(0)), value, load_lanes(source, base + max(lanes, int4(0))));
  }
  finish(value, row, slice, COMMON_ARGUMENTS);
}

// From [outer][table][inner] slices to [outer][indices][inner]. An index is a slice of coordinates,
// each below its entry in `limits`. In `size`, x is the inner slices, y the indices of a batch and
// z the outer positions of a batch. The first bad coordinate goes to `fault`, after its limit.
INLINE void gather(const Source source, const Source indices, const Target fault, const int count,
                   const int4 size, const int4 limits, COMMON_PARAMETERS) {
  int row = GLOBAL_ID(0);
  if (row >= count) return;
  int outer = row;
  const int inner = DIVMOD(outer, size.x);
  const int position = DIVMOD(outer, size.y);
  int4 index = load_indices(indices, outer / size.z * size.y + position);
  const Mask bad = AT_MOST(as_uint4(limits), as_uint4(index));
  if (any(bad)) {
    const int2 found = bad.x   ? int2(limits.x, index.x)
                       : bad.y ? int2(limits.y, index.y)
                       : bad.z ? int2(limits.z, index.z)
                               : int2(limits.w, index.w);
    if (claim_word(UINT(found.x), fault, 0)) store_word(UINT(found.y), fault, 1);
    index = int4(0);
  }
  const int entry =
      (((outer * limits.x + index.x) * limits.y + index.y) * limits.z + index.z) * limits.w +
      index.w;
  const int slice = DIVMOD(row, slices_of(channels));
  finish(load_input(source, entry * size.x + inner), row, slice, COMMON_ARGUMENTS);
}

// Puts into `value` those of its lanes that a piece has. `at` is the first lane's position in the
// piece's run of `size` values, which starts a slice.
INLINE float4 overlay(const float4 value, const Source piece, const int run, const int at,
                      const int size) {
  if (at <= -4 || at >= size || size == 0) return value;
  const int start = run * slices_of(size);
  if (WHOLE_SLICES != 0) return load_input(piece, start + (at >> 2));
  const int4 lanes = at + LANES;
  const float4 found = load_lanes(piece, start * 4 + min(max(lanes, int4(0)), int4(size - 1)));
  return PICK(LESS(as_uint4(lanes), uint4(UINT(size))), found, value);
}

// Joins up to four pieces. Each run of the output is a run of each piece, of as many values as
// `sizes` says. Under WHOLE_SLICES every piece starts a slice of the output.
INLINE void join(const Source a, const Source b, const Source c, const Source d, const int count,
                 const int4 sizes, COMMON_PARAMETERS) {
  int row = GLOBAL_ID(0);
  if (row >= count) return;
  int run = row;
  const int at = DIVMOD(run, slices_of(sizes.x + sizes.y + sizes.z + sizes.w)) * 4;
  float4 value = overlay(ZERO, a, run, at, sizes.x);
  value = overlay(value, b, run, at - sizes.x, sizes.y);
  value = overlay(value, c, run, at - sizes.x - sizes.y, sizes.z);
  value = overlay(value, d, run, at - sizes.x - sizes.y - sizes.z, sizes.w);
  const int slice = DIVMOD(row, slices_of(channels));
  finish(value, row, slice, COMMON_ARGUMENTS);
}

// `source`, with `piece` in it from `starts` on, or as near as fits. `extents` has the two tensors'
// extents along each of `rank` axes.
INLINE void update(const Source source, const Source piece, const Source starts,
                   const Source extents, const int count, const int rank, COMMON_PARAMETERS) {
  const int index = GLOBAL_ID(0);
  if (index >= count) return;
  int row = index;
  const int slice = DIVMOD(row, slices_of(channels));
  int rest = row, run = 0, stride = 1;
  bool inside = true;
  for (int axis = rank - 2; axis >= 0; --axis) {
    const int whole = load_index(extents, 2 * axis), part = load_index(extents, 2 * axis + 1);
    const int at = DIVMOD(rest, whole) - clamp(load_index(starts, axis), 0, whole - part);
    inside = inside && UINT(at) < UINT(part);
    run += at * stride;
    stride *= part;
  }
  float4 value = load_input(source, index);
  const int size = load_index(extents, 2 * rank - 1);
  const int first = clamp(load_index(starts, rank - 1), 0, channels - size);
  if (inside) value = overlay(value, piece, run, slice * 4 - first, size);
  finish(value, row, slice, COMMON_ARGUMENTS);
}

// Lays out weights that are computed during the run as tile.cl wants them. In `size`, x is a
// matrix's columns and y its depth. `strides` are the input's for a matrix, a column and a step in
// depth.
INLINE void pack_weights(const Source source, const Target target, const float zero_point,
                         const int count, const int4 size, const int4 strides, COMMON_PARAMETERS) {
  int matrix = GLOBAL_ID(0);
  if (matrix >= count) return;
  const int quarter = DIVMOD(matrix, 4);
  const int depth = DIVMOD(matrix, slices_of(size.y) * 4);
  const int slice = DIVMOD(matrix, (size.x + 15) >> 4) * 4 + quarter;
  float4 value = ZERO;
  if (depth < size.y) {
    const int4 at = matrix * strides.x + channels_in(slice, size.x) * strides.y + depth * strides.z;
    value = load_lanes(source, at) - zero_point;
  }
  store_output(value, target, GLOBAL_ID(0));
}
