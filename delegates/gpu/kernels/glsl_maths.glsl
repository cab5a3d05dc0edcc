// The functions of OpenCL C that GLSL lacks, leaves undefined for some operands, or allows to be
// far less exact than a model needs.

#define INFINITY uintBitsToFloat(0x7F800000u)
#define NAN uintBitsToFloat(0x7FC00000u)
#define INT_MAX 0x7FFFFFFF
#define M_PI_F 3.14159265358979
#define M_SQRT1_2_F 0.70710678118655
#define fabs abs
#define rint roundEven
#define rsqrt inversesqrt

vec4 with_sign_of(const vec4 magnitude, const vec4 x) {
  return as_float4(as_uint4(magnitude) | (as_uint4(x) & 0x80000000u));
}

ivec4 mul_hi(const ivec4 x, const ivec4 y) {
  ivec4 high, low;
  imulExtended(x, y, high, low);
  return high;
}

// For values below 2^31.
ivec4 convert_int4_sat(const vec4 x) {
  return ivec4(mix(max(x, vec4(-2147483648.0)), vec4(0.0), isnan(x)));
}

// Taylor's series near zero, where exp(x) - 1 would cancel.
vec4 expm1(const vec4 x) {
  const vec4 tail = 1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0 + x * (1.0 / 5040.0)));
  const vec4 series = x + x * x * (0.5 + x * (1.0 / 6.0 + x * tail));
  return mix(exp(x) - 1.0, series, lessThan(abs(x), vec4(0.35)));
}

// For values whose exponential is finite.
vec4 exact_tanh(const vec4 x) {
  const vec4 grown = expm1(2.0 * abs(x));
  return with_sign_of(grown / (grown + 2.0), x);
}
#define tanh exact_tanh

// Formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7.
vec4 erf(const vec4 x) {
  const vec4 t = 1.0 / (1.0 + 0.3275911 * abs(x));
  const vec4 series =
      t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return with_sign_of(abs(1.0 - series * exp(-x * x)), x);
}

vec4 exact_pow(const vec4 x, const vec4 y) {
  const bvec4 is_whole = equal(floor(y), y);
  const bvec4 is_odd = BOTH(is_whole, notEqual(floor(y * 0.5), y * 0.5));
  vec4 result = mix(exp2(y * log2(abs(x))), vec4(1.0), equal(abs(x), vec4(1.0)));
  const bvec4 is_huge = equal(greaterThan(abs(x), vec4(1.0)), greaterThan(y, vec4(0.0)));
  result = mix(result, mix(vec4(0.0), vec4(INFINITY), is_huge), EITHER(equal(x, vec4(0.0)), isinf(x)));
  result = mix(result, with_sign_of(result, x), is_odd);
  const bvec4 is_negative = BOTH(lessThan(x, vec4(0.0)), not(isinf(x)));
  result = mix(result, vec4(NAN), EITHER(BOTH(is_negative, not(is_whole)), EITHER(isnan(x), isnan(y))));
  return mix(result, vec4(1.0), EITHER(equal(y, vec4(0.0)), equal(x, vec4(1.0))));
}
#define pow exact_pow

// The angle is brought within 22.5 degrees of zero, where Taylor's series is short.
vec4 atan2(const vec4 y, const vec4 x) {
  const vec4 small = min(abs(x), abs(y)), large = max(abs(x), abs(y));
  const vec4 ratio = mix(small / large, sign(large), equal(small, large));
  const bvec4 is_wide = greaterThan(ratio, vec4(0.41421356));
  const vec4 t = mix(ratio, (ratio - 1.0) / (ratio + 1.0), is_wide);
  vec4 series = vec4(0.0);
  [[unroll]] for (int power = 17; power > 0; power -= 2) series = 1.0 / power - series * t * t;
  vec4 angle = series * t + mix(vec4(0.0), vec4(M_PI_F / 4.0), is_wide);
  angle = mix(angle, M_PI_F / 2.0 - angle, greaterThan(abs(y), abs(x)));
  angle = mix(angle, M_PI_F - angle, lessThan(as_int4(x), ivec4(0)));
  return mix(with_sign_of(angle, y), vec4(NAN), EITHER(isnan(x), isnan(y)));
}

// Long division, in which every subtraction is exact.
float remainder_of(const float x, const float y) {
  if (y == 0.0 || isnan(y) || isnan(x) || isinf(x)) return NAN;
  float rest = abs(x);
  for (int digit = 0; digit < 280 && rest >= abs(y); ++digit) {
    int exponent, unused;
    frexp(rest, exponent);
    const float multiple = ldexp(frexp(abs(y), unused) * 2.0, exponent - 1);
    rest -= multiple > rest ? multiple * 0.5 : multiple;
  }
  return as_float(as_uint(rest) | (as_uint(x) & 0x80000000u));
}

vec4 fmod(const vec4 x, const vec4 y) {
  vec4 rest;
  [[dont_unroll]] for (int lane = 0; lane < 4; ++lane) rest[lane] = remainder_of(x[lane], y[lane]);
  return rest;
}

// The sine of x plus some quarter turns. A device's own may be off by 2^-11, and by any amount
// outside one turn. This one finds the fraction of a turn in fixed point, from those bits of
// 1 / (2 pi) that the exponent calls for, so it is as good for a large angle as for a small one.
float turned_sine(const float x, const uint quarters) {
  const uint kTurns[7] = {0u, 0x28BE60DBu, 0x9391054Au, 0x7F09D5F4u, 0x7D4D3770u, 0x36D8A566u, 0x4F10E410u};
  const uint bits = as_uint(abs(x));
  const uint first = uint(clamp(int(bits >> 23) - 150 + 32, 0, 159));
  const uint word = first >> 5, shift = first & 31u;
  const uint high = kTurns[word] << shift | kTurns[word + 1u] >> 1 >> (31u - shift);
  const uint low = kTurns[word + 1u] << shift | kTurns[word + 2u] >> 1 >> (31u - shift);
  const uint mantissa = (bits & 0x7FFFFFu) | 0x800000u;
  uint carry, unused;
  umulExtended(mantissa, low, carry, unused);
  const uint turn = (mantissa * high + carry) * (x < 0.0 ? ~0u : 1u);
  const uint nearest = (turn + (1u << 29)) >> 30;
  const bool is_small = abs(x) < 0.75;
  const float a = is_small ? x : float(int(turn - (nearest << 30))) * (M_PI_F / 2147483648.0);
  const uint quadrant = (is_small ? 0u : nearest) + quarters;
  const float s = a * a;
  const float sine = a * (1.0 + s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s / 362880.0))));
  const float cosine = 1.0 + s * (-0.5 + s * (1.0 / 24.0 + s * (-1.0 / 720.0 + s / 40320.0)));
  const float result = (quadrant & 1u) == 0u ? sine : cosine;
  return bits >= 0x7F800000u ? NAN : (quadrant & 2u) == 0u ? result : -result;
}
#define sin(x) turned_sine(x, 0u)
#define cos(x) turned_sine(x, 1u)
