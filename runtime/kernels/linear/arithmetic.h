// How a weighted sum is computed for each combination of types.

#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/c/views/element_type.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox::kernels {

inline constexpr TypeSet kLinearTypes = {kTfLiteFloat32, kTfLiteInt8, kTfLiteUInt8, kTfLiteInt16};

inline constexpr TypeSet kFloatWeights = {kTfLiteFloat32, kTfLiteFloat16};

// Activations are first staged: put in the form that the inner loops read, in which 0 means zero.
enum class Arithmetic {
  kFloat,
  kDynamic,  // Float activations are quantised to 8 bits on each run, and staged as int16.
  kInteger,  // 8-bit activations, staged as int16.
  kWide,     // 16-bit activations, staged as float because their sums would overflow int32.
};

// Whether activations are staged as int16 and summed as int32. Otherwise both are float.
constexpr bool SumsIntegers(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::kDynamic || arithmetic == Arithmetic::kInteger;
}
constexpr int64_t StagedBytes(Arithmetic arithmetic) { return SumsIntegers(arithmetic) ? 2 : 4; }

// The parts of a convolution or matrix product.
struct Operands {
  TensorView input;
  TensorView weights;
  TensorView bias;  // Optional.
  TensorView output;
  int channel_axis;  // The axis of the weights that runs over output channels.
  TfLiteFusedActivation activation;
};

// Checks the types and quantisation of the operands. The output has the input's type, or for a
// quantised input one of `other_outputs`; int32 stands for unscaled sums.
absl::StatusOr<Arithmetic> ChooseArithmetic(const Operands& operands, TypeSet other_outputs = {});

// Checks that the bias and the scales of the weights cover `channels` output channels. The groups
// of a transposed convolution may share one list of scales.
absl::Status CheckChannels(const Operands& operands, int64_t channels);

// Stages `count` values of `input`'s type. With dynamic arithmetic they share one scale, which is
// returned; otherwise the result is 1. Float arithmetic needs no staging.
float Stage(Arithmetic arithmetic, TensorView input, const void* values, int64_t count,
            bool asymmetric, void* staged);

// Dynamic quantisation: writes the 8-bit values less their zero point, and returns the scale, which
// is NaN if any value is.
float QuantizeDynamically(const float* values, int64_t count, bool asymmetric, int16_t* staged);

// The address of an element of a tensor whose elements are whole bytes.
inline char* ElementAt(TensorView tensor, int64_t index) {
  return tensor.data<char>() + BytesFor(tensor.type(), index);
}

}  // namespace gearbox::kernels
