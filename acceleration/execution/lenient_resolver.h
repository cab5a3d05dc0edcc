#pragma once

#include "runtime/core/unresolved_op.h"
#include "runtime/op_resolver.h"

namespace gearbox {

// The kernels of another resolver without its default delegates. A builtin op that has no kernel
// fails AllocateTensors rather than InterpreterBuilder, so a delegate applied later may take it.
class LenientResolver : public tflite::OpResolver {
 public:
  explicit LenientResolver(const tflite::OpResolver& kernels) : kernels_(kernels) {}

  const TfLiteRegistration* FindOp(tflite::BuiltinOperator op, int version) const override {
    const TfLiteRegistration* kernel = kernels_.FindOp(op, version);
    return kernel != nullptr ? kernel : core::UnresolvedOp();
  }
  const TfLiteRegistration* FindOp(const char* custom_name, int version) const override {
    return kernels_.FindOp(custom_name, version);
  }

 private:
  const tflite::OpResolver& kernels_;
};

}  // namespace gearbox
