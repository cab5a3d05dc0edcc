// Eight-lane vectors in portable code, compiled a second time for x86 processors with AVX2.

#pragma once

#include <cstdint>
#include <cstring>

#include "base/avx2.h"
#include "runtime/kernels/linear/small_code.h"

// Vectors are passed only to functions that are always inlined, so no calling convention applies.
#pragma GCC diagnostic ignored "-Wpsabi"

#define GEARBOX_INLINE [[gnu::always_inline]] inline

namespace gearbox::kernels {

inline constexpr int kLanes = 8;

template <typename T>
struct LanesOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC ignores the attribute on a dependent alias.
  typedef T Type __attribute__((vector_size(kLanes * sizeof(T))));
};
template <typename T>
using Lanes = typename LanesOf<T>::Type;

template <typename T>
GEARBOX_INLINE Lanes<T> Load(const T* source) {
  Lanes<T> lanes;
  std::memcpy(&lanes, source, sizeof(lanes));
  return lanes;
}

// Converts each lane as static_cast would.
template <typename T, typename Vector>
GEARBOX_INLINE Lanes<T> Convert(Vector lanes) {
  return __builtin_convertvector(lanes, Lanes<T>);
}

// Writes the first `count` lanes, or all if there are fewer.
template <typename T>
GEARBOX_INLINE void Store(Lanes<T> lanes, T* target, int64_t count = kLanes) {
  if (count >= kLanes) {
    std::memcpy(target, &lanes, sizeof(lanes));
  } else {
    const Lanes<T> spilled = lanes;
    std::memcpy(target, &spilled, count * sizeof(T));
  }
}

// All bits are set in the lanes that are NaN.
template <typename Vector>
GEARBOX_INLINE auto IsNan(Vector lanes) {
  return lanes != lanes;  // NOLINT(misc-redundant-expression)
}

// A NaN stays NaN.
template <typename T>
GEARBOX_INLINE Lanes<T> Clamp(Lanes<T> lanes, T min, T max) {
  const Lanes<T> low = min - Lanes<T>{};
  const Lanes<T> high = max - Lanes<T>{};
  lanes = lanes < low ? low : lanes;
  return lanes > high ? high : lanes;
}

#ifdef __x86_64__
#define GEARBOX_AVX2 [[gnu::target("avx2,fma")]]

template <auto kFunction, typename... Arguments>
GEARBOX_AVX2 auto CallWithAvx2(Arguments... arguments) {
  return kFunction(arguments...);
}

// Few processors need this second copy, so it is compiled for size.
template <auto kFunction, typename... Arguments>
GEARBOX_SMALL_CODE auto CallWithoutAvx2(Arguments... arguments) {
  return kFunction(arguments...);
}
#endif

// Calls a GEARBOX_INLINE function, compiled for the widest vectors that this processor has.
template <auto kFunction, typename... Arguments>
auto Vectorized(Arguments... arguments) {
#ifdef __x86_64__
  if (HasAvx2()) return CallWithAvx2<kFunction>(arguments...);
  return CallWithoutAvx2<kFunction>(arguments...);
#else
  return kFunction(arguments...);
#endif
}

}  // namespace gearbox::kernels
