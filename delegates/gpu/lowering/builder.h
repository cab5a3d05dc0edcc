// A schedule that knows the model's tensors.

#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "delegates/gpu/options.h"
#include "delegates/gpu/plan/schedule.h"
#include "delegates/graph/graph.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::gpu {

inline constexpr TypeSet kFloats = {kTfLiteFloat32, kTfLiteFloat16};
inline constexpr TypeSet k8Bit = {kTfLiteInt8, kTfLiteUInt8};
inline constexpr TypeSet kInt32 = {kTfLiteInt32};
inline constexpr TypeSet kBool = {kTfLiteBool};
inline constexpr TypeSet kReal = kFloats | k8Bit;
inline constexpr TypeSet kMovable = kReal | kInt32 | kBool;

// The dense values of a constant of a movable type or int4.
Numbers ReadNumbers(graph::Value constant);

// Fills each row up to whole slices.
Numbers PadRows(Numbers dense, int64_t channels);

// The scales of constant weights that are quantised in blocks along their last axis, without zero
// points. Not present() for any other tensor.
TensorView BlockScalesOf(graph::Value weights);
Numbers ReadScales(TensorView scales);

class Builder : public Schedule {
 public:
  Builder(const DeviceInfo& device, const Options& options) : Schedule(device), options_(options) {}

  const Options& options() const { return options_; }

  bool RequireType(graph::Value value, TypeSet types);
  // How a tensor of the model is kept on the device, under the precision in force.
  Storage StorageOf(graph::Value value);

  // A constant, the result of an earlier node, or else an input of the partition.
  Tensor Input(graph::Value value);
  // The same, but a constant is kept as `storage`.
  Tensor Input(graph::Value value, Storage storage);
  // Input and Reshape, which for a constant is done once and on the host.
  Tensor InputAs(graph::Value value, const Shape& shape);
  // Reshapes `tensor` to the output's shape.
  void SetOutput(graph::Value output, const Tensor& tensor);
  // Makes a node's output an output of the partition.
  void Export(graph::Value output);

  // Of an operand that gives sizes, axes or offsets.
  std::vector<int64_t> Integers(graph::Value value);
  // Counts a negative axis from the end. Gives 0 on failure.
  int Axis(int64_t axis, int rank);
  // Of an operand that holds one axis.
  int Axis(graph::Value value, int rank);

  // ---- Real values, whether tensors are float or quantised ----

  // In multiples of `unit`, which must be 1 unless the tensor is quantised.
  Term Real(graph::Value value, float unit = 1);
  // Activates `real`, and rounds it to what the output stores.
  Term Stored(Term real, graph::Value output, TfLiteFusedActivation activation = kTfLiteActNone,
              float unit = 1);
  // Computes a term of stored values as a node's output.
  void ComputeOutput(graph::Value output, Term stored);
  // What `activation` allows of real values, or of a quantised output's values less its zero point.
  std::pair<float, float> Bounds(TfLiteFusedActivation activation, graph::Value output);
  // Requires one positive scale, and returns it.
  float Scale(graph::Value value);

  // Rows of values, each quantised to its own range.
  struct QuantizedRows {
    Tensor steps;  // Less their zero point.
    Tensor scales;
  };
  // Layers that read one tensor share the work.
  QuantizedRows QuantizeRows(const Tensor& input, bool asymmetric);

 private:
  Storage HostStorageOf(graph::Value value);

  const Options& options_;
  std::unordered_map<int, Tensor> tensors_;  // By Value::index().
  std::map<std::tuple<int, int64_t, bool>, QuantizedRows> quantized_;
};

inline bool Is8Bit(TensorView tensor) { return k8Bit.contains(tensor.type()); }
inline float ZeroPointOf(TensorView tensor) {
  return Is8Bit(tensor) ? static_cast<float>(tensor.zero_point()) : 0;
}

// A positive factor as op_rescale takes it.
struct FixedPoint {
  explicit FixedPoint(double factor);

  int32_t mantissa = 0;
  int32_t exponent = 0;
};

}  // namespace gearbox::gpu
