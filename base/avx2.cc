// The compiler's own query would add a constructor that asks for every feature at each launch.

#include "base/avx2.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace gearbox {
namespace {

bool AskProcessor() {
#ifdef __x86_64__
  constexpr unsigned kFeatures = bit_FMA | bit_OSXSAVE | bit_AVX;
  constexpr unsigned kSseAndAvxState = 6;
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  if (__get_cpuid(1, &a, &b, &c, &d) == 0 || (c & kFeatures) != kFeatures) return false;
  // The system must save the wide registers too.
  __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  if ((a & kSseAndAvxState) != kSseAndAvxState) return false;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (b & bit_AVX2) != 0;
#else
  return false;
#endif
}

}  // namespace

bool HasAvx2() {
  static const bool kHasAvx2 = AskProcessor();
  return kHasAvx2;
}

}  // namespace gearbox
