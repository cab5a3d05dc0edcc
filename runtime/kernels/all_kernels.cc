#include "runtime/kernels/linked_kernels.h"
#include "runtime/kernels/register.h"

namespace gearbox {
namespace {

// Whatever other sets have added is among these.
void AddAllKernels(tflite::MutableOpResolver& resolver) {
  resolver = tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates();
}

const KernelSet kAllKernels(AddAllKernels, /*is_whole=*/true);

}  // namespace
}  // namespace gearbox
