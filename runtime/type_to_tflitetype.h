#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "runtime/c/types.h"

namespace tflite {
inline namespace gearbox_abi {

// The element type that a C++ type stands for.
template <typename T>
constexpr TfLiteType typeToTfLiteType() {
  using Bare = std::remove_cv_t<T>;
  if (std::is_same_v<Bare, bool>) return kTfLiteBool;
  if (std::is_same_v<Bare, float>) return kTfLiteFloat32;
  if (std::is_same_v<Bare, double>) return kTfLiteFloat64;
  if (std::is_same_v<Bare, TfLiteFloat16>) return kTfLiteFloat16;
  if (std::is_same_v<Bare, TfLiteBFloat16>) return kTfLiteBFloat16;
  if (std::is_same_v<Bare, std::complex<float>>) return kTfLiteComplex64;
  if (std::is_same_v<Bare, std::complex<double>>) return kTfLiteComplex128;
  if (!std::is_integral_v<Bare>) return kTfLiteNoType;
  constexpr bool kSigned = std::is_signed_v<Bare>;
  if (sizeof(Bare) == 1) return kSigned ? kTfLiteInt8 : kTfLiteUInt8;
  if (sizeof(Bare) == 2) return kSigned ? kTfLiteInt16 : kTfLiteUInt16;
  if (sizeof(Bare) == 4) return kSigned ? kTfLiteInt32 : kTfLiteUInt32;
  return kSigned ? kTfLiteInt64 : kTfLiteUInt64;
}

}  // namespace gearbox_abi
}  // namespace tflite
