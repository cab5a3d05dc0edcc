// The constants of convolutions and products, in the forms that the kernels read.

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compute/kernels.h"
#include "compute/packing.h"
#include "delegates/cpu/layers/image.h"
#include "delegates/graph/cache/weight_store.h"
#include "delegates/graph/graph.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::cpu {

compute::Limits LimitsOf(TfLiteFusedActivation activation);
// The same limits in steps of a quantised tensor, less its zero point.
compute::Limits QuantizedLimits(compute::Limits real, TensorView tensor);

// Names one form of a constant. Nodes that share the constant share its packed forms too.
graph::WeightKey KeyFor(graph::Value constant, std::string_view form, int64_t variant = 0);

// A constant's dense values: the model's own, or a copy in the store. Null if memory runs out.
const void* DenseConstant(graph::WeightStore& store, graph::Value constant);

// Reads a constant for packing: once at most, and only if the store lacks some packed form of it.
// At its end, the model's pages that hold the constant are given back.
class FilterReader {
 public:
  explicit FilterReader(graph::Value constant) : constant_(constant) {}
  FilterReader(const FilterReader&) = delete;
  FilterReader& operator=(const FilterReader&) = delete;
  ~FilterReader() { graph::ReleaseFromModel(constant_); }

  // Null if memory runs out.
  const char* Dense();

 private:
  graph::Value constant_;
  std::unique_ptr<char[]> unpacked_;
};

// `bytes` from the store, which `pack` makes from a constant's dense values if they are not there.
// Null if memory runs out.
const void* PackedFrom(graph::WeightStore& store, graph::WeightKey key, size_t bytes,
                       graph::Value constant,
                       absl::FunctionRef<void(const void* dense, void* packed)> pack);

// What turns a node's sums into its results.
// Arrays have one number for each channel, and padding.
struct OutputScaling {
  explicit OutputScaling(const graph::Node& node);

  // Whether no scale is above 1, as with all real models. Some kernels count on that.
  bool only_shrinks() const {
    return std::all_of(scales.begin(), scales.end(), [](float scale) { return scale <= 1; });
  }

  // Whether Rescaling::sums_are_small may be set for a channel whose products add up to at most
  // `largest`.
  bool KeepsSmall(int channel, int64_t largest) const {
    const auto sum = static_cast<float>(largest + std::abs(int64_t{integer_bias[channel]}));
    return compute::kIsArm64 && sum < 0x1p22F && sum * scales[channel] < 32000;
  }

  // Whether a bias that leaves no room for the sums has been shrunk, and its scale grown to match,
  // by so much that a result could move by half a step. The sums of such a channel hardly count.
  bool is_distorted = false;
  std::vector<float> float_bias;  // For a float output.
  std::vector<int32_t> integer_bias;
  std::vector<float> scales;  // For integer weights.
  compute::Limits limits;
};

}  // namespace gearbox::cpu
