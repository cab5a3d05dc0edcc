#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace gearbox::gpu {

using Size3 = std::array<size_t, 3>;

// What an OpenCL device says of itself.
struct DeviceInfo {
  std::string name;
  std::string vendor;
  std::string driver_version;
  std::string version;

  // A simulator may claim to be both.
  bool is_gpu = false;
  bool is_cpu = false;
  bool has_half_arithmetic = false;
  bool has_exact_division = false;

  uint32_t compute_units = 0;
  size_t max_group_size = 0;
  Size3 max_group_extents = {};
  size_t max_parameter_bytes = 0;
  size_t buffer_alignment = 0;
  uint64_t max_buffer_bytes = 0;
  uint64_t global_memory_bytes = 0;
  uint64_t local_memory_bytes = 0;
};

}  // namespace gearbox::gpu
