#pragma once

#include <cstdint>

#include "delegates/cpu/plan/precisions.h"

namespace gearbox::xnnpack {

// The bits of XNNPackSettings.flags that mean something here.
enum Flag : uint32_t {
  kSignedQuantized = 0x1,
  kUnsignedQuantized = 0x2,
  kForceFloat16 = 0x4,
  kVariableWeights = 0x8,
  kTransientIndirection = 0x20,
  kNoReshaping = 0x400,
  kNoDynamicQuantization = 0x800,
};

// Where Gearbox's own kernels run in place of XNNPACK's.
enum class OwnKernels : uint8_t {
  kOff,
  kAuto,  // Where they are faster on this kind of processor.
  kAll,   // Wherever they can.
};

struct Options {
  bool Has(Flag flag) const { return (flags & flag) != 0; }

  uint32_t flags = kSignedQuantized | kUnsignedQuantized | kVariableWeights;
  int threads = 0;  // Below 1: as the interpreter recommends.
  bool profile = false;
  OwnKernels own_kernels = OwnKernels::kAuto;
  cpu::Precisions precisions;
};

}  // namespace gearbox::xnnpack
