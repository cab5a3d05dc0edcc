// The controls of libtest_opencl.so and libtest_vulkan.so. Each forwards to the real library,
// watches what passes, and fails when told to.

#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace gearbox::testing {

inline constexpr int kInjectedError = -5;  // CL_OUT_OF_RESOURCES

// Set members only while no call is in progress.
struct DriverControls {
  // The call with this number, counting from 1, fails. Releases neither count nor fail.
  int64_t failing_call = 0;
  bool breaks_sources = false;
  bool rejects_binaries = false;
  std::string driver_version;     // Empty for the real one.
  uint64_t max_buffer_bytes = 0;  // Likewise 0.
  // A GPU with small limits and half arithmetic, whose times are made up. The environment variable
  // TEST_OPENCL_PHONE sets it too.
  bool poses_as_phone = false;
  // Empty for the real one, or for the environment's TEST_GPU_NAME.
  std::string device_name;

  // Only Vulkan has these. The variable TEST_VULKAN_POSE sets one of the poses, by its last word.
  bool poses_as_desktop = false;  // A discrete card, whose times are made up.
  bool poses_as_bare = false;     // A GPU with no extension, and no clock.
  bool drops_barriers = false;
  // If it is positive, the timed recording with this number is the fastest, and all others tie.
  int fastest_recording = 0;

  int64_t calls = 0;
  std::string failed_function;
  std::map<std::string, int> calls_by_function;
  uint64_t allocated_bytes = 0;
  int seeded_pipeline_caches = 0;
};

// What libtest_vulkan.so takes for an AHardwareBuffer, when it poses as a phone.
struct alignas(4096) FakeHardwareBuffer {
  float values[1024];
};

struct DriverState {
  DriverControls controls;
  int live_objects = 0;
  std::string findings;  // Of Vulkan's validation layers.
  std::mutex mutex;
};

}  // namespace gearbox::testing

extern "C" gearbox::testing::DriverState* TestDriverState();
