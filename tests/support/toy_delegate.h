#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "runtime/c/common.h"

namespace gearbox::testing {

inline constexpr int64_t kStatic = kTfLiteDelegateFlagsNone;
inline constexpr int64_t kDynamic = kTfLiteDelegateFlagsAllowDynamicTensors;
inline constexpr int64_t kPropagated = kTfLiteDelegateFlagsRequirePropagatedShapes;

// A delegate written against the C ABI alone, which computes float32 ADD and SUB of equal shapes
// and misbehaves on request.
class ToyDelegate {
 public:
  enum class Fault { kNone, kPrepare, kKernelInit, kKernelPrepare, kInvoke, kMakesOutputsDynamic };

  // Asks for `nodes`, by original index, or for every node that it can compute.
  explicit ToyDelegate(int64_t flags, std::vector<int> nodes = {});
  ToyDelegate(const ToyDelegate&) = delete;
  ToyDelegate& operator=(const ToyDelegate&) = delete;

  TfLiteDelegate* get() { return &abi_; }

  Fault fault = Fault::kNone;
  // Partitions with fewer nodes are declined.
  int min_partition_size = 1;
  // Rewires nodes past DEQUANTIZE, as LiteRT's helper for float16 does, taken or not.
  bool rewires = false;
  // The data behind each buffer handle. A tensor that has one is read from it and written to it.
  std::map<TfLiteBufferHandle, std::vector<float>> buffers;

  int times_applied = 0;
  int kernel_prepares = 0;
  int kernel_invokes = 0;
  int live_kernels = 0;
  // The first output's dimensions when a kernel's prepare last began.
  std::vector<int> output_dims_seen;

 private:
  struct Kernel;

  TfLiteStatus Apply(TfLiteContext* context);
  std::vector<int> Choose(TfLiteContext* context) const;

  TfLiteDelegate abi_;
  std::vector<int> nodes_;
};

}  // namespace gearbox::testing
