// What a partition does on the device, for one set of shapes. Plain data: making one calls no
// OpenCL.

#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "delegates/gpu/cl/device_info.h"
#include "delegates/gpu/plan/tensor.h"

namespace gearbox::gpu {

struct Buffer {
  enum class Role { kScratch, kConstant, kUpload, kDownload };

  Role role = Role::kScratch;
  Storage storage = Storage::kFloat;
  size_t bytes = 0;
  // For a constant. Within a partition, equal keys mean equal contents, whatever the shapes.
  std::string key;
  // Valid until the host's tensors next change.
  std::function<Numbers()> contents;
};

// A kernel's argument: a buffer, or else up to four words.
struct Argument {
  int buffer = -1;
  bool is_written = false;
  std::array<int32_t, 4> words = {};
  size_t word_count = 0;
};

// One way to compile and launch a step. All give the same result, but for the order of sums.
struct Variant {
  std::string defines;
  // Rounded up to whole work-groups at launch; kernels check their own bounds.
  Size3 grid;
  // Work-groups worth trying, best guess first. Powers of two, which are halved to fit the device.
  std::vector<Size3> groups;
};

// The files in kernels/ that hold entry points.
enum class KernelFile { kConvolution, kDepthwise, kGemm, kImage, kMovement, kReduction };

// One launch.
struct Step {
  KernelFile file;
  const char* entry;
  std::string defines;
  std::string epilogue;  // Generated code, in which only Gearbox's own names appear.
  std::vector<Argument> arguments;
  std::vector<Variant> variants;  // Best guess first.

  std::string label;  // For profiles and errors.
  int64_t flops = 0;
};

// A buffer that holds one of the host's tensors, as the host lays it out.
struct Transfer {
  int tensor;
  int buffer;
  size_t bytes;
};

struct Plan {
  std::vector<Buffer> buffers;  // Some may be unused.
  std::vector<Step> steps;
  std::vector<Transfer> uploads;
  std::vector<Transfer> downloads;
  // Downloaded too, if any step checks indices: the limit that one broke, or 0, and then the index.
  int fault_buffer = -1;
};

}  // namespace gearbox::gpu
