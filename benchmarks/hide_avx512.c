// With LD_PRELOAD, hides AVX-512 and VNNI from a whole process on x86-64 Linux, so that every peer
// runs its AVX2 kernels. The kernel makes CPUID fault, and the handler answers in its place.

#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long AllowCpuid(int is_allowed) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_allowed);
}

static void Answer(int number, siginfo_t* info, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (info->si_code != SI_KERNEL || memcmp((const void*)registers[REG_RIP], "\x0F\xA2", 2) != 0) {
    signal(number, SIG_DFL);
    return;
  }
  const unsigned leaf = registers[REG_RAX];
  const unsigned part = registers[REG_RCX];
  unsigned a = 0, b = 0, c = 0, d = 0;
  AllowCpuid(1);
  __cpuid_count(leaf, part, a, b, c, d);
  AllowCpuid(0);
  if (leaf == 7 && part == 0) {
    b &= ~0xDC230000U;  // F, DQ, IFMA, PF, ER, CD, BW, VL
    c &= ~0x00005842U;  // VBMI, VBMI2, VNNI, BITALG, VPOPCNTDQ
    d &= ~0x03C0010CU;  // 4VNNIW, 4FMAPS, VP2INTERSECT, FP16, AMX
  }
  if (leaf == 7 && part == 1) a &= ~0x30U;  // AVX-VNNI, BF16
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void Install(void) {
  const struct sigaction action = {.sa_sigaction = Answer, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  if (AllowCpuid(0) != 0) {
    perror("This machine cannot hide AVX-512");
    _Exit(1);
  }
}
