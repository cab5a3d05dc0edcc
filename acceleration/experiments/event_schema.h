// What the writer and the readers of events agree on. docs/experiments.md lists the fields.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>

namespace gearbox::experiments {

// Raised only if a field changes its meaning. Adding one leaves it alone.
inline constexpr int kSchemaVersion = 1;

// Every exported line begins with this, so a reader can find its feet after a cut line.
inline constexpr std::string_view kEventStart = R"({"schema_version":)";

// Latency buckets are 4.4% wide, and reach from a nanosecond to 18 minutes.
inline constexpr int kBucketsPerDoubling = 16;
inline constexpr int kBuckets = 40 * kBucketsPerDoubling;

inline int BucketOf(int64_t nanoseconds) {
  const double doublings = std::log2(static_cast<double>(std::max<int64_t>(nanoseconds, 1)));
  return std::min(static_cast<int>(doublings * kBucketsPerDoubling), kBuckets - 1);
}

// The coarse facts that events carry.
struct LoggedFact {
  const char* field;
  const char* variable;
};
inline constexpr LoggedFact kGpuFact = {"gpu_model", "tflite.gpu_model"};
inline constexpr LoggedFact kSocFact = {"soc_model", "tflite.soc_model"};
inline constexpr LoggedFact kLoggedFacts[] = {
    kGpuFact,
    kSocFact,
    {"device_model", "tflite.device_model"},
    {"android_sdk_version", "tflite.android_sdk_version"},
};

}  // namespace gearbox::experiments
