// The CPU kernels that this program was linked with, which are those that a Runner has.

#pragma once

#include <memory>

#include "runtime/op_resolver.h"

namespace gearbox {

// One of these, at namespace scope in an `alwayslink` library, offers its kernels.
class KernelSet {
 public:
  using Add = void (*)(tflite::MutableOpResolver&);

  // The set of every kernel that Gearbox has gives `whole`, which finds the same ones.
  explicit KernelSet(Add add, const tflite::OpResolver* whole = nullptr);
};

// For a set whose models have no weights with tensors of scales, and no `quant_spec`. It adds the
// part of FULLY_CONNECTED that they need, unless another set has given the whole.
void AddPackedFullyConnected(tflite::MutableOpResolver& resolver, int highest_version);

// Those of every set so far. Thread-safe.
std::shared_ptr<const tflite::MutableOpResolver> LinkedKernels();

// The same kernels, for InterpreterBuilder alone: their codes, names and versions may be unset. It
// spares a launch the filling of a resolver with every kernel.
std::shared_ptr<const tflite::OpResolver> LinkedKernelsToBuildWith();

bool AllKernelsAreLinked();

}  // namespace gearbox
