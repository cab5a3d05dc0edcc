// The start of every program.
//
// A tensor is rows of channels, and a row is a whole number of slices: vectors of four channels.
// Lanes past the last channel hold zero. In registers a slice is a float4 whatever its storage.
// Integers of 8 and 16 bits are held by value, and those of 32 bits by their bit pattern.

#if HALF_MATH
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#define INLINE static inline __attribute__((always_inline))
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b

// The epilogue's parameters, as a kernel and as a function declare them. Oclgrind cannot follow
// `restrict` through a function that is inlined.
#define EPILOGUE_PARAMETERS EPILOGUE_LIST(restrict)
#define EPILOGUE_OPERANDS EPILOGUE_LIST()

// `index` counts slices for LOAD and STORE, and single values for LOAD_ONE and STORE_ONE.
#define LOAD(type, from, index) JOIN(load_, type)(from, index)
#define LOAD_ONE(type, from, index) JOIN(load_one_, type)(from, index)
#define STORE(type, value, to, index) JOIN(store_, type)(value, to, index)
#define STORE_ONE(type, value, to, index) JOIN(store_one_, type)(value, to, index)

#define DEFINE_ACCESS(type, widen, narrow)                                  \
  INLINE float4 load_##type(__global const type* from, int index) {         \
    return widen##float4(((__global const type##4*)from)[index]);          \
  }                                                                         \
  INLINE float load_one_##type(__global const type* from, int index) {      \
    return widen##float(from[index]);                                       \
  }                                                                         \
  INLINE void store_##type(float4 value, __global type* to, int index) {    \
    ((__global type##4*)to)[index] = narrow##type##4(value);               \
  }                                                                         \
  INLINE void store_one_##type(float value, __global type* to, int index) { \
    to[index] = narrow##type(value);                                        \
  }

DEFINE_ACCESS(float, as_, as_)
DEFINE_ACCESS(int, as_, as_)
DEFINE_ACCESS(short, convert_, convert_)
DEFINE_ACCESS(char, convert_, convert_)
DEFINE_ACCESS(uchar, convert_, convert_)

INLINE float4 load_half(__global const half* from, int index) { return vloada_half4(index, from); }
INLINE float load_one_half(__global const half* from, int index) { return vload_half(index, from); }
INLINE void store_half(float4 value, __global half* to, int index) {
  vstorea_half4(value, index, to);
}
INLINE void store_one_half(float value, __global half* to, int index) {
  vstore_half(value, index, to);
}

// What storing as half and loading again would give.
INLINE float4 round_to_half(float4 value) {
  ushort4 bits;
  vstorea_half4(value, 0, (half*)&bits);
  return vloada_half4(0, (const half*)&bits);
}

INLINE int slices_of(int channels) { return (channels + 3) >> 2; }

// The channels of a slice, with the last in place of those past it. Here and elsewhere min and max
// get two vectors, since Oclgrind misreads a scalar beside one.
INLINE int4 channels_in(int slice, int channels) {
  return min(slice * 4 + (int4)(0, 1, 2, 3), (int4)(channels - 1));
}

// Replaces the lanes that lie past the last channel.
INLINE float4 pad_lanes(float4 value, int slice, int channels, float padding) {
  return (int4)(0, 1, 2, 3) < channels - slice * 4 ? value : (float4)(padding);
}

// Returns the remainder and leaves the quotient. Unsigned division is the cheaper one.
INLINE int divmod(int* index, int extent) {
  const int quotient = (uint)*index / (uint)extent;
  const int remainder = *index - quotient * extent;
  *index = quotient;
  return remainder;
}

// What a run of axes adds to a broadcast operand's index: x rows lie within it, y is its extent,
// and z is its stride in the operand.
INLINE int broadcast_part(int row, int4 axes) {
  return (int)((uint)row / (uint)axes.x % (uint)axes.y) * axes.z;
}

// Inputs of products, less their zero point. `Factors` is the type that they are multiplied in.
#if HALF_MATH
typedef half4 Factors;
#define LOAD_FACTORS(type, from, index) (((__global const half4*)(from))[index])
#else
typedef float4 Factors;
#define LOAD_FACTORS(type, from, index) LOAD(type, from, index)
#endif

#if CENTRED
#define CENTRE(factors, zero_point) ((factors) - (zero_point))
#else
#define CENTRE(factors, zero_point) (factors)
#endif
