// What convolutions and matrix products share: their arithmetic, weights, bias and activation.

#pragma once

#include <cstdint>

#include "delegates/gpu/lowering/builder.h"

namespace gearbox::gpu {

// Where a filter's values lie in the model.
struct FilterLayout {
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  Axis matrices;  // Groups, or a batch.
  Axis columns;   // Output channels of one matrix.
  Axis taps;
  Axis depth;  // Input channels of one matrix.
  // This many neighbouring groups are packed as one block-diagonal matrix.
  int64_t merged = 1;
};

// Use it in the order of its methods.
class Layer {
 public:
  struct Operands {
    graph::Value input;
    graph::Value filter;
    graph::Value bias;  // May be omitted.
    graph::Value output;
    int channel_axis;  // The filter's axis of output channels.
    TfLiteFusedActivation activation;
  };

  // Fails the builder unless the types and the quantisation are of a kind that it handles.
  Layer(Builder& builder, const Operands& operands);

  // A dynamic-range layer quantises `input`, with one scale for all of each `shared_axes`.
  void SetInput(const Tensor& input, uint32_t shared_axes, bool asymmetric);
  const Tensor& input() const { return input_; }
  // The value of input() that stands for zero.
  float zero_point() const { return ZeroPointOf(operands_.input); }

  // For tile.cl.
  void PackPanels(const FilterLayout& layout);
  // For depthwise.cl, from `taps` for each of `channels`.
  void PackTaps(FilterLayout::Axis taps, FilterLayout::Axis channels);

  // Begins a launch with the arguments `input`, `weights` and `zero_point`.
  Launch Begin(KernelFile file, const char* entry, std::vector<Variant> variants) const;
  // Runs it, and turns its sums, of shape `shape`, into the output.
  void Finish(const Launch& launch, const Shape& shape);

 private:
  enum class Arithmetic { kFloat, kDynamicRange, kInteger };

  void CheckQuantizedFilter();
  Storage FilterStorage() const;
  bool SumsAreExactInFloat(const FilterLayout& layout) const;
  void PackPanelsOnDevice(const FilterLayout& layout, const Shape& packed);
  Term Requantized(Term sums, int64_t channels);

  Builder& builder_;
  Operands operands_;
  Arithmetic arithmetic_ = Arithmetic::kFloat;
  Tensor input_;
  Tensor input_scales_;  // Of a dynamic-range layer.
  Tensor weights_;
  bool has_integer_sums_ = false;
  bool has_merged_floats_ = false;
};

}  // namespace gearbox::gpu
