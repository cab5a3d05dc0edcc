#pragma once

#include <cstdint>

#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/loop_nest.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/framework/quantization.h"

namespace gearbox::kernels {

// A function of two values, applied to a row at a time.
struct BinaryFunction {
  // A step is 1, or 0 to repeat one value. Both are 0 only when `count` is 1.
  using Row = void (*)(const void* a, int64_t a_step, const void* b, int64_t b_step, void* results,
                       int64_t count);

  // Its rows write one byte for each result, and the output is bool.
  static constexpr uint32_t kPredicate = 1;
  // Operands with scales stand for real numbers. Otherwise scales are ignored.
  static constexpr uint32_t kReadsScales = 2;
  // 8-bit operands must have scales.
  static constexpr uint32_t kNeedsScales = 4 | kReadsScales;
  // Scaling both operands scales the result alike, so it can be computed in the output's steps.
  static constexpr uint32_t kHomogeneous = 8;
  // What an integer second operand must be.
  static constexpr uint32_t kNonZeroDivisor = 16;
  static constexpr uint32_t kNaturalExponent = 32;
  // The second operand holds weights, which may be int8 beside int16. It has no integer form.
  static constexpr uint32_t kWeighted = 64;

  bool Has(uint32_t trait) const { return (traits & trait) == trait; }

  Row real;     // float, which also serves 16-bit floats, bools and quantised types.
  Row integer;  // int64_t.
  uint32_t traits = 0;
  Row native = nullptr;  // For the op's one other type: float64, complex64 or strings.
};

// Broadcasts two operands of one type.
class BinaryKernel : public Kernel {
 public:
  explicit BinaryKernel(const BinaryFunction& function) : function_(function) {}

  absl::Status CheckTypes(const Op& op) override;
  absl::Status Prepare(Op& op) override;
  absl::Status Invoke(Op& op) override;

 protected:
  BinaryFunction function_;
  TfLiteFusedActivation activation_ = kTfLiteActNone;

 private:
  bool UsesScales(const Op& op) const;
  absl::Status SetUpQuantized(const Op& op);
  void SetUpPlain(TfLiteType type);
  absl::Status CheckSecondOperand(TensorView operand) const;
  void Activate(void* results, int64_t count) const;

  BinaryFunction::Row row_ = nullptr;
  TfLiteType working_type_ = kTfLiteFloat32;
  Converter a_reader_;
  Converter b_reader_;
  Converter writer_;
  Range<float> bounds_{};
  LoopNest nest_;
};

}  // namespace gearbox::kernels
