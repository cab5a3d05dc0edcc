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
  // If it is set, the axes are those of what it makes of the filter's values.
  Numbers (*transform)(const Numbers& weights, int64_t depth) = nullptr;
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
    bool may_have_blocks = false;
  };

  // Fails the builder unless the types and the quantisation are of a kind that it handles.
  Layer(Builder& builder, const Operands& operands);

  // A dynamic-range layer quantises `input`, with one scale for all of each `shared_axes`.
  void SetInput(const Tensor& input, uint32_t shared_axes, bool asymmetric);
  const Tensor& input() const { return input_; }
  // The value of input() that stands for zero.
  float zero_point() const { return ZeroPointOf(operands_.input); }

  // For tile.cl.
  // `meets_all_taps` says that every sum has a term for each weight of its channel.
  void PackPanels(const FilterLayout& layout, bool meets_all_taps = true);
  const Tensor& weights() const { return weights_; }
  // For depthwise.cl, from `taps` for each of `channels`.
  void PackTaps(FilterLayout::Axis taps, FilterLayout::Axis channels);

  // Begins a launch with the arguments `input`, `weights` and `zero_point`.
  Launch Begin(const char* entry, std::vector<Variant> variants, bool may_read_image = true) const;
  // All of a launch of gemm.cl, with a result of `shape`, for matrices of `rows` rows. `pairs` has
  // the left and right one of each product.
  Launch Multiply(const Shape& shape, int64_t rows, Numbers pairs) const;
  // Runs it, and turns its sums, of shape `shape`, into the output.
  void Finish(const Launch& launch, const Shape& shape);

 private:
  enum class Arithmetic { kFloat, kDynamicRange, kInteger };

  // Of tile.cl's `multiply_add`.
  enum class Form { kFloats, kMerged, kHalves, kIntegers, kBytes };

  bool HasIntegerSums() const { return form_ == Form::kIntegers || form_ == Form::kBytes; }
  Form ChooseForm(const FilterLayout& layout, bool meets_all_taps) const;
  void CheckQuantizedFilter();
  Storage FilterStorage() const;
  bool SumsAreExactInFloat(const FilterLayout& layout) const;
  void PackPanelsOnDevice(const FilterLayout& layout, const Shape& packed);
  void AddBlockScales(Launch& launch) const;
  Tensor IntegerBias(int64_t channels);
  Term Requantized(Term sums, int64_t channels);

  Builder& builder_;
  Operands operands_;
  Arithmetic arithmetic_ = Arithmetic::kFloat;
  Tensor input_;
  Tensor input_scales_;  // Of a dynamic-range layer.
  Tensor weights_;
  FilterLayout layout_ = {};
  TensorView block_scales_;  // Of weights that are quantised in blocks.
  Form form_ = Form::kFloats;
};

}  // namespace gearbox::gpu
