// Combining values, across a slice's lanes and across a work-group.
//
// Under COOPERATIVE, the work-items along one axis of a group each take a part of a reduction.
// Their number is a power of two, and none may return early.
//
// The parts are combined as a tree in local memory, with half as many active at each level. OpenCL
// 1.2 has no built-in reduction over a work-group.

#define TOTAL 0
#define PRODUCT 1
#define LARGEST 2
#define SMALLEST 3
#define INTEGER_TOTAL 4

INLINE float identity_of(int reduction) {
  return reduction == PRODUCT    ? 1.0f
         : reduction == LARGEST  ? -INFINITY
         : reduction == SMALLEST ? INFINITY
                                 : 0.0f;
}

INLINE float4 combine(int reduction, float4 total, float4 x) {
  if (reduction == TOTAL) return total + x;
  if (reduction == PRODUCT) return total * x;
  if (reduction == LARGEST) return op_maximum(x, total);
  return reduction == SMALLEST ? op_minimum(x, total) : op_add_int(total, x);
}

// Every lane gets the result.
INLINE float4 combine_lanes(int reduction, float4 x) {
  x = combine(reduction, x, x.zwxy);
  return combine(reduction, x, x.yxwz);
}

#if COOPERATIVE

#define PART(axis) ((int)get_local_id(axis))
#define PARTS(axis) ((int)get_local_size(axis))
#define DECLARE_SCRATCH __local float4 scratch[MAX_GROUP]

// Every part gets the result. `axis` is 0 or 1.
INLINE float4 combine_parts(int reduction, float4 x, int axis, __local float4* scratch) {
  const int own = PART(1) * PARTS(0) + PART(0);
  const int stride = axis == 0 ? 1 : PARTS(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  scratch[own] = x;
  for (int reach = PARTS(axis) >> 1; reach > 0; reach >>= 1) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (PART(axis) < reach) {
      scratch[own] = combine(reduction, scratch[own], scratch[own + reach * stride]);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return scratch[own - PART(axis) * stride];
}

#else

#define PART(axis) 0
#define PARTS(axis) 1
#define DECLARE_SCRATCH
#define combine_parts(reduction, x, axis, scratch) (x)

#endif
