// softmax(scale * q k^T + mask) v in one launch, for few queries. A work-group takes one query.
//
// First its work-items share out the keys, four at a time, and leave the scores in local memory,
// after the SCORES slices that reductions use. Then the group's first axis shares out the output's
// slices, and its second the keys again. Operands are read in place, so no transposed or repeated
// copy of a cache is made.
//
// An operand has two arguments. One has its strides for a batch, a head, a member of a group of heads
// and a token. In the other, x is its stride in depth and y its offset. All count values. Under
// WHOLE_SLICES every operand's depth lies in whole slices. The grid is (1, 1, queries in all).

#define SCORES 256

// The values of MODE.
#define NO_MASK 0
#define ADDED_MASK 1
#define FILLS_WHERE_FALSE 2
#define FILLS_WHERE_TRUE 3

INLINE int offset_of(const int4 position, const int4 strides) {
  const int4 terms = position * strides;
  return terms.x + terms.y + terms.z + terms.w;
}

INLINE float4 load_depth(const Source from, const int start, const int slice, const int4 depth) {
  if (WHOLE_SLICES != 0) return load_input(from, ((start + depth.y) >> 2) + slice);
  return load_lanes(from, start + depth.y + (slice * 4 + LANES) * depth.x);
}

// `counts` has the heads, their members, the queries and the keys. `depths` has the slices of a key
// and of a value. `mask_strides` count slices, and `mask_size` is the mask's channels.
INLINE void attend(const Source q, const Source k, const Source v, const Source mask,
                   const int4 counts, const int4 depths, const int4 q_strides, const int4 q_depth,
                   const int4 k_strides, const int4 k_depth, const int4 v_strides,
                   const int4 v_depth, const int4 mask_strides, const int mask_size,
                   const int4 output_strides, const float scale, const float cap, const float fill,
                   COMMON_PARAMETERS) {
  int batch = GLOBAL_ID(2);
  const int token = DIVMOD(batch, counts.z);
  const int member = DIVMOD(batch, counts.y);
  const int head = DIVMOD(batch, counts.x);
  const int4 query = int4(batch, head, member, token), cache = int4(batch, head, 0, 0);
  const int items = LOCAL_SIZE(0) * LOCAL_SIZE(1), own = LOCAL_ID(1) * LOCAL_SIZE(0) + LOCAL_ID(0);
  const int keys = counts.w;

  float4 largest = float4(-INFINITY);
  for (int slice = own; slice < slices_of(keys); slice += items) {
    const int4 starts = offset_of(cache, k_strides) + channels_in(slice, keys) * k_strides.w;
    float4 score = ZERO;
    for (int depth = 0; depth < depths.x; ++depth) {
      const float4 x = load_depth(q, offset_of(query, q_strides), depth, q_depth);
      score += float4(dot(x, load_depth(k, starts.x, depth, k_depth)),
                      dot(x, load_depth(k, starts.y, depth, k_depth)),
                      dot(x, load_depth(k, starts.z, depth, k_depth)),
                      dot(x, load_depth(k, starts.w, depth, k_depth)));
    }
    score *= scale;
    if (cap > 0.0f) score = cap * op_tanh(score);
    if (MODE != NO_MASK) {
      float4 entry = load_weights(mask, offset_of(query, mask_strides) + (mask_size > 1 ? slice : 0));
      if (mask_size == 1) entry = entry.xxxx;
      if (MODE == ADDED_MASK) score += entry;
      if (MODE == FILLS_WHERE_FALSE) score = op_select(entry, score, float4(fill));
      if (MODE == FILLS_WHERE_TRUE) score = op_select(entry, float4(fill), score);
    }
    score = pad_lanes(score, slice, keys, -INFINITY);
    scratch[SCORES + slice] = score;
    largest = combine(LARGEST, largest, score);
  }
  largest = combine_lanes(LARGEST, combine_items(LARGEST, largest, own, items, 1, COMMON_ARGUMENTS));

  float4 total = ZERO;
  for (int slice = own; slice < slices_of(keys); slice += items) {
    const float4 share = pad_slice(exp(scratch[SCORES + slice] - largest), slice, keys);
    scratch[SCORES + slice] = share;
    total += share;
  }
  total = combine_lanes(TOTAL, combine_items(TOTAL, total, own, items, 1, COMMON_ARGUMENTS));

  for (int first = 0; first < depths.y; first += LOCAL_SIZE(0)) {
    const int depth = min(first + LOCAL_ID(0), depths.y - 1);
    float4 sum = ZERO;
    EACH_OF_PART(slice, slices_of(keys), 1) {
      const int4 starts = offset_of(cache, v_strides) + channels_in(slice, keys) * v_strides.w;
      const float4 shares = scratch[SCORES + slice] / total;
      const int left = keys - slice * 4;
      sum += shares.x * load_depth(v, starts.x, depth, v_depth);
      if (left > 1) sum += shares.y * load_depth(v, starts.y, depth, v_depth);
      if (left > 2) sum += shares.z * load_depth(v, starts.z, depth, v_depth);
      if (left > 3) sum += shares.w * load_depth(v, starts.w, depth, v_depth);
    }
    sum = combine_down(TOTAL, sum, COMMON_ARGUMENTS);
    if (LOCAL_ID(1) == 0 && depth == first + LOCAL_ID(0)) {
      int row = (offset_of(query, output_strides) >> 2) + depth;
      const int slice = DIVMOD(row, slices_of(channels));
      finish(sum, row, slice, COMMON_ARGUMENTS);
    }
  }
}
