#include "delegates/xnnpack/own/weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <new>

#include "base/fingerprint.h"

namespace gearbox::xnnpack::own {
namespace {

// Calls pack(first_column, offset, stride) for each vector of columns. One step of depth lies at
// `offset` + step * `stride`, in lanes.
template <typename Pack>
void ForEachVector(int lanes, int columns, int64_t steps, const Pack& pack) {
  const int vectors = simd::VectorsFor(columns, lanes);
  for (int first = 0; first < vectors;) {
    const int width = simd::PanelVectors(vectors - first, lanes);
    for (int v = 0; v < width; ++v) {
      pack(simd::VectorStart(first + v, columns, lanes), (first * steps + v) * lanes,
           width * lanes);
    }
    first += width;
  }
}

// A Step holds the weights of one column that a product takes at once.
template <typename Step>
void PackSteps(int lanes, const uint8_t* weights, Strides strides, uint8_t stored_flip, int filler,
               const PanelShape shape, int8_t* packed) {
  constexpr int kCount = sizeof(Step);
  const auto flip = static_cast<uint8_t>(stored_flip ^ 0x80);
  const auto pack_column = [=](const uint8_t* from, int8_t* to, ptrdiff_t stride) {
    for (int segment = 0; segment < shape.segments; ++segment) {
      int left = shape.depth;
      for (; left >= kCount && strides.depth == 1; left -= kCount, from += kCount, to += stride) {
        Step step;
        std::memcpy(&step, from, kCount);
        step ^= static_cast<Step>(flip * 0x01010101U);
        std::memcpy(to, &step, kCount);
      }
      for (; left > 0; left -= kCount, to += stride) {
        for (int at = 0; at < kCount; ++at) {
          to[at] = static_cast<int8_t>(at < left ? from[at * strides.depth] ^ flip : filler);
        }
        from += std::min(left, kCount) * strides.depth;
      }
    }
  };
  const int64_t steps = shape.segments * DivideUp(shape.depth, kCount);
  ForEachVector(lanes, shape.columns, steps, [&](int first, int64_t offset, ptrdiff_t stride) {
    for (int lane = 0; lane < lanes; ++lane) {
      // Lanes past the last column repeat it, and are thrown away.
      const int column = std::min(first + lane, shape.columns - 1);
      pack_column(weights + column * strides.column, packed + kCount * (offset + lane),
                  kCount * stride);
    }
  });
}

}  // namespace

simd::Limits LimitsOf(TfLiteFusedActivation activation) {
  if (activation == kTfLiteActRelu) return {0};
  if (activation == kTfLiteActRelu6) return {0, 6};
  if (activation == kTfLiteActReluN1To1) return {-1, 1};
  return {};
}

simd::Limits QuantizedLimits(simd::Limits real, TensorView tensor) {
  const auto zero_point = static_cast<float>(tensor.zero_point());
  const float lowest = tensor.type() == kTfLiteInt8 ? -128 : 0;
  const auto steps = [&](float limit) {
    const float stored = std::clamp(limit / tensor.scale() + zero_point, lowest, lowest + 255);
    return std::nearbyint(stored) - zero_point;
  };
  return {steps(real.min), steps(real.max)};
}

WeightKey KeyFor(graph::Value constant, std::string_view form, int64_t variant) {
  constexpr int kAnyNode = -2;
  return {kAnyNode, Checksum(form, Checksum(form, constant.identity()) + variant)};
}

const void* DenseConstant(WeightStore& store, graph::Value constant) {
  if (const void* stored = constant.stored_data()) return stored;
  return store.Get(KeyFor(constant, "dense"), BytesFor(constant.type(), constant.elements()),
                   [&constant](void* dense) {
                     constant.ReadConstant(dense);
                     return true;
                   });
}

const void* PackedFrom(WeightStore& store, WeightKey key, size_t bytes, graph::Value constant,
                       absl::FunctionRef<void(const void* dense, void* packed)> pack) {
  const void* result = store.Get(key, bytes, [&](void* packed) {
    if (const void* stored = constant.stored_data()) {
      pack(stored, packed);
      return true;
    }
    // Not a vector, which would first be filled with zeros.
    const std::unique_ptr<char[]> dense(
        new (std::nothrow) char[BytesFor(constant.type(), constant.elements())]);
    if (dense == nullptr) return false;
    constant.ReadConstant(dense.get());
    pack(dense.get(), packed);
    return true;
  });
  ReleaseFromModel(constant);
  return result;
}

size_t PackedElements(const PanelShape& shape, int lanes) {
  return size_t{1} * simd::VectorsFor(shape.columns, lanes) * lanes * shape.segments * shape.depth;
}

void PackFloats(const simd::Kernels& kernels, const float* weights, Strides strides, int columns,
                int depth, float* packed) {
  ForEachVector(kernels.lanes, columns, depth, [&](int column, int64_t offset, int stride) {
    kernels.pack_vector(weights + column * strides.column, strides.column, strides.depth,
                        std::min(columns, kernels.lanes), depth, packed + offset, stride);
  });
}

void PackBytes(int lanes, simd::Format::Encoding left, const uint8_t* weights, Strides strides,
               simd::Format format, const PanelShape& shape, int8_t* packed) {
  // What fills a segment's last step must add nothing. Only beside words is each weight offset.
  if (left == simd::Format::kWords) {
    PackSteps<uint16_t>(lanes, weights, strides, format.flip, format.zero_point - 128, shape,
                        packed);
  } else {
    PackSteps<uint32_t>(lanes, weights, strides, format.flip, 0, shape, packed);
  }
}

OutputScaling::OutputScaling(const graph::Node& node, int channels,
                             TfLiteFusedActivation activation)
    : limits(LimitsOf(activation)) {
  const graph::Value filter = node.input(1);
  const graph::Value bias = node.input(2);
  const graph::Value result = node.output();
  const bool is_float = result.type() == kTfLiteFloat32;
  const size_t padded = std::max(channels, simd::kMaxLanes);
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
  const float input_scale = node.input(0).scale();
  const float output_scale = result.scale();
  for (float& scale : scales) scale = input_scale * scale / output_scale;
  limits = QuantizedLimits(limits, result);
}

}  // namespace gearbox::xnnpack::own
