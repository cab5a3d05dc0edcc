// Highway compiles this file once for each instruction set, and with it the *-inl.h files, which
// are fragments of its namespace.

#include "delegates/xnnpack/simd/kernels.h"

#include <cpuinfo.h>

#include <cmath>
#include <cstring>
#include <type_traits>

// Each target costs code size. These add nothing that the kernels use, or lack fused multiply-add,
// or have vectors of unknown size, which cannot form arrays.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS                                                                      \
  (HWY_AVX3_SPR | HWY_AVX3_ZEN4 | HWY_AVX3_DL | HWY_SSE4 | HWY_SSSE3 | HWY_SSE2 | HWY_NEON_BF16 | \
   HWY_NEON | HWY_SVE2_128 | HWY_SVE_256 | HWY_SVE2 | HWY_SVE)

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "delegates/xnnpack/simd/kernels.cc"
#include "hwy/foreach_target.h"  // NOLINT(misc-header-include-cycle)
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gearbox::xnnpack::simd::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || \
    (HWY_TARGET == HWY_NEON_WITHOUT_AES && HWY_ARCH_ARM_A64)

#include "delegates/xnnpack/simd/vectors-inl.h"
// This builds on that one,
#include "delegates/xnnpack/simd/quantized-inl.h"
// and the rest on both.
#include "delegates/xnnpack/simd/depthwise-inl.h"
#include "delegates/xnnpack/simd/dots-inl.h"
#include "delegates/xnnpack/simd/dynamic_range-inl.h"
#include "delegates/xnnpack/simd/elementwise-inl.h"
#include "delegates/xnnpack/simd/product-inl.h"
#include "delegates/xnnpack/simd/rows-inl.h"
#include "delegates/xnnpack/simd/sampling-inl.h"
#include "delegates/xnnpack/simd/winograd-inl.h"
#if HWY_TARGET == HWY_AVX3
#include "delegates/xnnpack/simd/vnni-inl.h"
#endif

constexpr Kernels KernelsWith(Format::Encoding left, void (*multiply)(const Product&),
                              void (*sum_rows)(const Product&, int32_t*)) {
  return {kLanes,
          left,
          Multiply<FloatSums>,
          multiply,
          sum_rows,
          DotProducts,
          Depthwise,
          PackVector,
          MaxPool,
          Interpolate,
          WinogradIn,
          WinogradOut,
          Recode,
          Requantize,
          AddBytes,
          QuantizeRows,
          FindExtremes,
          Quantize,
          Dequantize,
          ApplyElementwise,
          Normalize,
          Exponentiate};
}

const Kernels* TargetKernels() {
#if HWY_TARGET == HWY_AVX3
  static constexpr Kernels kVnni = KernelsWith(Format::kBytes, Multiply<ByteSums>, SumRows);
  if (cpuinfo_has_x86_avx512vnni()) return &kVnni;
#endif
  static constexpr Kernels kPlain = KernelsWith(Format::kWords, Multiply<WordSums>, nullptr);
  return &kPlain;
}

#else

const Kernels* TargetKernels() { return nullptr; }

#endif

}  // namespace
}  // namespace gearbox::xnnpack::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gearbox::xnnpack::simd {

HWY_EXPORT(TargetKernels);

const Kernels* BestKernels() { return HWY_DYNAMIC_DISPATCH(TargetKernels)(); }

const Kernels& KernelsForRows(const Kernels& best, [[maybe_unused]] int64_t count) {
#if HWY_TARGETS & HWY_AVX2
  if (count < best.lanes) return *N_AVX2::TargetKernels();
#endif
  return best;  // NOLINT(bugprone-return-const-ref-from-parameter): tables are static.
}

}  // namespace gearbox::xnnpack::simd
#endif
