#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace gearbox::gpu {

using Size3 = std::array<size_t, 3>;

// What a device says of itself, in terms that do not depend on the API.
struct DeviceInfo {
  std::string name;
  std::string vendor;
  std::string driver_version;
  std::string version;

  // A simulator may claim to be both.
  bool is_gpu = false;
  bool is_cpu = false;
  // It has memory of its own, and with that local memory which is faster than its caches.
  bool is_discrete = false;
  bool has_half_arithmetic = false;
  bool has_exact_division = false;
  // Of four pairs of signed bytes.
  bool has_packed_dot = false;
  // It reads images faster than buffers.
  bool prefers_images = false;

  // The lanes of every subgroup, if kernels may rely on that and pass values among them, or 0.
  int subgroup_size = 0;
  // The rows, columns and depth of its cooperative product of float16 into float32, or zeros.
  std::array<int, 3> matrix = {};

  uint32_t compute_units = 0;
  size_t max_group_size = 0;
  Size3 max_group_extents = {};
  // Of one kernel.
  size_t max_parameter_bytes = 0;
  size_t max_buffers = SIZE_MAX;
  size_t buffer_alignment = 0;
  uint64_t max_buffer_bytes = 0;
  size_t max_image_texels = 0;  // Of an image over a buffer. 0 if it has none.
  uint64_t global_memory_bytes = 0;
  uint64_t local_memory_bytes = 0;
};

}  // namespace gearbox::gpu
