#include "runtime/kernels/framework/quantization.h"

#include "base/status_macros.h"

namespace gearbox::kernels {
namespace {

template <typename T>
Range<int32_t> Quantized(Range<float> real, TensorView output) {
  return {RoundToQuantized<T>(real.min / output.scale(), output.zero_point()),
          RoundToQuantized<T>(real.max / output.scale(), output.zero_point())};
}

}  // namespace

absl::StatusOr<Range<float>> ActivationRange(TfLiteFusedActivation activation) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  switch (activation) {
    case kTfLiteActNone:
      return Range<float>{-kInfinity, kInfinity};
    case kTfLiteActRelu:
      return Range<float>{0, kInfinity};
    case kTfLiteActReluN1To1:
      return Range<float>{-1, 1};
    case kTfLiteActRelu6:
      return Range<float>{0, 6};
    default:
      return Unsupported("the fused activation must be NONE, RELU, RELU_N1_TO_1 or RELU6");
  }
}

absl::StatusOr<Range<int32_t>> QuantizedActivationRange(TfLiteFusedActivation activation,
                                                        TensorView output) {
  GEARBOX_ASSIGN_OR_RETURN(const Range<float> real, ActivationRange(activation));
  switch (output.type()) {
    case kTfLiteInt8:
      return Quantized<int8_t>(real, output);
    case kTfLiteUInt8:
      return Quantized<uint8_t>(real, output);
    case kTfLiteInt16:
      return Quantized<int16_t>(real, output);
    default:
      return Unsupported("the output is ", TypeName(output.type()), ", not a quantised type");
  }
}

}  // namespace gearbox::kernels
