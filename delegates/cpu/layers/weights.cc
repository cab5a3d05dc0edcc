#include "delegates/cpu/layers/weights.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <new>
#include <utility>

#include "base/fingerprint.h"
#include "delegates/graph/op_requirements.h"
#include "delegates/graph/options.h"

namespace gearbox::cpu {

compute::Limits LimitsOf(TfLiteFusedActivation activation) {
  if (activation == kTfLiteActRelu) return {0};
  if (activation == kTfLiteActRelu6) return {0, 6};
  if (activation == kTfLiteActReluN1To1) return {-1, 1};
  return {};
}

compute::Limits QuantizedLimits(compute::Limits real, TensorView tensor) {
  const auto zero_point = static_cast<float>(tensor.zero_point());
  const float lowest = tensor.type() == kTfLiteInt8 ? -128 : 0;
  const auto steps = [&](float limit) {
    const float stored = std::clamp(limit / tensor.scale() + zero_point, lowest, lowest + 255);
    return std::nearbyint(stored) - zero_point;
  };
  return {steps(real.min), steps(real.max)};
}

graph::WeightKey KeyFor(graph::Value constant, std::string_view form, int64_t variant) {
  constexpr int kAnyNode = -2;
  return {kAnyNode, Checksum(form, Checksum(form, constant.identity()) + variant)};
}

const void* DenseConstant(graph::WeightStore& store, graph::Value constant) {
  if (const void* stored = constant.stored_data()) return stored;
  return store.Get(KeyFor(constant, "dense"), BytesFor(constant.type(), constant.elements()),
                   [&constant](void* dense) {
                     constant.ReadConstant(dense);
                     return true;
                   });
}

const char* FilterReader::Dense() {
  if (const void* stored = constant_.stored_data()) return static_cast<const char*>(stored);
  if (unpacked_ == nullptr) {
    // Not a vector, which would first be filled with zeros.
    unpacked_.reset(new (std::nothrow) char[BytesFor(constant_.type(), constant_.elements())]);
    if (unpacked_ != nullptr) constant_.ReadConstant(unpacked_.get());
  }
  return unpacked_.get();
}

const void* PackedFrom(graph::WeightStore& store, graph::WeightKey key, size_t bytes,
                       graph::Value constant,
                       absl::FunctionRef<void(const void* dense, void* packed)> pack) {
  FilterReader reader(constant);
  return store.Get(key, bytes, [&](void* packed) {
    const char* dense = reader.Dense();
    if (dense != nullptr) pack(dense, packed);
    return dense != nullptr;
  });
}

OutputScaling::OutputScaling(const graph::Node& node)
    : limits(LimitsOf(graph::ActivationOf(node))) {
  const graph::Value filter = node.input(1);
  const graph::Value bias = graph::BiasOf(node);
  const graph::Value result = node.output();
  const bool is_float = result.type() == kTfLiteFloat32;
  const size_t padded = DivideUp(result.shape().last(), compute::kMaxLanes) * compute::kMaxLanes;
  if (is_float) float_bias.resize(padded);
  if (filter.type() != kTfLiteFloat32) {
    integer_bias.resize(padded);
    scales.assign(padded, filter.scale());
    std::copy(filter.scales().begin(), filter.scales().end(), scales.begin());
  }
  if (bias.present()) {
    bias.ReadConstant(is_float ? static_cast<void*>(float_bias.data()) : integer_bias.data());
  }
  if (is_float) return;
  const float input_scale = graph::MainOperand(node).scale();
  const float output_scale = result.scale();
  for (float& scale : scales) scale = input_scale * scale / output_scale;
  limits = QuantizedLimits(limits, result);
  if (!bias.present()) return;
  const int64_t largest = graph::LargestSum(node);
  const auto most = static_cast<int32_t>(INT32_MAX - std::min<int64_t>(largest, 1 << 29));
  for (size_t channel = 0; channel < padded; ++channel) {
    const int32_t shrunk = std::clamp(integer_bias[channel], -most, most);
    if (shrunk == integer_bias[channel]) continue;
    const double scale = scales[channel];
    const double grown = scale * std::exchange(integer_bias[channel], shrunk) / shrunk;
    const bool saturates = scale * static_cast<double>(most - largest) > 256;
    is_distorted |= !saturates && (grown - scale) * static_cast<double>(largest) > 0.5;
    scales[channel] = static_cast<float>(grown);
  }
}

}  // namespace gearbox::cpu
