// Describing a call of one of the kernels.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "delegates/gpu/plan/plan.h"

namespace gearbox::gpu {

// Arguments are added in the order of the kernel's parameters.
class Launch {
 public:
  Launch(const char* entry, std::vector<Variant> variants);

  Launch& Read(const Tensor& tensor);
  Launch& Write(const Tensor& tensor);
  // These also say how `load_input`, `load_weights` and `store_output` find their values.
  Launch& ReadInput(const Tensor& tensor);
  Launch& ReadWeights(const Tensor& tensor);
  Launch& WriteOutput(const Tensor& tensor);
  // An int, or else an int4, of which the rest is zero. Each must fit an int.
  Launch& Ints(std::initializer_list<int64_t> values);
  // A float with these bits, which may be those of any NaN.
  Launch& FloatBits(uint32_t bits);
  Launch& Float(float value);

  Launch& Set(Spec constant, int64_t value);
  Launch& Replace(const char* placeholder, std::string function);
  Launch& Flops(int64_t flops);

  const Step& step() const { return step_; }

 private:
  Step step_;
};

// ---- Grids and tiles. They follow from the device and the sizes alone. ----

// The most work-items that a group is given.
size_t MaxGroupSize(const DeviceInfo& device);

// `count` independent work-items.
std::vector<Variant> FlatVariants(const DeviceInfo& device, int64_t count);

struct ProductSize {
  int64_t rows;
  int64_t slices;  // Of the output.
  int64_t depth;   // The input slices in each sum.
  int64_t layers;
  bool multiplies_halves = false;
};

std::vector<Variant> ConvolutionVariants(const DeviceInfo& device, const ProductSize& size);
// For gemm.cl.
std::vector<Variant> ProductVariants(const DeviceInfo& device, const ProductSize& size);

// Has `variants` read `input` as an image where the device prefers that, and adds the other way for
// the tuner to try.
void OfferImage(const DeviceInfo& device, const Tensor& input, std::vector<Variant>& variants);

std::vector<Variant> DepthwiseVariants(const DeviceInfo& device, const Tensor& output);

// For `count` reductions of `length` slices each. The grid's `part_axis`, 0 or 1, shares one out.
std::vector<Variant> ReductionVariants(const DeviceInfo& device, int64_t count, int64_t length,
                                       int part_axis);

// For `count` queries. Empty if the scores of one do not fit in local memory.
std::vector<Variant> AttentionVariants(const DeviceInfo& device, int64_t count, int64_t keys,
                                       int64_t value_slices);

}  // namespace gearbox::gpu
