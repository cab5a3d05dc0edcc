// Prints the most multiply-adds a second that one core does from registers: on floats, and then on
// 8-bit numbers summed exactly in 32 bits.

#include <cpuinfo.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "benchmarks/peak.cc"
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_SPR | HWY_ALL_SVE)
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gearbox::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Enough independent sums to hide the latency of two multipliers.
constexpr int kSums = 12;
constexpr int kRounds = 20000;
constexpr double kSeconds = 0.2;

// Keeps the compiler from moving a product out of the loop, or dropping a sum.
template <typename Vector>
HWY_INLINE void Obscure([[maybe_unused]] Vector& vector) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  asm volatile("" : "+m"(vector));
#elif HWY_ARCH_X86
  asm volatile("" : "+v"(vector.raw));
#else
  asm volatile("" : "+w"(vector.raw));
#endif
}

// The best of many short trials, since the machine's speed drifts.
template <typename Sum, typename Operand, typename Step>
double Rate(Step step) {
  const hn::ScalableTag<Operand> operands;
  auto operand = hn::Zero(operands);
  double best = 0;
  for (double spent = 0; spent < kSeconds;) {
    hn::Vec<hn::ScalableTag<Sum>> sums[kSums];
    for (auto& sum : sums) sum = hn::Zero(hn::ScalableTag<Sum>());
    const auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < kRounds; ++round) {
      HWY_UNROLL(12)
      for (int index = 0; index < kSums; ++index) {
        Obscure(operand);
        sums[index] = step(operand, sums[index]);
        Obscure(sums[index]);
      }
    }
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    spent += time.count();
    best = std::max(best, 1.0 * kRounds * kSums * hn::Lanes(operands) / time.count());
  }
  return best;
}

void PrintPeaks() {
  const hn::ScalableTag<int32_t> wide;
  const double floats =
      Rate<float, float>([](auto x, auto sum) HWY_ATTR { return hn::MulAdd(x, x, sum); });
  const double pairs = Rate<int32_t, int16_t>(
      [&](auto x, auto sum) HWY_ATTR { return hn::Add(sum, hn::WidenMulPairwiseAdd(wide, x, x)); });
  double quads = 0;
  // Where these are emulated, the two operands being one would save work.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
  quads = Rate<int32_t, int8_t>([&](auto x, auto sum) HWY_ATTR {
    return hn::SumOfMulQuadAccumulate(wide, hn::BitCast(hn::ScalableTag<uint8_t>(), x), x, sum);
  });
#elif HWY_ARCH_ARM_A64 && (HWY_TARGET & HWY_ALL_NEON)
  if (cpuinfo_initialize() && cpuinfo_has_arm_neon_dot()) {
    quads = Rate<int32_t, int8_t>([](auto x, auto sum) HWY_ATTR {
      asm(".arch_extension dotprod\nsdot %0.4s, %1.16b, %1.16b" : "+w"(sum.raw) : "w"(x.raw));
      return sum;
    });
  }
  // A matrix instruction makes twice as many products as it has pairs of bytes.
  if (cpuinfo_has_arm_i8mm()) {
    quads = 2 * Rate<int32_t, int8_t>([](auto x, auto sum) HWY_ATTR {
              asm(".arch_extension i8mm\nsmmla %0.4s, %1.16b, %1.16b" : "+w"(sum.raw) : "w"(x.raw));
              return sum;
            });
  }
#endif
  std::printf("%.0f %.0f %s\n", floats, std::max(pairs, quads), hwy::TargetName(HWY_TARGET));
}

}  // namespace gearbox::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gearbox {
HWY_EXPORT(PrintPeaks);
void Main() { HWY_DYNAMIC_DISPATCH(PrintPeaks)(); }
}  // namespace gearbox

int main() { gearbox::Main(); }
#endif
