// Highway compiles this file once for each instruction set, and with it the *-inl.h files, which
// are fragments of its namespace.

#include "compute/kernels.h"

#include <cpuinfo.h>

#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

// Each target costs code size. The others add nothing that the kernels use, or lack fused
// multiply-add, or have vectors of unknown size, which cannot form arrays. Naming those that are
// wanted keeps a later Highway from choosing a new one, which would have no kernels.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON_WITHOUT_AES | HWY_EMU128 | HWY_SCALAR))

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels.cc"
#include "hwy/foreach_target.h"  // NOLINT(misc-header-include-cycle)
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gearbox::compute::HWY_NAMESPACE {
namespace {

// The tiles need the registers of a 64-bit processor, and the layers its size_t.
#if (HWY_ARCH_X86_64 || HWY_ARCH_ARM_A64) && HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR

// Kernels that wait for memory gain little from AVX-512, so AVX2's serve both. Highway compiles
// those first, unless they are the baseline.
#if HWY_TARGET == HWY_AVX3 && (HWY_TARGETS & HWY_AVX2) && HWY_STATIC_TARGET != HWY_AVX2
namespace bound_by_memory = N_AVX2;
#else
namespace bound_by_memory = HWY_NAMESPACE;
#endif

#include "compute/vectors-inl.h"
// These build on that one,
#include "compute/gemm-inl.h"
#include "compute/quantized-inl.h"
// these on all before them,
#include "compute/elementwise-inl.h"
#include "compute/weights-inl.h"
// and the rest too.
#include "compute/attention-inl.h"
#include "compute/bytes-inl.h"
#include "compute/depthwise-inl.h"
#include "compute/dynamic_range-inl.h"
#include "compute/few_columns-inl.h"
#include "compute/gemv-inl.h"
#include "compute/integer_lstm-inl.h"
#include "compute/one_row-inl.h"
#include "compute/reduction-inl.h"
#include "compute/row_ops-inl.h"
#include "compute/rows-inl.h"
#include "compute/sampling-inl.h"
#include "compute/streamed-inl.h"
#include "compute/transpose-inl.h"
#include "compute/winograd-inl.h"
// These need extensions.
#include "compute/byte_product-inl.h"
#if HWY_TARGET != HWY_AVX2
#include "compute/bfloat16-inl.h"
#include "compute/byte_depthwise-inl.h"
#endif
#if HWY_TARGET == HWY_AVX3
#include "compute/pairs-inl.h"
#elif GEARBOX_NEON64
#include "compute/neon_narrow-inl.h"
#endif
#include "compute/words-inl.h"

template <class IntegerDots>
constexpr Kernels KernelsWith(Encoding left, void (*multiply)(const GemmParams&),
                              void (*sum_rows)(const GemmParams&, int32_t*)) {
  Kernels kernels = {kLanes,
                     left,
                     Multiply<FloatSums>,
                     MultiplyFewColumns,
                     multiply,
                     nullptr,
                     sum_rows,
                     Gemv<IntegerDots>,
                     AddWeightedRows,
                     SumStreamed<IntegerDots>,
                     FinishStreamed,
                     bound_by_memory::SplitIntoPlanes,
                     WidenHalves,
                     NarrowToHalves,
                     Depthwise,
                     PackVector,
                     bound_by_memory::Pool,
                     Interpolate,
                     WinogradIn,
                     WinogradOut,
                     Recode,
                     Requantize,
                     CombineBytes,
                     LookUpBytes,
                     QuantizeRows,
                     QuantizeByNorm,
                     FindExtremes,
                     Quantize,
                     Dequantize,
                     ApplyElementwise,
                     bound_by_memory::Reduce,
                     bound_by_memory::Transpose,
                     Normalize,
                     Softmax,
                     Exponentiate,
                     FindOpenKeys,
                     FillMasked,
                     UpdatePanel,
                     UnpackPanel,
                     WeighScores,
                     AddDecayed,
                     Rotate,
                     MultiplyOneRow,
                     RunRowOps,
                     StepIntegerLstm};
#if HWY_ARCH_X86
  kernels.multiply_words = Multiply<typename WordSumsBeside<IntegerDots>::Sums>;
#endif
#if HWY_TARGET == HWY_AVX3
  kernels.multiply_pairs = Multiply<PairSums>;
#endif
  return kernels;
}

bool HasByteDots() {
  if (kIsArm64) return cpuinfo_has_arm_neon_dot();
  return HWY_TARGET == HWY_AVX3 ? cpuinfo_has_x86_avx512vnni() : cpuinfo_has_x86_avxvnni();
}

Kernels ForThisProcessor() {
  Kernels kernels = HasByteDots()
                        ? KernelsWith<ByteDots>(Encoding::kInt8, Multiply<ByteSums>, SumRows)
                        : KernelsWith<WordDots>(Encoding::kInt16, Multiply<WordSums>, nullptr);
  if (!HasByteDots()) return kernels;
#if HWY_TARGET == HWY_AVX3
  kernels.depthwise_bytes = DepthwiseBytes;
  static constexpr BFloat16Kernels kBFloat16 = {Multiply<BFloat16Sums>, NarrowToBFloat16, nullptr,
                                                RoundAndMultiply};
  if (cpuinfo_has_x86_avx512bf16()) kernels.bfloat16 = &kBFloat16;
#elif GEARBOX_NEON64
  kernels.depthwise_bytes = DepthwiseBytes;
  static constexpr BFloat16Kernels kBFloat16 = {Multiply<BFloat16Sums>, NarrowToBFloat16,
                                                Multiply<WideBFloat16Sums>, nullptr};
  if (cpuinfo_has_arm_bf16()) kernels.bfloat16 = &kBFloat16;
  if (cpuinfo_has_arm_neon_fp16_arith()) kernels.multiply_halves = Multiply<HalfSums>;
  if (cpuinfo_has_arm_i8mm()) {
    kernels.multiply_wide_bytes = Multiply<WideByteSums>;
    kernels.widen_steps = WidenSteps;
  }
#endif
  return kernels;
}

const Kernels* TargetKernels() {
  static const Kernels kKernels = ForThisProcessor();
  return &kKernels;
}

#else

const Kernels* TargetKernels() { return nullptr; }

#endif

}  // namespace
}  // namespace gearbox::compute::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gearbox::compute {

HWY_EXPORT(TargetKernels);

const Kernels* BestKernels() {
  // If this fails, cpuinfo reports no extension, and the other kernels still run.
  cpuinfo_initialize();
  return HWY_DYNAMIC_DISPATCH(TargetKernels)();
}

const Kernels& KernelsForRows(const Kernels& best, [[maybe_unused]] int64_t count) {
#if HWY_TARGETS & HWY_AVX2
  if (count < best.lanes) return *N_AVX2::TargetKernels();
#endif
  return best;  // NOLINT(bugprone-return-const-ref-from-parameter): tables are static.
}

}  // namespace gearbox::compute
#endif
