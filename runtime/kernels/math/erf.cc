// TensorFlow's error function and its complement. A model has them as custom ops, most often inside
// an exact GELU.

#include <cmath>

#include "runtime/kernels/math/unary_kernel.h"

namespace gearbox::kernels {
namespace {

template <typename T, bool kComplement>
void ErfRow(const void* from, void* to, int64_t count, float /*parameter*/) {
  const auto* x = static_cast<const T*>(from);
  auto* y = static_cast<T*>(to);
  for (int64_t i = 0; i < count; ++i) y[i] = kComplement ? std::erfc(x[i]) : std::erf(x[i]);
}

template <bool kComplement>
struct Erf : UnaryKernel {
  Erf() : UnaryKernel({ErfRow<float, kComplement>, nullptr, ErfRow<double, kComplement>}) {}
};

constexpr Signature kReal = Signature().Types(kFloatTypes | TypeSet{kTfLiteFloat64});

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_CUSTOM_KERNEL(ERF, kReal, Erf<false>)
GEARBOX_CUSTOM_KERNEL(ERFC, kReal, Erf<true>)
