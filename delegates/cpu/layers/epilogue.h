#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compute/kernels.h"
#include "delegates/cpu/layers/image.h"
#include "delegates/cpu/plan/buffers.h"
#include "delegates/graph/cache/weight_store.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// An activation, sum or product that works on each element of a layer's result.
struct Step {
  // For a node that reads that result as `main`. Nothing if it is not such an op, or if its
  // operands would broadcast in another way than along whole pixels.
  static std::optional<Step> For(const graph::Node& node, graph::Value main);

  // The operand is added to the first channels only, as if padded with zeros. Only for a step
  // that runs in place.
  void TakeUnpadded(graph::Value narrow);

  compute::Elementwise::Op op = compute::Elementwise::kCopy;
  compute::Limits limits;
  std::optional<compute::ByteSum> byte_sum;  // In place of the op, for quantised numbers.

  graph::Value operand;  // May be omitted. Valid only while planning.
  float scalar = 0;      // In place of an omitted operand.
  bool operand_is_scalar = true;
  int operand_channels = 0;
  int64_t period = 1;  // How many pixels in a row share one pixel of the operand.
  const Buffer* buffer = nullptr;
  const void* constant = nullptr;
};

// The steps that follow a layer. They run on each block of its result while that is in the cache.
class Epilogue {
 public:
  Epilogue(const compute::Kernels& kernels, int channels)
      : wide_kernels_(kernels),
        kernels_(compute::KernelsForRows(kernels, channels)),
        channels_(channels) {}

  bool empty() const { return steps_.empty(); }
  const std::vector<Step>& steps() const { return steps_; }
  void Append(const Step& step) { steps_.push_back(step); }
  // A rough estimate, for so many elements.
  int64_t Cycles(int64_t elements) const;

  // Finds the operands. False if memory runs out.
  bool Prepare(graph::WeightStore& store, Buffers& buffers);

  // `in` and `out` point at channel 0 of `first_pixel`, which is counted through the whole batch.
  void Run(const char* in, char* out, int64_t first_pixel, int64_t pixels, Range channels) const;
  void RunInPlace(char* block, int64_t first_pixel, int64_t pixels, Range channels) const {
    if (!empty()) Run(block, block, first_pixel, pixels, channels);
  }

 private:
  void AddBytes(const Step& step, const uint8_t* in, uint8_t* out, int64_t first_pixel,
                int64_t pixels, Range channels) const;
  void ApplyToFloats(const Step& step, const float* in, float* out, int64_t first_pixel,
                     int64_t pixels, Range channels) const;
  void Apply(compute::Elementwise block) const;

  const compute::Kernels& wide_kernels_;
  const compute::Kernels& kernels_;  // Their vectors suit the channels.
  int channels_;
  std::vector<Step> steps_;
};

}  // namespace gearbox::cpu
