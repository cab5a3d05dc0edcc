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
  Launch(KernelFile file, const char* entry, std::vector<Variant> variants);

  // `type_macro`, if given, is defined as the tensor's storage.
  Launch& Read(const Tensor& tensor, const char* type_macro = nullptr);
  Launch& Write(const Tensor& tensor, const char* type_macro = nullptr);
  // An int, int2 or int4. Each must fit an int.
  Launch& Ints(std::initializer_list<int64_t> values);
  Launch& Float(float value);

  Launch& Define(const char* macro, int64_t value);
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
};

// For gemm.cl and convolution.cl. Only the first can share out its sums.
std::vector<Variant> ProductVariants(const DeviceInfo& device, const ProductSize& size,
                                     bool can_share_sums);

std::vector<Variant> DepthwiseVariants(const DeviceInfo& device, const Tensor& output);

// For `count` reductions of `length` slices each. The grid's `part_axis`, 0 or 1, shares one out.
std::vector<Variant> ReductionVariants(const DeviceInfo& device, int64_t count, int64_t length,
                                       int part_axis);

}  // namespace gearbox::gpu
