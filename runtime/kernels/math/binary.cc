// Elementwise arithmetic, comparisons and logic on two operands.
//
// This file has only the functions, each as a loop over one row. BinaryKernel adds broadcasting,
// quantisation and the conversion of types. So an op needs one loop for float and one for int64_t,
// instead of one for each type, which keeps the library small.

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/string_view.h"
#include "base/extremes.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/math/binary_kernel.h"

namespace gearbox::kernels {
namespace {

// One loop, for functions that are rare or cannot be vectorised.
template <typename T, T (*kFunction)(T, T)>
void Zip(const void* a, int64_t a_step, const void* b, int64_t b_step, void* results,
         int64_t count) {
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; ++i) {
    static_cast<T*>(results)[i] =
        kFunction(static_cast<const T*>(a)[i * a_step], static_cast<const T*>(b)[i * b_step]);
  }
}

// A vectorisable loop for each way of broadcasting.
template <typename Result, Result (*kFunction)(float, float)>
void ZipFloats(const void* a, int64_t a_step, const void* b, int64_t b_step, void* results,
               int64_t count) {
  const auto* x = static_cast<const float*>(a);
  const auto* y = static_cast<const float*>(b);
  auto* z = static_cast<Result*>(results);
  if (a_step == 0) {
    std::transform(y, y + count, z, [left = *x](float right) { return kFunction(left, right); });
  } else if (b_step == 0) {
    std::transform(x, x + count, z, [right = *y](float left) { return kFunction(left, right); });
  } else {
    for (int64_t i = 0; i < count; ++i) z[i] = kFunction(x[i], y[i]);
  }
}

template <typename T, typename Relation>
void Compare(const void* a, int64_t a_step, const void* b, int64_t b_step, void* results,
             int64_t count) {
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; ++i) {
    static_cast<bool*>(results)[i] =
        Relation()(static_cast<const T*>(a)[i * a_step], static_cast<const T*>(b)[i * b_step]);
  }
}

template <typename Relation>
bool Holds(float a, float b) {
  return Relation()(a, b);
}

float Add(float a, float b) { return a + b; }
float Subtract(float a, float b) { return a - b; }
float Multiply(float a, float b) { return a * b; }
float Divide(float a, float b) { return a / b; }
float SquaredDifference(float a, float b) { return (a - b) * (a - b); }
float Power(float a, float b) { return std::pow(a, b); }
float Prelu(float x, float alpha) { return x * (x >= 0 ? 1 : alpha); }
float FloorDivide(float a, float b) { return static_cast<float>(std::floor(double{a} / b)); }

template <typename T>
T Atan2(T y, T x) {
  return std::atan2(y, x);
}

// Gives a truncating division's remainder the sign of the divisor.
template <typename T>
T Floored(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

float FloorModulo(float a, float b) { return Floored(std::fmod(a, b), b); }

// The lowest value divided by -1 would overflow.
int64_t Divide(int64_t a, int64_t b) { return b == -1 ? WrappingSubtract(0, a) : a / b; }
int64_t FloorModulo(int64_t a, int64_t b) { return b == -1 ? 0 : Floored(a % b, b); }

int64_t FloorDivide(int64_t a, int64_t b) {
  const bool rounded_up = (a < 0) != (b < 0) && FloorModulo(a, b) != 0;
  return Divide(a, b) - (rounded_up ? 1 : 0);
}

int64_t SquaredDifference(int64_t a, int64_t b) {
  const int64_t difference = WrappingSubtract(a, b);
  return WrappingMultiply(difference, difference);
}

int64_t Power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2, base = WrappingMultiply(base, base)) {
    if (exponent % 2 == 1) result = WrappingMultiply(result, base);
  }
  return result;
}

// Models square and cube whole tensors with POW, and multiplying is many times quicker.
void PowerRow(const void* a, int64_t a_step, const void* b, int64_t b_step, void* results,
              int64_t count) {
  const float exponent = *static_cast<const float*>(b);
  if (b_step != 0 || (exponent != 2 && exponent != 3)) {
    Zip<float, Power>(a, a_step, b, b_step, results, count);
    return;
  }
  ZipFloats<float, Multiply>(a, 1, a, 1, results, count);
  if (exponent == 3) ZipFloats<float, Multiply>(results, 1, a, 1, results, count);
}

int64_t BitwiseAnd(int64_t a, int64_t b) { return a & b; }
int64_t BitwiseXor(int64_t a, int64_t b) { return a ^ b; }

template <int kBits>
int64_t ShiftRight(int64_t a, int64_t b) {
  return a >> std::clamp<int64_t>(b, 0, kBits - 1);
}

int64_t ShiftLeft(int64_t a, int64_t b) {
  return b < 0 || b > 63 ? 0 : static_cast<int64_t>(static_cast<uint64_t>(a) << b);
}

TfLiteComplex64 Multiply(TfLiteComplex64 a, TfLiteComplex64 b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

using Function = BinaryFunction;
constexpr uint32_t kLinear = Function::kNeedsScales | Function::kHomogeneous;
constexpr uint32_t kChooses = Function::kReadsScales | Function::kHomogeneous;

constexpr Function kAdd = {ZipFloats<float, Add>, Zip<int64_t, WrappingAdd>, kLinear};
constexpr Function kSubtract = {ZipFloats<float, Subtract>, Zip<int64_t, WrappingSubtract>,
                                kLinear};
constexpr Function kMultiply = {ZipFloats<float, Multiply>, Zip<int64_t, WrappingMultiply>,
                                Function::kNeedsScales, Zip<TfLiteComplex64, Multiply>};
constexpr Function kDivide = {ZipFloats<float, Divide>, Zip<int64_t, Divide>,
                              Function::kNeedsScales | Function::kNonZeroDivisor};
constexpr Function kSquaredDifference = {ZipFloats<float, SquaredDifference>,
                                         Zip<int64_t, SquaredDifference>, Function::kNeedsScales};
constexpr Function kMaximum = {ZipFloats<float, Maximum>, Zip<int64_t, Maximum>, kChooses};
constexpr Function kMinimum = {ZipFloats<float, Minimum>, Zip<int64_t, Minimum>, kChooses};
constexpr Function kPower = {PowerRow, Zip<int64_t, Power>, Function::kNaturalExponent};
constexpr Function kFloorDivide = {Zip<float, FloorDivide>, Zip<int64_t, FloorDivide>,
                                   Function::kNonZeroDivisor};
constexpr Function kFloorModulo = {Zip<float, FloorModulo>, Zip<int64_t, FloorModulo>,
                                   Function::kNonZeroDivisor};
constexpr Function kPrelu = {ZipFloats<float, Prelu>, nullptr,
                             Function::kNeedsScales | Function::kWeighted};
constexpr Function kAtan2 = {Zip<float, Atan2>, nullptr, 0, Zip<double, Atan2>};
// Bools are read as 0 or 1.
constexpr Function kAnd = {kMinimum.real, Zip<int64_t, BitwiseAnd>, 0, Zip<int64_t, BitwiseAnd>};
constexpr Function kOr = {kMaximum.real, nullptr};
constexpr Function kXor = {nullptr, Zip<int64_t, BitwiseXor>};
constexpr Function kShiftLeft = {nullptr, Zip<int64_t, ShiftLeft>};
// StableHLO's 8-bit integers need no scale.
constexpr Function kPlainAdd = {kAdd.real, kAdd.integer, Function::kReadsScales};
constexpr Function kPlainMultiply = {kMultiply.real, kMultiply.integer, Function::kReadsScales};

template <const Function& kFunction>
struct Binary : BinaryKernel {
  Binary() : BinaryKernel(kFunction) {}
};

template <const Function& kFunction, typename Params>
struct Activated : BinaryKernel {
  Activated() : BinaryKernel(kFunction) {}

  absl::Status CheckTypes(const Op& op) override {
    activation_ = op.options<Params>().activation;
    return BinaryKernel::CheckTypes(op);
  }
};

template <typename Relation, Function::Row kStrings = nullptr>
struct Comparison : BinaryKernel {
  Comparison()
      : BinaryKernel({ZipFloats<bool, Holds<Relation>>, Compare<int64_t, Relation>,
                      Function::kPredicate | Function::kReadsScales, kStrings}) {}
};

template <typename Relation>
using Equality = Comparison<Relation, Compare<absl::string_view, Relation>>;

template <typename T, typename Operation>
T Operate(T a, T b) {
  return Operation()(a, b);
}

// StableHLO's ops also take the two types that the working types cannot hold.
template <const Function& kFunction, uint64_t (*kUnsigned)(uint64_t, uint64_t),
          double (*kDouble)(double, double)>
struct Widest : BinaryKernel {
  Widest() : BinaryKernel(kFunction) {}

  absl::Status CheckTypes(const Op& op) override {
    function_.native =
        op.input(0).type() == kTfLiteUInt64 ? Zip<uint64_t, kUnsigned> : Zip<double, kDouble>;
    return BinaryKernel::CheckTypes(op);
  }
};

template <const Function& kFunction, typename Operation>
using WidestOperator = Widest<kFunction, Operate<uint64_t, Operation>, Operate<double, Operation>>;

struct RightShiftKernel : BinaryKernel {
  RightShiftKernel() : BinaryKernel({nullptr, Zip<int64_t, ShiftRight<64>>}) {}

  absl::Status CheckTypes(const Op& op) override {
    const int bits = BitsPerElement(op.input(0).type());
    if (bits == 8) function_.integer = Zip<int64_t, ShiftRight<8>>;
    if (bits == 16) function_.integer = Zip<int64_t, ShiftRight<16>>;
    if (bits == 32) function_.integer = Zip<int64_t, ShiftRight<32>>;
    return BinaryKernel::CheckTypes(op);
  }
};

constexpr Signature Of(TypeSet types) { return Signature().Inputs(2).Types(types); }

constexpr TypeSet kNumbers = kFloatTypes | kIntegerTypes;
constexpr TypeSet kBool = {kTfLiteBool};
constexpr TypeSet kUInt64 = {kTfLiteUInt64};
constexpr Signature kStablehlo = Of(kNumbers | kBool | kUInt64 | TypeSet{kTfLiteFloat64});
constexpr Signature kArithmetic = Of(kNumbers).With(Signature::kOptions);
constexpr Signature kEquality = Of(kNumbers | TypeSet{kTfLiteBool, kTfLiteString});

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(ADD, kArithmetic, Activated<kAdd, TfLiteAddParams>)
GEARBOX_KERNEL(SUB, kArithmetic, Activated<kSubtract, TfLiteSubParams>)
GEARBOX_KERNEL(MUL, kArithmetic.Types(kNumbers | TypeSet{kTfLiteComplex64}),
               Activated<kMultiply, TfLiteMulParams>)
GEARBOX_KERNEL(DIV, kArithmetic, Activated<kDivide, TfLiteDivParams>)
GEARBOX_KERNEL(SQUARED_DIFFERENCE, Of(kNumbers), Binary<kSquaredDifference>)
GEARBOX_KERNEL(MAXIMUM, Of(kNumbers), Binary<kMaximum>)
GEARBOX_KERNEL(MINIMUM, Of(kNumbers), Binary<kMinimum>)
GEARBOX_KERNEL(POW, Of(kFloatTypes | kIndexTypes), Binary<kPower>)
GEARBOX_KERNEL(FLOOR_DIV, Of(kNumbers), Binary<kFloorDivide>)
GEARBOX_KERNEL(FLOOR_MOD, Of(kNumbers), Binary<kFloorModulo>)
GEARBOX_KERNEL(PRELU, Of(kFloatTypes | kQuantizedTypes), Binary<kPrelu>)
GEARBOX_KERNEL(ATAN2, Of(kFloatTypes | TypeSet{kTfLiteFloat64}), Binary<kAtan2>)
GEARBOX_KERNEL(EQUAL, kEquality, Equality<std::equal_to<>>)
GEARBOX_KERNEL(NOT_EQUAL, kEquality, Equality<std::not_equal_to<>>)
GEARBOX_KERNEL(LESS, Of(kNumbers), Comparison<std::less<>>)
GEARBOX_KERNEL(LESS_EQUAL, Of(kNumbers), Comparison<std::less_equal<>>)
GEARBOX_KERNEL(GREATER, Of(kNumbers), Comparison<std::greater<>>)
GEARBOX_KERNEL(GREATER_EQUAL, Of(kNumbers), Comparison<std::greater_equal<>>)
GEARBOX_KERNEL(LOGICAL_AND, Of(kBool), Binary<kAnd>)
GEARBOX_KERNEL(LOGICAL_OR, Of(kBool), Binary<kOr>)
GEARBOX_KERNEL(BITWISE_XOR, Of(kIntegerTypes), Binary<kXor>)
GEARBOX_KERNEL(RIGHT_SHIFT, Of(kIntegerTypes), RightShiftKernel)
GEARBOX_KERNEL(STABLEHLO_ADD, kStablehlo, WidestOperator<kPlainAdd, std::plus<>>)
GEARBOX_KERNEL(STABLEHLO_MULTIPLY, kStablehlo, WidestOperator<kPlainMultiply, std::multiplies<>>)
GEARBOX_KERNEL(STABLEHLO_MAXIMUM, kStablehlo, Widest<kMaximum, Maximum, Maximum>)
GEARBOX_KERNEL(STABLEHLO_MINIMUM, kStablehlo, Widest<kMinimum, Minimum, Minimum>)
GEARBOX_KERNEL(STABLEHLO_AND, Of(kIntegerTypes | kBool | kUInt64), Binary<kAnd>)
GEARBOX_KERNEL(STABLEHLO_SHIFT_LEFT, Of(kIntegerTypes), Binary<kShiftLeft>)
