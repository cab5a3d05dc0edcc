// NumericVerify, which the quantisation debugger puts after each quantised op. Its output is the
// dequantised input less the float model's value.

#include <algorithm>
#include <cmath>

#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/arrays/scale_runs.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/framework/option_map.h"

namespace gearbox::kernels {
namespace {

class NumericVerify final : public Kernel {
  absl::Status CheckTypes(const Op& op) override {
    // A smaller tolerance, in steps, only asks for the differences.
    constexpr double kLeastTolerance = 0.1;
    OptionMap options(op.custom_options());
    tolerance_ = options.Number("tolerance");
    is_strict_ = options.Number("log_if_failed") != 0 && tolerance_ >= kLeastTolerance;
    GEARBOX_RETURN_IF_ERROR(options.status());
    GEARBOX_RETURN_IF_ERROR(RequireType("the reference", op.input(1), kTfLiteFloat32));
    return RequireOutputType(op, kTfLiteFloat32);
  }

  absl::Status Prepare(Op& op) override {
    const TensorView input = op.input(0);
    if (input.type() != kTfLiteFloat16) {
      GEARBOX_RETURN_IF_ERROR(ScaleRuns::Check(op, "the input", input));
    }
    GEARBOX_RETURN_IF_ERROR(CheckElements("the reference", op.input(1), input.elements()));
    return op.SetOutputShape(input.shape());
  }

  absl::Status Invoke(Op& op) override {
    const TensorView input = op.input(0);
    const int64_t count = input.elements();
    auto* errors = op.output().data<float>();
    if (input.type() == kTfLiteFloat16) {
      Converter::Cast(input.type(), kTfLiteFloat32).Run(input.data<void>(), 0, errors, 0, count);
    } else {
      ScaleRuns(op, input).Dequantize(input.type(), input.data<void>(), 0, count, errors);
    }
    const auto* reference = op.input(1).data<float>();
    const absl::Span<const float> scales = input.scales();
    const float step = scales.empty() ? 0 : *std::max_element(scales.begin(), scales.end());
    for (int64_t i = 0; i < count; ++i) {
      errors[i] -= reference[i];
      if (is_strict_ && std::abs(errors[i]) > tolerance_ * step) {
        return Invalid("element ", i, " should be ", reference[i], " and is off by ", errors[i],
                       ", which is more than ", tolerance_, " steps of ", step);
      }
    }
    return absl::OkStatus();
  }

  double tolerance_ = 0;
  bool is_strict_ = false;
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_CUSTOM_KERNEL(NUMERIC_VERIFY,
                      Signature().Inputs(2).Types(kQuantizedTypes | TypeSet{kTfLiteFloat16}),
                      NumericVerify)
