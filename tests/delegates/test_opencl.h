// The controls of libtest_opencl.so, an OpenCL library that forwards to the system's, watches what
// passes, and fails when told to.

#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace gearbox::testing {

inline constexpr int kInjectedError = -5;  // CL_OUT_OF_RESOURCES

// Set members only while no call is in progress.
struct OpenClControls {
  // The call with this number, counting from 1, fails. Releases neither count nor fail.
  int64_t failing_call = 0;
  bool breaks_sources = false;
  bool rejects_binaries = false;
  std::string driver_version;     // Empty for the real one.
  uint64_t max_buffer_bytes = 0;  // Likewise 0.
  // A GPU with small limits and half arithmetic, whose times are made up. The environment variable
  // TEST_OPENCL_PHONE sets it too.
  bool poses_as_phone = false;

  int64_t calls = 0;
  std::string failed_function;
  std::map<std::string, int> calls_by_function;
  uint64_t allocated_bytes = 0;
};

struct OpenClState {
  OpenClControls controls;
  int live_objects = 0;
  std::mutex mutex;
};

}  // namespace gearbox::testing

extern "C" gearbox::testing::OpenClState* TestOpenClState();
