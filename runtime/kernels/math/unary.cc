// Elementwise functions of one operand, activations among them.
//
// This file has only the functions, each as a loop over one row. UnaryKernel adds the other types
// and quantisation, so most ops need only their float form. Each entry also says how int16 is
// computed, because TFLite's result for some functions is that of a table and not the exact one.

#include <algorithm>
#include <cmath>

#include "base/math_constants.h"
#include "compute/portable.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/math/unary_kernel.h"

namespace gearbox::kernels {
namespace {

template <typename T, T (*kFunction)(T)>
void Map(const void* from, void* to, int64_t count, float /*parameter*/) {
  const auto* __restrict x = static_cast<const T*>(from);
  auto* __restrict y = static_cast<T*>(to);
  for (int64_t i = 0; i < count; ++i) y[i] = kFunction(x[i]);
}

float Abs(float x) { return std::abs(x); }
float Negate(float x) { return -x; }
float Square(float x) { return x * x; }
float Sqrt(float x) { return std::sqrt(x); }
float Rsqrt(float x) { return 1 / std::sqrt(x); }
float Exp(float x) { return std::exp(x); }
float Log(float x) { return std::log(x); }
float Sin(float x) { return std::sin(x); }
float Cos(float x) { return std::cos(x); }
float Floor(float x) { return std::floor(x); }
float Ceil(float x) { return std::ceil(x); }
float RoundToEven(float x) { return std::nearbyint(x); }
float Not(float x) { return 1 - x; }
float Relu(float x) { return std::max(x, 0.0F); }
float Elu(float x) { return x < 0 ? std::expm1(x) : x; }

template <int kLow, int kHigh>
float Clamp(float x) {
  return std::min<float>(std::max<float>(x, kLow), kHigh);
}

float HardSwish(float x) { return x * (Clamp<0, 6>(x + 3) * (1.0F / 6)); }

template <typename T>
T Sign(T x) {
  // Zeros and NaN are their own signs.
  return x > 0 ? 1 : x < 0 ? -1 : x;
}

int64_t Negate(int64_t x) { return WrappingSubtract(0, x); }
int64_t Abs(int64_t x) { return x < 0 ? Negate(x) : x; }
int64_t Square(int64_t x) { return WrappingMultiply(x, x); }

void LeakyReluRow(const void* from, void* to, int64_t count, float alpha) {
  const auto* __restrict x = static_cast<const float*>(from);
  auto* __restrict y = static_cast<float*>(to);
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] * (x[i] > 0 ? 1 : alpha);
}

template <void (*kFunction)(const float*, int64_t, float*)>
void MapRow(const void* from, void* to, int64_t count, float /*parameter*/) {
  kFunction(static_cast<const float*>(from), count, static_cast<float*>(to));
}

// 0.5 x (1 + tanh(u)), which equals x logistic(2u).
void ApproximateGeluRow(const void* from, void* to, int64_t count, float /*parameter*/) {
  constexpr auto kTwiceRootOfTwoOverPi = static_cast<float>(kTwoOverSqrtPi * kSqrt2);
  const auto* __restrict x = static_cast<const float*>(from);
  auto* __restrict y = static_cast<float*>(to);
  for (int64_t i = 0; i < count; ++i)
    y[i] = kTwiceRootOfTwoOverPi * (x[i] + 0.044715F * x[i] * x[i] * x[i]);
  compute::Logistic(y, count, y);
  for (int64_t i = 0; i < count; ++i) y[i] *= x[i];
}

using Int16 = UnaryFunction::Int16;

constexpr UnaryFunction Approximated(UnaryFunction::Row row, Int16 method) {
  return {row, nullptr, nullptr, method};
}

constexpr UnaryFunction OfPositives(UnaryFunction::Row row, Int16 method) {
  return {row, nullptr, nullptr, method, true};
}

constexpr UnaryFunction kAbs = {Map<float, Abs>, Map<int64_t, Abs>};
constexpr UnaryFunction kNegate = {Map<float, Negate>, Map<int64_t, Negate>};
constexpr UnaryFunction kSquare = {Map<float, Square>, Map<int64_t, Square>};
constexpr UnaryFunction kSign = {Map<float, Sign>, Map<int64_t, Sign>, Map<double, Sign>};
constexpr UnaryFunction kSqrt = OfPositives(Map<float, Sqrt>, Int16::kExact);
constexpr UnaryFunction kRsqrt = OfPositives(Map<float, Rsqrt>, Int16::kInterpolated);
constexpr UnaryFunction kLog = OfPositives(Map<float, Log>, Int16::kInterpolated);
constexpr UnaryFunction kExp = Approximated(Map<float, Exp>, Int16::kInterpolated);
constexpr UnaryFunction kTanh = Approximated(MapRow<compute::Tanh>, Int16::kTanh);
constexpr UnaryFunction kLogistic = Approximated(MapRow<compute::Logistic>, Int16::kLogistic);

template <const UnaryFunction& kFunction>
struct Unary : UnaryKernel {
  Unary() : UnaryKernel(kFunction) {}
};

template <float (*kFunction)(float)>
struct OfReals : UnaryKernel {
  OfReals() : UnaryKernel({Map<float, kFunction>}) {}
};

struct LeakyReluKernel : UnaryKernel {
  LeakyReluKernel() : UnaryKernel({LeakyReluRow}) {}

  absl::Status CheckTypes(const Op& op) override {
    function_.parameter = op.options<TfLiteLeakyReluParams>().alpha;
    return UnaryKernel::CheckTypes(op);
  }
};

struct GeluKernel : UnaryKernel {
  GeluKernel() : UnaryKernel(Approximated(MapRow<compute::Gelu>, Int16::kInterpolated)) {}

  absl::Status CheckTypes(const Op& op) override {
    if (op.options<TfLiteGeluParams>().approximate) function_.real = ApproximateGeluRow;
    return UnaryKernel::CheckTypes(op);
  }
};

constexpr Signature kReal = Signature().Types(kFloatTypes | kQuantizedTypes);
constexpr Signature kRealOrInteger = Signature().Types(kReal.types | kSignedTypes);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(ABS, kRealOrInteger, Unary<kAbs>)
GEARBOX_KERNEL(NEG, kRealOrInteger, Unary<kNegate>)
GEARBOX_KERNEL(SQUARE, kRealOrInteger, Unary<kSquare>)
GEARBOX_KERNEL(SIGN, Signature().Types(kRealOrInteger.types | TypeSet{kTfLiteFloat64}),
               Unary<kSign>)
GEARBOX_KERNEL(SQRT, kReal, Unary<kSqrt>)
GEARBOX_KERNEL(RSQRT, kReal, Unary<kRsqrt>)
GEARBOX_KERNEL(EXP, kReal, Unary<kExp>)
GEARBOX_KERNEL(LOG, kReal, Unary<kLog>)
GEARBOX_KERNEL(SIN, kReal, OfReals<Sin>)
GEARBOX_KERNEL(COS, kReal, OfReals<Cos>)
GEARBOX_KERNEL(FLOOR, kReal, OfReals<Floor>)
GEARBOX_KERNEL(CEIL, kReal, OfReals<Ceil>)
GEARBOX_KERNEL(ROUND, kReal, OfReals<RoundToEven>)
GEARBOX_KERNEL(LOGICAL_NOT, Signature().Types({kTfLiteBool}), OfReals<Not>)
GEARBOX_KERNEL(RELU, kReal, OfReals<Relu>)
GEARBOX_KERNEL(RELU6, kReal, OfReals<Clamp<0, 6>>)
GEARBOX_KERNEL(RELU_N1_TO_1, kReal, OfReals<Clamp<-1, 1>>)
GEARBOX_KERNEL(RELU_0_TO_1, kReal, OfReals<Clamp<0, 1>>)
GEARBOX_KERNEL(LEAKY_RELU, kReal.With(Signature::kOptions), LeakyReluKernel)
GEARBOX_KERNEL(ELU, kReal, OfReals<Elu>)
GEARBOX_KERNEL(GELU, kReal.With(Signature::kOptions), GeluKernel)
GEARBOX_KERNEL(HARD_SWISH, kReal, OfReals<HardSwish>)
GEARBOX_KERNEL(TANH, kReal, Unary<kTanh>)
GEARBOX_KERNEL(LOGISTIC, kReal, Unary<kLogistic>)
