#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {

// A function of one value, applied to a row at a time.
struct UnaryFunction {
  using Row = void (*)(const void* from, void* to, int64_t count, float parameter);

  // How quantised int16 is computed. Where TFLite interpolates, its error is above one step, so
  // results agree with it only if they are interpolated between the same points.
  enum class Int16 : uint8_t { kExact, kInterpolated, kLogistic, kTanh };

  Row real;               // float, which also serves 16-bit floats, bools and quantised types.
  Row integer = nullptr;  // int64_t, for integers without a scale.
  Row wide = nullptr;     // double.
  Int16 int16 = Int16::kExact;
  // Quantised types have no NaN, so they read negative inputs as 0.
  bool needs_positive = false;
  float parameter = 0;
};

class UnaryKernel : public Kernel {
 public:
  explicit UnaryKernel(const UnaryFunction& function) : function_(function) {}

  absl::Status CheckTypes(const Op& op) override;
  absl::Status Prepare(Op& op) override { return op.SetOutputShape(op.input(0).shape()); }
  absl::Status Invoke(Op& op) override;

 protected:
  UnaryFunction function_;

 private:
  void Apply(const void* from, void* to, int64_t count) const;
  void LookUpBytes(TensorView input, TensorView output);
  void Interpolate(TensorView input, TensorView output);
  void SampleKnots(TensorView input, TensorView output);

  UnaryFunction::Row row_ = nullptr;
  Converter reader_;
  Converter writer_;
  bool quantized_ = false;
  // Both are filled on the first run.
  std::vector<uint8_t> byte_table_;
  std::vector<int32_t> knots_;
};

}  // namespace gearbox::kernels
