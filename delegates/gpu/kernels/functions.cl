// The elementwise functions that epilogues are made of. Comparisons stand in for fmin and fmax,
// which would swallow NaN.
//
// Each takes and returns float4, with int32 held as bits, so that generated code can chain any of
// them without knowing types.

#define UNARY(name, result) \
  INLINE float4 op_##name(float4 x) { return result; }
#define BINARY(name, result) \
  INLINE float4 op_##name(float4 x, float4 y) { return result; }
#define TERNARY(name, result) \
  INLINE float4 op_##name(float4 x, float4 y, float4 z) { return result; }
#define ONE ((float4)(1.0f))
#define ZERO ((float4)(0.0f))

BINARY(add, x + y)
BINARY(subtract, x - y)
BINARY(multiply, x * y)
BINARY(divide, x / y)
BINARY(maximum, (x > y) | isnan(x) ? x : y)
BINARY(minimum, (x < y) | isnan(x) ? x : y)
BINARY(squared_difference, (x - y) * (x - y))
BINARY(power, pow(x, y))
BINARY(atan2, atan2(x, y))
BINARY(leak, x * (x >= 0.0f ? ONE : y))
TERNARY(clamp, x < y ? y : (x > z ? z : x))
TERNARY(select, x != 0.0f ? y : z)

// Whether x is the extreme y of some values. If that is NaN, each NaN among them is.
BINARY(reaches, (x == y) | isnan(x) ? ONE : ZERO)

UNARY(abs, fabs(x))
UNARY(negate, -x)
UNARY(square, x * x)
UNARY(cube, x * x * x)
UNARY(sign, x > 0.0f ? ONE : (x < 0.0f ? -ONE : x))
UNARY(sqrt, sqrt(x))
UNARY(rsqrt, rsqrt(x))
UNARY(exp, exp(x))
UNARY(log, log(x))
// Lane by lane: in PoCL's vector forms, a huge angle spoils the small ones beside it.
UNARY(sin, (float4)(sin(x.x), sin(x.y), sin(x.z), sin(x.w)))
UNARY(cos, (float4)(cos(x.x), cos(x.y), cos(x.z), cos(x.w)))
UNARY(floor, floor(x))
UNARY(ceil, ceil(x))
UNARY(round, rint(x))
UNARY(not, x == 0.0f ? ONE : ZERO)
UNARY(elu, x < 0.0f ? expm1(x) : x)
UNARY(logistic, 1.0f / (1.0f + exp(-x)))
// Past 10 the result is 1 in float32, and a tanh made of exp would overflow.
UNARY(tanh, tanh(op_clamp(x, (float4)(-10.0f), (float4)(10.0f))))
UNARY(hard_swish, x * (op_clamp(x + 3.0f, ZERO, (float4)(6.0f)) * (1.0f / 6.0f)))
UNARY(gelu, 0.5f * op_maximum((float4)(-6.0f), x) * (1.0f + erf(x * M_SQRT1_2_F)))
// (1 + tanh(u)) / 2 is the logistic of 2u, which reaches zero even where a device's tanh falls short.
UNARY(approximate_gelu, x * op_logistic(1.5957691216f * (x + 0.044715f * x * x * x)))

INLINE int4 opposes(float4 rest, float4 y) {
  return (rest < 0.0f & y > 0.0f) | (rest > 0.0f & y < 0.0f);
}

INLINE float4 op_floor_modulo(float4 x, float4 y) {
  const float4 rest = fmod(x, y);
  return opposes(rest, y) ? rest + y : rest;
}

// A rounded quotient may cross a whole number; the exact remainder tells.
INLINE float4 op_floor_divide(float4 x, float4 y) {
  const float4 quotient = x / y;
  const float4 nearest = rint(quotient);
  const float4 floored = opposes(fma(-nearest, y, x), y) ? nearest - 1.0f : nearest;
  return fabs(quotient) < 0x1p24f ? floored : quotient;
}

// ---- 32-bit integers, which wrap around ----

#define WRAPPING(name, operation) BINARY(name##_int, as_float4(as_uint4(x) operation as_uint4(y)))
#define COMPARISON(name, relation)        \
  BINARY(name, x relation y ? ONE : ZERO) \
  BINARY(name##_int, as_int4(x) relation as_int4(y) ? ONE : ZERO)

WRAPPING(add, +)
WRAPPING(subtract, -)
WRAPPING(multiply, *)
BINARY(maximum_int, as_float4(max(as_int4(x), as_int4(y))))
BINARY(minimum_int, as_float4(min(as_int4(x), as_int4(y))))
COMPARISON(equal, ==)
COMPARISON(not_equal, !=)
COMPARISON(less, <)
COMPARISON(less_equal, <=)
COMPARISON(greater, >)
COMPARISON(greater_equal, >=)
UNARY(to_float, convert_float4(as_int4(x)))
UNARY(to_int, as_float4(convert_int4(x)))
UNARY(saturate_to_int, as_float4(x < 0x1p31f ? convert_int4_sat(x) : (int4)(INT_MAX)))

// The divisor is positive, but for the padding of its last slice.
INLINE float4 op_floor_divide_int(float4 x, float4 y) {
  const int4 divisor = max(as_int4(y), (int4)(1));
  const int4 quotient = as_int4(x) / divisor;
  return as_float4(as_int4(x) < quotient * divisor ? quotient - 1 : quotient);
}

BINARY(floor_modulo_int, op_subtract_int(x, op_multiply_int(op_floor_divide_int(x, y), y)))

// ---- Quantisation, which rounds as the CPU kernels do ----

// Clamps, and rounds halves away from zero. NaN gives the lowest value.
INLINE float4 op_round_between(float4 x, float4 low, float4 high) {
  const float4 clamped = x > low ? (x < high ? x : high) : low;
  const float4 nudge = clamped < 0.0f ? (float4)(-0.49999997f) : (float4)(0.49999997f);
  return convert_float4(convert_int4(clamped + nudge));
}

TERNARY(dequantize, (x - y) * z)

// The bounds are of the value less its zero point.
INLINE float4 op_quantize(float4 x, float4 scale, float4 zero_point, float4 low, float4 high) {
  return op_round_between(x / scale, low, high) + zero_point;
}

// The mean of whole numbers, with halves away from zero.
INLINE float4 op_rounded_mean(float4 sum, float4 count) {
  const int4 magnitude =
      (convert_int4(fabs(sum)) + (convert_int4(count) >> 1)) / convert_int4(count);
  return convert_float4(sum < 0.0f ? -magnitude : magnitude);
}

// Multiplies an int32 by mantissa * 2^(exponent - 31), with TFLite's two roundings and without
// 64-bit integers, which are optional on phones.
INLINE float4 op_rescale(float4 x, float4 mantissa, float4 exponent) {
  const int4 left = max(as_int4(exponent), (int4)(0));
  const int4 right = left - as_int4(exponent);
  const int4 limit = (int4)(INT_MAX) >> left;
  const uint4 value = as_uint4(min(max(as_int4(x), ~limit), limit)) << as_uint4(left);
  const uint4 rounding = (((value * as_uint4(mantissa)) >> 30) + 1) >> 1;
  const int4 high = as_int4(as_uint4(mul_hi(as_int4(value), as_int4(mantissa))) * 2 + rounding);
  // Halves round away from zero. The remainder is rounded apart, so that nothing overflows.
  const uint4 mask = ((uint4)(1) << as_uint4(right)) - 1;
  const uint4 nudge = (mask >> 1) + (mask & (~as_uint4(high) >> 31));
  const uint4 carry = ((as_uint4(high) & mask) + nudge) >> as_uint4(right);
  return convert_float4((high >> right) + as_int4(carry));
}

// Dynamic-range ops quantise their input to its own range, from `low` to `high`, widened to zero.
// The range is kept finite, since zero times an infinite scale is NaN.

#define LARGEST_QUANTIZED ((float4)(0x1.Fp127f))

INLINE float4 magnitude_of(float4 low, float4 high) {
  return op_minimum(op_maximum(-low, high), LARGEST_QUANTIZED);
}
// Halved, so that the span cannot overflow.
INLINE float4 half_reach_of(float4 end) {
  return op_minimum(op_maximum(end, ZERO), LARGEST_QUANTIZED) * 0.5f;
}
INLINE float4 half_span_of(float4 low, float4 high) {
  return half_reach_of(high) + half_reach_of(-low);
}

BINARY(symmetric_scale, magnitude_of(x, y) / 127.0f)
BINARY(asymmetric_scale, half_span_of(x, y) / 127.5f)

INLINE float4 op_quantize_symmetric(float4 x, float4 low, float4 high) {
  const float4 magnitude = magnitude_of(low, high);
  const float4 scaled = x * (127.0f / magnitude);
  return magnitude > 0.0f ? op_round_between(scaled, (float4)(-128.0f), (float4)(127.0f)) : ZERO;
}

// Gives the value less its zero point.
INLINE float4 op_quantize_asymmetric(float4 x, float4 low, float4 high) {
  const float4 lowest = (float4)(-128.0f);
  const float4 highest = (float4)(127.0f);
  const float4 half_span = half_span_of(low, high);
  const float4 zero_point =
      op_round_between(127.0f - 255.0f * (half_reach_of(high) / half_span), lowest, highest);
  const float4 scaled = x * (1.0f / (half_span / 127.5f));
  const float4 steps = op_round_between(scaled + zero_point, lowest, highest) - zero_point;
  return half_span > 0.0f ? steps : ZERO;
}
