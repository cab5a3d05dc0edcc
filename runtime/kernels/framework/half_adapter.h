#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {

// Runs a node that has float16 operands on a kernel for float32. The kernel is shown a float32
// stand-in for each, in working memory. Inputs are widened before it runs, and outputs and state
// are rounded once after it, so sums keep float32's precision. The kernel must write its outputs in
// Invoke, since their stand-ins have no memory during Prepare.
class HalfAdapter final : public Kernel {
 public:
  explicit HalfAdapter(std::unique_ptr<Kernel> kernel) : kernel_(std::move(kernel)) {}

  // Whether a node that the kernel has refused is worth trying in this way.
  static bool MayHelp(const Signature& signature, const Op& op);

  absl::Status CheckTypes(const Op& op) override;
  absl::Status Prepare(Op& op) override;
  absl::Status Invoke(Op& op) override;

 private:
  // Describes the stand-ins afresh, without data, since the tensors may have changed.
  Op Wrap(const Op& op);
  // The bytes of working memory for the first `count` stand-ins.
  int64_t BytesOfFirst(size_t count) const;
  // Gives the first `count` stand-ins their memory, and fills those of inputs.
  void Widen(const Op& op, size_t count);

  std::unique_ptr<Kernel> kernel_;
  std::vector<StandIn> stand_ins_;  // Those of inputs come first.
  size_t input_count_ = 0;
};

}  // namespace gearbox::kernels
