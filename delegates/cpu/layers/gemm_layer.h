#pragma once

#include <cstdint>
#include <vector>

#include "delegates/cpu/layers/layer.h"
#include "delegates/cpu/layers/weights.h"

namespace gearbox::cpu {

// A layer that multiplies pixels, or windows of them, by a constant filter. Subclasses say where
// the left side lies; this multiplies it and finishes the result.
class GemmLayer : public Layer {
 protected:
  // The left side of one block of pixels, in left_encoding().
  struct Block {
    const void* a;
    const int32_t* row_offsets;
    int64_t first_pixel;
    int pixels;  // At most block_pixels().
    char* out;
    const compute::RowScale* row_scales = nullptr;  // For a dynamic-range fully connected op.
  };

  // A window is read as `segments` contiguous runs.
  GemmLayer(const compute::Kernels& kernels, const graph::Node& node, const Image& from,
            const Image& to, TfLiteFusedActivation activation, int segments);

  bool uses_integers() const { return left_encoding_ != compute::Encoding::kFloat32; }
  compute::Encoding left_encoding() const { return left_encoding_; }
  int block_pixels() const { return block_pixels_; }

  bool PrepareGemm(graph::WeightStore& store, std::vector<int32_t> segment_offsets);
  void Multiply(const Job& job, const Block& block) const;

 private:
  bool uses_bytes() const { return left_encoding_ == compute::Encoding::kInt8; }
  bool is_dynamic_range() const { return uses_integers() && !scaling_.float_bias.empty(); }
  int weight_offset() const { return 128 - filter_format_.zero_point; }

  bool ReadInPlace(graph::WeightStore& store);
  bool Pack(graph::WeightStore& store);
  void SumWeights(const void* packed, int32_t* sums) const;
  void FoldZeroPoint();

  void Sum(const Job& job, const Block& block, Range channels, void* out, ptrdiff_t stride) const;
  compute::Rescaling RescalingFrom(int channel) const;
  compute::Dequantization DequantizationFrom(const Job& job, const Block& block, int channel) const;
  void Finish(const Job& job, const Block& block, Range channels, const char* sums,
              ptrdiff_t stride) const;

  graph::Value filter_;  // Valid until Prepare returns.
  bool is_depthwise_;    // Of a single channel, so that the filter is [tap][column].
  compute::PanelShape shape_;
  bool reads_in_place_;
  compute::Encoding left_encoding_;
  int packed_depth_;  // Of a segment, in whole steps.
  OutputScaling scaling_;
  compute::Format filter_format_;
  compute::Encoding weights_encoding_;  // The filter's, or float16 if it is read in place as that.
  int block_pixels_;
  int chunk_channels_;

  const char* weights_ = nullptr;
  const int32_t* weight_sums_ = nullptr;  // Beside bytes: by column, before weight_offset().
  std::vector<int32_t> segment_offsets_;
  bool keeps_sums_ = false;  // In the scratch, for Finish.
  size_t row_terms_at_ = 0;
  size_t sums_at_ = 0;
  size_t widened_at_ = 0;
};

}  // namespace gearbox::cpu
