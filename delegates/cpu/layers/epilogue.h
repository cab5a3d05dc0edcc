#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compute/kernels.h"
#include "delegates/cpu/layers/image.h"
#include "delegates/cpu/layers/step.h"
#include "delegates/cpu/plan/buffers.h"
#include "delegates/graph/cache/weight_store.h"

namespace gearbox::cpu {

// The steps that follow a layer. They run on each block of its result while that is in the cache.
class Epilogue {
 public:
  Epilogue(const compute::Kernels& kernels, const Image& image)
      : kernels_(kernels), pixels_(image.pixels()), channels_(image.channels) {}

  bool empty() const { return steps_.empty(); }
  const std::vector<Step>& steps() const { return steps_; }
  void Append(const Step& step) { steps_.push_back(step); }
  // A rough estimate, for so many elements.
  int64_t Cycles(int64_t elements) const;

  // Finds the operands. False if memory runs out.
  bool Prepare(graph::WeightStore& store, Buffers& buffers);

  // Once prepared: offers a first step that adds a whole tensor, with its limits, to the layer's
  // own kernel. If `takes` it, the step is left out, and AddendFrom() gives its operand.
  void OfferSum(absl::FunctionRef<bool(compute::Limits limits)> takes);
  compute::Addend AddendFrom(int64_t pixel) const {
    if (addend_ == nullptr) return {};
    return {reinterpret_cast<const float*>(addend_->data) + pixel * addend_channels_,
            addend_channels_, addend_channels_};
  }

  // `in` and `out` point at channel 0 of `first_pixel`, which is counted through the whole batch.
  void Run(const char* in, char* out, int64_t first_pixel, int64_t pixels, Range channels) const;
  void RunInPlace(char* block, int64_t first_pixel, int64_t pixels, Range channels) const {
    if (!empty()) Run(block, block, first_pixel, pixels, channels);
  }

 private:
  template <typename T>
  void RunStep(size_t index, const char* in, char* out, int64_t first_pixel, int64_t pixels,
               Range channels) const;
  void Apply(const Step& step, const compute::Operands<float>& block) const;
  void Apply(const Step& step, const compute::Operands<uint8_t>& block) const;

  const compute::Kernels& kernels_;
  int64_t pixels_;
  int channels_;
  std::vector<Step> steps_;
  std::vector<const Buffer*> operands_;  // By step.
  const Buffer* addend_ = nullptr;
  int addend_channels_ = 0;
};

}  // namespace gearbox::cpu
