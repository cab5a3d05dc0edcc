#pragma once

#include <cstdint>
#include <vector>

#include "delegates/xnnpack/own/layer.h"
#include "delegates/xnnpack/own/weights.h"

namespace gearbox::xnnpack::own {

// A layer that multiplies pixels, or windows of them, by a constant filter. Subclasses say where
// the left side lies; this multiplies it and finishes the result.
class ProductLayer : public Layer {
 protected:
  // The left side of one block of pixels, as floats or words.
  struct Block {
    const void* a;
    const int32_t* row_offsets;
    int64_t first_pixel;
    int pixels;  // At most block_pixels().
    char* out;
    const float* steps = nullptr;  // For dynamic range: what one step of each row is worth.
  };

  // A window is read as `segments` contiguous runs.
  ProductLayer(const simd::Kernels& kernels, const graph::Node& node, const Image& from,
               const Image& to, TfLiteFusedActivation activation, int segments);

  bool uses_words() const { return uses_words_; }
  simd::Format::Encoding left_encoding() const {
    return uses_words_ ? simd::Format::kWords : simd::Format::kFloats;
  }
  int depth() const { return shape_.depth; }
  int block_pixels() const { return block_pixels_; }

  bool PrepareProduct(WeightStore& store, std::vector<int32_t> segment_offsets);
  void Multiply(const Job& job, const Block& block) const;

 private:
  bool ReadInPlace(WeightStore& store);
  bool Pack(WeightStore& store);
  void Sum(const Job& job, const Block& block, Range channels, void* out, ptrdiff_t stride) const;
  void Finish(const Block& block, Range channels, const char* sums, ptrdiff_t stride) const;

  graph::Value filter_;  // Valid until Prepare returns.
  bool is_depthwise_;    // Of a single channel, so that the filter is [tap][column].
  bool uses_words_;
  bool reads_in_place_;
  PanelShape shape_;
  OutputScaling scaling_;
  simd::Format filter_format_;
  int block_pixels_;
  int chunk_channels_;

  simd::Dots::Weights in_place_type_ = simd::Dots::kFloats;
  const char* weights_ = nullptr;
  std::vector<int32_t> segment_offsets_;
  size_t sums_at_ = 0;
  size_t widened_at_ = 0;
};

}  // namespace gearbox::xnnpack::own
