// The kernels' language in OpenCL C. Before this text come a step's constants and its
// COMMON_PARAMETERS, and after it its `finish` and its entry point: see plan/program_text.h.

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define KEEP_ROLLED _Pragma("unroll 1")
#define POINTER(type) type*
#define ADDRESS(variable) (&(variable))
#define POINTEE(pointer) (*(pointer))
typedef __global const uchar* Source;
typedef __global uchar* Target;

#define float4(...) ((float4)(__VA_ARGS__))
#define int2(...) ((int2)(__VA_ARGS__))
#define int4(...) ((int4)(__VA_ARGS__))
#define uint2(...) ((uint2)(__VA_ARGS__))
#define uint4(...) ((uint4)(__VA_ARGS__))
#define FLOAT(x) ((float)(x))
#define INT(x) ((int)(x))
#define UINT(x) ((uint)(x))

#define GLOBAL_ID(axis) ((int)get_global_id(axis))
#define LOCAL_ID(axis) ((int)get_local_id(axis))
#define LOCAL_SIZE(axis) ((int)get_local_size(axis))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)

typedef int4 Mask;
#define LESS(x, y) ((x) < (y))
#define AT_MOST(x, y) ((x) <= (y))
#define EQUAL(x, y) ((x) == (y))
#define UNEQUAL(x, y) ((x) != (y))
#define BOTH(a, b) ((a) & (b))
#define EITHER(a, b) ((a) | (b))
#define PICK(mask, yes, no) ((mask) ? (yes) : (no))

#define ELEMENTS(type, buffer) ((__global const type*)(buffer))

INLINE uint load_word(Source from, int index) { return ELEMENTS(uint, from)[index]; }
INLINE uint2 load_pair(Source from, int index) { return ELEMENTS(uint2, from)[index]; }
INLINE float4 load_float(Source from, int index) { return ELEMENTS(float4, from)[index]; }
INLINE void store_word(uint bits, Target to, int index) { ((__global uint*)to)[index] = bits; }
INLINE void store_pair(uint2 bits, Target to, int index) { ((__global uint2*)to)[index] = bits; }
INLINE void store_float(float4 value, Target to, int index) {
  ((__global float4*)to)[index] = value;
}

// Whether the word was zero, and so has taken `bits`.
INLINE bool claim_word(uint bits, Target to, int index) {
  return atomic_cmpxchg((__global uint*)to + index, 0, bits) == 0;
}

INLINE float4 widen_halves(uint2 bits) { return vloada_half4(0, (const half*)&bits); }
INLINE uint2 narrow_to_halves(float4 value) {
  uint2 bits;
  vstorea_half4(value, 0, (half*)&bits);
  return bits;
}

#ifdef load_operand
#define HAS_IMAGE 1
#define Operand __read_only image1d_buffer_t
#define pack_exact_halves narrow_to_halves
INLINE float4 load_texel(Operand from, int index) { return read_imagef(from, index); }
#else
#define Operand const Source
#endif

#if HALF_MATH
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define HAS_HALF_MATH 1

INLINE half4 halves_in(float4 bits) {
  const union {
    float2 bits;
    half4 values;
  } both = {bits.xy};
  return both.values;
}
#endif

#if PACKED_BYTES
#define HAS_PACKED_DOT 1
INLINE int dot_of_bytes(int x, int y) {
#ifdef __opencl_c_integer_dot_product_input_4x8bit_packed
  return dot_4x8packed_ss_int(as_uint(x), as_uint(y));
#else
  // A driver may offer the extension only to later versions of the language.
  const int4 terms = convert_int4(as_char4(x)) * convert_int4(as_char4(y));
  return terms.x + terms.y + terms.z + terms.w;
#endif
}
#endif

INLINE void finish(float4 value, int row, int slice, COMMON_PARAMETERS);

#include "library.cl"
