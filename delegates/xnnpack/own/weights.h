// The constants of convolutions and products, in the forms that the kernels read.

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "delegates/graph/graph.h"
#include "delegates/xnnpack/cache/weight_store.h"
#include "delegates/xnnpack/own/image.h"
#include "delegates/xnnpack/simd/kernels.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::xnnpack::own {

simd::Limits LimitsOf(TfLiteFusedActivation activation);
// The same limits in steps of a quantised tensor, less its zero point.
simd::Limits QuantizedLimits(simd::Limits real, TensorView tensor);

// Names one form of a constant. Nodes that share the constant share its packed forms too.
WeightKey KeyFor(graph::Value constant, std::string_view form, int64_t variant = 0);

// A constant's dense values: the model's own, or a copy in the store. Null if memory runs out.
const void* DenseConstant(WeightStore& store, graph::Value constant);

// `bytes` from the store, which `pack` makes from a constant's dense values if they are not there.
// Null if memory runs out.
const void* PackedFrom(WeightStore& store, WeightKey key, size_t bytes, graph::Value constant,
                       absl::FunctionRef<void(const void* dense, void* packed)> pack);

// A filter of [columns][segments][depth], to be packed for simd::Product.
struct PanelShape {
  int columns;
  int segments;
  int depth;
};

// Where the elements of an unpacked matrix lie.
struct Strides {
  int64_t column;
  int64_t depth;
};

// For bytes, round `depth` up to whole steps first.
size_t PackedElements(const PanelShape& shape, int lanes);
void PackFloats(const simd::Kernels& kernels, const float* weights, Strides strides, int columns,
                int depth, float* packed);
// Stores (byte ^ flip) - 128, so that Product::weight_offset is 128 - zero_point. `left` is the
// other side's encoding.
void PackBytes(int lanes, simd::Format::Encoding left, const uint8_t* weights, Strides strides,
               simd::Format format, const PanelShape& shape, int8_t* packed);

// What turns a node's sums into its results: inputs 0 to 2 are the image, the filter and the bias.
// Arrays have one number for each channel, and padding.
struct OutputScaling {
  OutputScaling(const graph::Node& node, int channels, TfLiteFusedActivation activation);

  std::vector<float> float_bias;  // For a float output.
  std::vector<int32_t> integer_bias;
  std::vector<float> scales;  // For integer weights.
  simd::Limits limits;
};

}  // namespace gearbox::xnnpack::own
