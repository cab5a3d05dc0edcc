#include "runtime/kernels/linked_kernels.h"

#include <mutex>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "base/fork_safety.h"
#include "runtime/kernels/linear/packed_fully_connected.h"

namespace gearbox {
namespace {

struct Sets {
  ForkSafeMutex mutex;
  std::vector<KernelSet::Add> adders;
  const tflite::OpResolver* whole = nullptr;
  // Made at first use, so that a launch that runs no model pays nothing.
  std::shared_ptr<const tflite::MutableOpResolver> resolver;
};

Sets& TheSets() {
  static absl::NoDestructor<Sets> sets;
  return *sets;
}

const tflite::OpResolver* Whole() {
  Sets& sets = TheSets();
  const std::lock_guard lock(sets.mutex);
  return sets.whole;
}

}  // namespace

KernelSet::KernelSet(Add add, const tflite::OpResolver* whole) {
  Sets& sets = TheSets();
  const std::lock_guard lock(sets.mutex);
  sets.adders.push_back(add);
  if (whole != nullptr) sets.whole = whole;
  sets.resolver = nullptr;
}

void AddPackedFullyConnected(tflite::MutableOpResolver& resolver, int highest_version) {
  if (resolver.FindOp(tflite::BuiltinOperator_FULLY_CONNECTED, highest_version) != nullptr) return;
  const TfLiteRegistration kernel = kernels::PackedFullyConnected();
  resolver.AddBuiltin(tflite::BuiltinOperator_FULLY_CONNECTED, &kernel, 1, highest_version);
}

std::shared_ptr<const tflite::MutableOpResolver> LinkedKernels() {
  Sets& sets = TheSets();
  const std::lock_guard lock(sets.mutex);
  if (sets.resolver == nullptr) {
    auto resolver = std::make_shared<tflite::MutableOpResolver>();
    for (const KernelSet::Add add : sets.adders) add(*resolver);
    sets.resolver = std::move(resolver);
  }
  return sets.resolver;
}

std::shared_ptr<const tflite::OpResolver> LinkedKernelsToBuildWith() {
  const tflite::OpResolver* whole = Whole();
  if (whole == nullptr) return LinkedKernels();
  return {std::shared_ptr<void>(), whole};
}

bool AllKernelsAreLinked() { return Whole() != nullptr; }

}  // namespace gearbox
