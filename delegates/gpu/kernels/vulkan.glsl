// The kernels' language in GLSL. The build compiles each file that includes this one to a SPIR-V
// module, from which vulkan/linker.h takes what a step needs, and fills in `finish` and `main`.
//
// GLSL cannot pass a buffer to a function, so a Source or a Target is a position in an array of
// buffers. After inlining, each is a constant. Buffers hold only 32-bit words, so that no device
// needs 8-bit or 16-bit storage.

#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_shader_subgroup_shuffle : require

#define CONSTANT(id, name, cpp_name, value) layout(constant_id = id) const int name = value;
#include "constants.inc"

// As vulkan/pipeline.cc numbers them.
layout(local_size_x_id = 100, local_size_y_id = 101, local_size_z_id = 102) in;
layout(constant_id = 103) const int SOURCES = 1;
layout(constant_id = 104) const int TARGETS = 1;
layout(constant_id = 105) const int ARGUMENTS = 1;

layout(binding = 0, std430) readonly buffer SourceWords { uint at[]; } source_words[SOURCES];
layout(binding = 0, std430) readonly buffer SourcePairs { uvec2 at[]; } source_pairs[SOURCES];
layout(binding = 0, std430) readonly buffer SourceSlices { vec4 at[]; } source_slices[SOURCES];
layout(binding = 1, std430) buffer TargetWords { uint at[]; } target_words[TARGETS];
layout(binding = 1, std430) writeonly buffer TargetPairs { uvec2 at[]; } target_pairs[TARGETS];
layout(binding = 1, std430) writeonly buffer TargetSlices { vec4 at[]; } target_slices[TARGETS];
layout(binding = 2, std140) uniform Arguments { ivec4 arguments[ARGUMENTS]; };
layout(binding = 3) uniform textureBuffer texels;
// A grid with more work-groups than one dispatch may have is run in parts.
layout(push_constant) uniform Part { ivec4 origin; };

shared vec4 scratch[SCRATCH];

#define INLINE
#define UNROLL [[unroll]]
#define KEEP_ROLLED [[dont_unroll]]
#define POINTER(type) inout type
#define ADDRESS(variable) variable
#define POINTEE(pointer) pointer
#define Source int
#define Target int
#define Operand const int
#define COMMON_PARAMETERS const int channels
#define COMMON_ARGUMENTS channels

#define float4 vec4
#define half4 f16vec4
#define int2 ivec2
#define int4 ivec4
#define uint2 uvec2
#define uint4 uvec4
#define FLOAT float
#define INT int
#define UINT uint
#define convert_float4 vec4
#define convert_int4 ivec4

#define GLOBAL_ID(axis) (int(gl_GlobalInvocationID[axis]) + origin[axis])
#define LOCAL_ID(axis) int(gl_LocalInvocationID[axis])
#define LOCAL_SIZE(axis) int(gl_WorkGroupSize[axis])
#define BARRIER() barrier()

#define Mask bvec4
#define LESS lessThan
#define AT_MOST lessThanEqual
#define EQUAL equal
#define UNEQUAL notEqual
#define BOTH(a, b) mix(bvec4(false), b, a)
#define EITHER(a, b) mix(b, bvec4(true), a)
#define PICK(mask, yes, no) mix(no, yes, mask)

#define as_float uintBitsToFloat
#define as_uint floatBitsToUint
#define as_int floatBitsToInt
vec4 as_float4(const ivec4 x) { return intBitsToFloat(x); }
vec4 as_float4(const uvec4 x) { return uintBitsToFloat(x); }
ivec4 as_int4(const vec4 x) { return floatBitsToInt(x); }
ivec4 as_int4(const uvec4 x) { return ivec4(x); }
uvec4 as_uint4(const vec4 x) { return floatBitsToUint(x); }
uvec4 as_uint4(const ivec4 x) { return uvec4(x); }

int argument_int(const int position) { return arguments[position].x; }
float argument_float(const int position) { return intBitsToFloat(arguments[position].x); }
ivec4 argument_int4(const int position) { return arguments[position]; }

uint load_word(const Source from, const int index) { return source_words[from].at[index]; }
uvec2 load_pair(const Source from, const int index) { return source_pairs[from].at[index]; }
vec4 load_float(const Source from, const int index) { return source_slices[from].at[index]; }
void store_word(const uint bits, const Target to, const int index) {
  target_words[to].at[index] = bits;
}
void store_pair(const uvec2 bits, const Target to, const int index) {
  target_pairs[to].at[index] = bits;
}
void store_float(const vec4 value, const Target to, const int index) {
  target_slices[to].at[index] = value;
}
bool claim_word(const uint bits, const Target to, const int index) {
  return atomicCompSwap(target_words[to].at[index], 0u, bits) == 0u;
}

vec4 widen_halves(const uvec2 bits) { return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y)); }

// Rounds to the nearest even itself. A device may round towards zero, and then never overflows.
uvec2 narrow_to_halves(const vec4 value) {
  const uvec4 bits = floatBitsToUint(value);
  vec4 rounded = uintBitsToFloat((bits + 0xFFFu + ((bits >> 13) & 1u)) & ~0x1FFFu);
  rounded = mix(rounded, roundEven(value * 16777216.0) / 16777216.0,
                lessThan(abs(value), vec4(1.0 / 16384.0)));
  rounded = mix(rounded, uintBitsToFloat((bits & 0x80000000u) | 0x7F800000u),
                greaterThanEqual(abs(value), vec4(65520.0)));
  rounded = mix(rounded, value, isnan(value));
  return uvec2(packHalf2x16(rounded.xy), packHalf2x16(rounded.zw));
}

// The linker asks for each of these features only where a step uses it.
#define HAS_IMAGE 1
vec4 load_texel(Operand from, const int index) { return texelFetch(texels, index); }
uvec2 pack_exact_halves(const vec4 x) { return uvec2(packHalf2x16(x.xy), packHalf2x16(x.zw)); }

#define HAS_HALF_MATH 1
half4 halves_in(const vec4 bits) {
  return half4(unpackFloat2x16(as_uint(bits.x)), unpackFloat2x16(as_uint(bits.y)));
}

#define HAS_PACKED_DOT 1
spirv_instruction(id = 4450) int signed_dot(int x, int y, spirv_literal int format);  // OpSDot
#define dot_of_bytes(x, y) signed_dot(x, y, 0)

#define HAS_SUBGROUPS 1
#define SUBGROUP_LANE int(gl_SubgroupInvocationID)
#define FROM_LANE(value, lane) subgroupShuffle(value, uint(lane))

#include "glsl_maths.glsl"

void finish(const vec4 value, const int row, const int slice, COMMON_PARAMETERS) {}

// The linker writes the real one. This one declares the size of a work-group.
void main() { scratch[0].x = LOCAL_SIZE(0); }
