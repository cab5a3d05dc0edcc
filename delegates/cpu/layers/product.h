#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "delegates/cpu/layers/layer.h"
#include "delegates/cpu/layers/weights.h"

namespace gearbox::cpu {

// Some of a filter's channels and taps: one group of a convolution, one phase of a transposed one,
// or the channels of several neighbouring pixels.
struct FilterPart {
  struct Column {
    int channel;
    int shift;  // Added to each tap's x. Outside the filter, weights are zero.
  };
  struct Tap {
    int y;
    int x;
  };

  std::vector<Column> columns;
  std::vector<Tap> taps;
};

// Multiplies pixels, or windows of them, by a constant filter, and finishes the results. The layer
// that owns it says where the left side lies.
class Product {
 public:
  // One block of pixels.
  struct Block {
    const void* a;  // In left_encoding().
    const int32_t* row_offsets;
    int pixels;  // At most block_pixels().
    char* out;   // At column 0.
    ptrdiff_t out_stride;
    const compute::RowScale* row_scales = nullptr;  // For a dynamic-range fully connected op.
    compute::Addend addend = {};                    // Only after TakeSum().
  };

  // A run multiplies `pixels` windows, each of which is read as `segments` contiguous runs.
  Product(const compute::Kernels& kernels, const graph::Node& node, int64_t pixels, int segments,
          std::optional<FilterPart> part = {});

  bool uses_integers() const { return filter_format_.encoding <= compute::Encoding::kInt16; }
  // The rows must then come from Kernels::quantize_by_norm.
  bool has_word_weights() const { return filter_format_.encoding == compute::Encoding::kInt16; }
  compute::Encoding left_encoding() const { return left_encoding_; }
  // Whether a last step reads past the end of a row.
  bool overreads() const { return packed_depth_ != shape_.depth; }
  int columns() const { return shape_.columns; }
  int block_pixels() const { return block_pixels_; }

  // Adds its share to what the planner knows of its layer.
  void Describe(Layer::Traits& traits) const;
  // Takes the start of the layer's scratch, which the products of one layer share. So it comes
  // before the layer reserves any. False if memory runs out.
  bool Prepare(Layer& layer, graph::WeightStore& store, FilterReader& filter,
               std::vector<int32_t> segment_offsets);
  // Whether blocks may have an addend from now on. The sum then has these limits.
  bool TakeSum(compute::Limits limits);
  // `columns` starts at a multiple of the layer's channel_step.
  void Multiply(const Job& job, const Block& block, Range columns) const;

 private:
  enum class Method : uint8_t { kPanels, kPairs, kInPlace, kFewColumns };

  bool uses_bytes() const { return left_encoding_ == compute::Encoding::kInt8; }
  bool is_dynamic_range() const { return uses_integers() && !scaling_.float_bias.empty(); }
  bool widens_halves() const {
    return filter_format_.encoding == compute::Encoding::kFloat16 &&
           left_encoding_ == compute::Encoding::kFloat32;
  }
  int weight_offset() const { return 128 - filter_format_.zero_point; }
  int64_t PackedElements(int columns) const;

  Method ChooseMethod() const;
  bool ReadInPlace(graph::WeightStore& store);
  bool Pack(graph::WeightStore& store, FilterReader& filter);
  void PackDense(const void* dense, void* packed) const;
  void GatherPart(const char* filter, char* dense) const;
  void SumWeights(const void* packed, int32_t* sums) const;
  void SumMagnitudes(const char* dense, int32_t* sums) const;
  bool KeepsSumsSmall(int zero_point) const;
  void PrepareBias(int zero_point);

  void Sum(const Job& job, const Block& block, Range channels, void* out, ptrdiff_t stride) const;
  void MultiplyIntegers(const compute::GemmParams& gemm) const;
  compute::Rescaling RescalingFrom(int channel) const;
  compute::Dequantization DequantizationFrom(const Job& job, const Block& block, int channel) const;
  void Finish(const Job& job, const Block& block, Range channels, const char* sums,
              ptrdiff_t stride) const;

  const compute::Kernels& kernels_;
  graph::Value filter_;  // Valid until Prepare returns.
  std::optional<FilterPart> part_;
  bool is_depthwise_;  // Of a single channel, so that the filter is [tap][column].
  int64_t pixels_;
  compute::PanelShape shape_;
  Method method_;
  compute::Encoding left_encoding_;
  int packed_depth_;  // Of a segment, in whole steps.
  OutputScaling scaling_;
  ImageQuantizing image_quantizing_;
  compute::Format filter_format_;
  compute::Encoding weights_encoding_;  // The filter's, or float16 if it is read in place as that.
  int block_pixels_;
  int chunk_channels_;

  compute::Format output_format_;
  const char* weights_ = nullptr;
  const int32_t* weight_sums_ = nullptr;  // Beside bytes: by column, before weight_offset().
  std::vector<int32_t> segment_offsets_;
  bool keeps_sums_ = false;  // In the scratch, for Finish.
  bool sums_are_small_ = false;
  size_t row_terms_at_ = 0;
  size_t sums_at_ = 0;
  size_t widened_at_ = 0;
};

}  // namespace gearbox::cpu
