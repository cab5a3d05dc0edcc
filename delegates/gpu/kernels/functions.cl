// The elementwise functions that epilogues are made of. Comparisons stand in for min and max, which
// would swallow NaN.
//
// Each takes and returns float4, with int32 held as bits, so that generated code can chain any of
// them without knowing types.

#define UNARY(name, result) \
  INLINE float4 name(const float4 x) { return result; }
#define BINARY(name, result) \
  INLINE float4 name(const float4 x, const float4 y) { return result; }
#define TERNARY(name, result) \
  INLINE float4 name(const float4 x, const float4 y, const float4 z) { return result; }
#define TRUTH(mask) PICK(mask, ONE, ZERO)

BINARY(op_add, x + y)
BINARY(op_subtract, x - y)
BINARY(op_multiply, x * y)
BINARY(op_divide, x / y)
BINARY(op_maximum, PICK(EITHER(LESS(y, x), isnan(x)), x, y))
BINARY(op_minimum, PICK(EITHER(LESS(x, y), isnan(x)), x, y))
BINARY(op_squared_difference, (x - y) * (x - y))
BINARY(op_power, pow(x, y))
BINARY(op_atan2, atan2(x, y))
BINARY(op_leak, x * PICK(AT_MOST(ZERO, x), ONE, y))
TERNARY(op_clamp, PICK(LESS(x, y), y, PICK(LESS(z, x), z, x)))
TERNARY(op_select, PICK(UNEQUAL(x, ZERO), y, z))

// Whether x is the extreme y of some values. If that is NaN, each NaN among them is.
BINARY(op_reaches, TRUTH(EITHER(EQUAL(x, y), isnan(x))))

UNARY(op_abs, fabs(x))
UNARY(op_negate, -x)
UNARY(op_square, x * x)
UNARY(op_cube, x * x * x)
UNARY(op_sign, PICK(LESS(ZERO, x), ONE, PICK(LESS(x, ZERO), -ONE, x)))
UNARY(op_sqrt, sqrt(x))
UNARY(op_rsqrt, rsqrt(x))
UNARY(op_exp, exp(x))
UNARY(op_log, log(x))
// Lane by lane: in PoCL's vector forms, a huge angle spoils the small ones beside it.
UNARY(op_sin, float4(sin(x.x), sin(x.y), sin(x.z), sin(x.w)))
UNARY(op_cos, float4(cos(x.x), cos(x.y), cos(x.z), cos(x.w)))
UNARY(op_floor, floor(x))
UNARY(op_ceil, ceil(x))
UNARY(op_round, rint(x))
UNARY(op_not, TRUTH(EQUAL(x, ZERO)))
UNARY(op_elu, PICK(LESS(x, ZERO), expm1(x), x))
UNARY(op_logistic, 1.0f / (1.0f + exp(-x)))
// Past 10 the result is 1 in float32, and a tanh made of exp would overflow.
UNARY(op_tanh, tanh(op_clamp(x, float4(-10.0f), float4(10.0f))))
UNARY(op_hard_swish, x * (op_clamp(x + 3.0f, ZERO, float4(6.0f)) * (1.0f / 6.0f)))
UNARY(op_gelu, 0.5f * op_maximum(float4(-6.0f), x) * (1.0f + erf(x * M_SQRT1_2_F)))
// (1 + tanh(u)) / 2 is the logistic of 2u, which reaches zero even where a device's tanh falls short.
UNARY(op_approximate_gelu, x * op_logistic(1.5957691216f * (x + 0.044715f * x * x * x)))

INLINE float4 op_floor_modulo(const float4 x, const float4 y) {
  const float4 rest = fmod(x, y);
  const Mask opposes =
      EITHER(BOTH(LESS(rest, ZERO), LESS(ZERO, y)), BOTH(LESS(ZERO, rest), LESS(y, ZERO)));
  return PICK(opposes, rest + y, rest);
}

// A rounded quotient may cross a whole number; the exact remainder tells.
INLINE float4 op_floor_divide(const float4 x, const float4 y) {
  const float4 quotient = x / y;
  const Mask has_fraction = BOTH(LESS(fabs(quotient), float4(16777216.0f)), LESS(fabs(y), float4(INFINITY)));
  return PICK(has_fraction, rint(quotient - op_floor_modulo(x, y) / y), quotient);
}

// ---- 32-bit integers, which wrap around ----

#define WRAPPING(name, operation) BINARY(name, as_float4(as_uint4(x) operation as_uint4(y)))
#define COMPARISON(name, relation, left, right) \
  BINARY(name, TRUTH(relation(left, right)))    \
  BINARY(name##_int, TRUTH(relation(as_int4(left), as_int4(right))))

WRAPPING(op_add_int, +)
WRAPPING(op_subtract_int, -)
WRAPPING(op_multiply_int, *)
BINARY(op_maximum_int, as_float4(max(as_int4(x), as_int4(y))))
BINARY(op_minimum_int, as_float4(min(as_int4(x), as_int4(y))))
COMPARISON(op_equal, EQUAL, x, y)
COMPARISON(op_not_equal, UNEQUAL, x, y)
COMPARISON(op_less, LESS, x, y)
COMPARISON(op_less_equal, AT_MOST, x, y)
COMPARISON(op_greater, LESS, y, x)
COMPARISON(op_greater_equal, AT_MOST, y, x)
UNARY(op_to_float, convert_float4(as_int4(x)))
UNARY(op_to_int, as_float4(convert_int4(x)))
UNARY(op_saturate_to_int,
      as_float4(PICK(LESS(x, float4(2147483648.0f)), convert_int4_sat(x), int4(INT_MAX))))

// The divisor is positive, but for the padding of its last slice. A negative number is divided by
// way of its complement, which is not negative.
INLINE float4 op_floor_divide_int(const float4 x, const float4 y) {
  const uint4 flip = as_uint4(as_int4(x) >> 31);
  return as_float4(((as_uint4(x) ^ flip) / as_uint4(max(as_int4(y), int4(1)))) ^ flip);
}

BINARY(op_floor_modulo_int, op_subtract_int(x, op_multiply_int(op_floor_divide_int(x, y), y)))

// ---- Quantisation, which rounds as the CPU kernels do ----

// Clamps, and rounds halves away from zero. NaN gives the lowest value.
INLINE float4 op_round_between(const float4 x, const float4 low, const float4 high) {
  const float4 clamped = PICK(LESS(low, x), PICK(LESS(x, high), x, high), low);
  const float4 nudge = PICK(LESS(clamped, ZERO), float4(-0.49999997f), float4(0.49999997f));
  return convert_float4(convert_int4(clamped + nudge));
}

TERNARY(op_dequantize, (x - y) * z)

// The bounds are of the value less its zero point.
INLINE float4 op_quantize(const float4 x, const float4 scale, const float4 zero_point,
                          const float4 low, const float4 high) {
  return op_round_between(x / scale, low, high) + zero_point;
}

// The mean of whole numbers, with halves away from zero.
INLINE float4 op_rounded_mean(const float4 sum, const float4 count) {
  const int4 magnitude =
      (convert_int4(fabs(sum)) + (convert_int4(count) >> 1)) / convert_int4(count);
  return convert_float4(PICK(LESS(sum, ZERO), -magnitude, magnitude));
}

// Multiplies an int32 by mantissa * 2^(exponent - 31), with TFLite's two roundings and without
// 64-bit integers, which are optional on phones.
INLINE float4 op_rescale(const float4 x, const float4 mantissa, const float4 exponent) {
  const int4 left = max(as_int4(exponent), int4(0));
  const int4 right = left - as_int4(exponent);
  const int4 limit = int4(INT_MAX) >> left;
  const uint4 value = as_uint4(min(max(as_int4(x), ~limit), limit)) << as_uint4(left);
  const uint4 rounding = (((value * as_uint4(mantissa)) >> 30) + 1u) >> 1;
  const int4 high = as_int4(as_uint4(mul_hi(as_int4(value), as_int4(mantissa))) * 2u + rounding);
  // Halves round away from zero. The remainder is rounded apart, so that nothing overflows.
  const uint4 mask = (uint4(1u) << as_uint4(right)) - 1u;
  const uint4 nudge = (mask >> 1) + (mask & (~as_uint4(high) >> 31));
  const uint4 carry = ((as_uint4(high) & mask) + nudge) >> as_uint4(right);
  return convert_float4((high >> right) + as_int4(carry));
}

// Dynamic-range ops quantise their input to its own range, from `low` to `high`, widened to zero.
// The range is kept finite, since zero times an infinite scale is NaN.

#define LARGEST_QUANTIZED float4(as_float(0x7F780000u))

INLINE float4 magnitude_of(const float4 low, const float4 high) {
  return op_minimum(op_maximum(-low, high), LARGEST_QUANTIZED);
}
// Halved, so that the span cannot overflow.
INLINE float4 half_reach_of(const float4 end) {
  return op_minimum(op_maximum(end, ZERO), LARGEST_QUANTIZED) * 0.5f;
}
INLINE float4 half_span_of(const float4 low, const float4 high) {
  return half_reach_of(high) + half_reach_of(-low);
}

BINARY(op_symmetric_scale, magnitude_of(x, y) / 127.0f)
BINARY(op_asymmetric_scale, half_span_of(x, y) / 127.5f)

INLINE float4 op_quantize_symmetric(const float4 x, const float4 low, const float4 high) {
  const float4 magnitude = magnitude_of(low, high);
  const float4 steps = op_round_between(x * (127.0f / magnitude), float4(-128.0f), float4(127.0f));
  return PICK(LESS(ZERO, magnitude), steps, ZERO);
}

// Gives the value less its zero point.
INLINE float4 op_quantize_asymmetric(const float4 x, const float4 low, const float4 high) {
  const float4 lowest = float4(-128.0f);
  const float4 highest = float4(127.0f);
  const float4 half_span = half_span_of(low, high);
  const float4 zero_point =
      op_round_between(127.0f - 255.0f * (half_reach_of(high) / half_span), lowest, highest);
  const float4 scaled = x * (1.0f / (half_span / 127.5f));
  const float4 steps = op_round_between(scaled + zero_point, lowest, highest) - zero_point;
  return PICK(LESS(ZERO, half_span), steps, ZERO);
}
