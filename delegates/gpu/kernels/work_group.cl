// Combining values, across a slice's lanes and across a work-group.
//
// Under COOPERATIVE, the work-items along one axis of a group each take a part of a reduction.
// Their number is a power of two, and none may return early. The parts are combined as a tree in
// local memory, with half as many active at each level.

#define TOTAL 0
#define PRODUCT 1
#define LARGEST 2
#define SMALLEST 3
#define INTEGER_TOTAL 4

#define PART(axis) (COOPERATIVE != 0 ? LOCAL_ID(axis) : 0)
#define PARTS(axis) (COOPERATIVE != 0 ? LOCAL_SIZE(axis) : 1)
#define EACH_OF_PART(index, count, axis) \
  for (int index = PART(axis); index < (count); index += PARTS(axis))

INLINE float identity_of(const int reduction) {
  if (reduction == PRODUCT) return 1.0f;
  if (reduction == LARGEST) return -INFINITY;
  return reduction == SMALLEST ? INFINITY : 0.0f;
}

INLINE float4 combine(const int reduction, const float4 total, const float4 x) {
  if (reduction == TOTAL) return total + x;
  if (reduction == PRODUCT) return total * x;
  if (reduction == LARGEST) return op_maximum(x, total);
  return reduction == SMALLEST ? op_minimum(x, total) : op_add_int(total, x);
}

// Combines the values of `parts` work-items that lie `stride` apart, of which this is number
// `part`. Every one gets the result.
INLINE float4 combine_items(const int reduction, const float4 x, const int part, const int parts,
                            const int stride, COMMON_PARAMETERS) {
  if (COOPERATIVE == 0) return x;
  const int own = LOCAL_ID(1) * LOCAL_SIZE(0) + LOCAL_ID(0);
  BARRIER();
  scratch[own] = x;
  for (int reach = parts >> 1; reach > 0; reach >>= 1) {
    BARRIER();
    if (part < reach) scratch[own] = combine(reduction, scratch[own], scratch[own + reach * stride]);
  }
  BARRIER();
  return scratch[own - part * stride];
}

INLINE float4 combine_lanes(const int reduction, const float4 x) {
  const float4 halved = combine(reduction, x, x.zwxy);
  return combine(reduction, halved, halved.yxwz);
}

// Over the group's first axis, and over lanes.
INLINE float4 combine_across(const int reduction, const float4 x, COMMON_PARAMETERS) {
  return combine_lanes(reduction, combine_items(reduction, x, PART(0), PARTS(0), 1, COMMON_ARGUMENTS));
}

// Over its second axis, lane by lane.
INLINE float4 combine_down(const int reduction, const float4 x, COMMON_PARAMETERS) {
  return combine_items(reduction, x, PART(1), PARTS(1), LOCAL_SIZE(0), COMMON_ARGUMENTS);
}
