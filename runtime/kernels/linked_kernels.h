// The CPU kernels that this program was linked with, which are those that a Runner has.

#pragma once

#include <memory>

#include "runtime/op_resolver.h"

namespace gearbox {

// One of these, at namespace scope in an `alwayslink` library, offers its kernels.
class KernelSet {
 public:
  using Add = void (*)(tflite::MutableOpResolver&);

  // `is_whole` says that `add` gives every kernel that Gearbox has.
  explicit KernelSet(Add add, bool is_whole = false);
};

// Those of every set so far. Thread-safe.
std::shared_ptr<const tflite::MutableOpResolver> LinkedKernels();

bool AllKernelsAreLinked();

}  // namespace gearbox
