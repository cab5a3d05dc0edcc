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
inline constexpr LoggedFact kDeviceFact = {"device_model", "tflite.device_model"};
inline constexpr LoggedFact kAndroidFact = {"android_sdk_version", "tflite.android_sdk_version"};
inline constexpr LoggedFact kOsFact = {"os", "gearbox.os"};
inline constexpr LoggedFact kOsVersionFact = {"os_version", "gearbox.os_version"};
inline constexpr LoggedFact kLoggedFacts[] = {kGpuFact,     kSocFact, kDeviceFact,
                                              kAndroidFact, kOsFact,  kOsVersionFact};

// What an app may log in one launch.
inline constexpr size_t kMaxDimensions = 8;
inline constexpr size_t kMaxAppMetrics = 16;
inline constexpr double kLargestMetricValue = 1e15;

// The built-in metric, and how events spell it with its direction and its kind.
inline constexpr std::string_view kDisagreement = "disagreement";
inline constexpr std::string_view kDisagreementKey = "disagreement:lower:mean";
// What reports call the time of a run, so that no app's metric may have this name either.
inline constexpr std::string_view kLatency = "latency";

inline bool IsMetricName(std::string_view name) {
  constexpr size_t kLongest = 40;
  return !name.empty() && name.size() <= kLongest && name != kLatency &&
         name.find_first_not_of(
             "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.") ==
             std::string_view::npos;
}

}  // namespace gearbox::experiments
