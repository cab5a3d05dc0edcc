// LiteRT's mini-benchmark, for apps that are written against it. The model is a plain one, and is
// validated and measured as under a policy with FASTEST; see docs/validation.md.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "schema/configuration_generated.h"

namespace tflite::acceleration {
inline namespace gearbox_abi {

// Use it from one thread at a time. Destroying it ends any tests in progress.
class MiniBenchmark {
 public:
  MiniBenchmark() = default;
  MiniBenchmark(const MiniBenchmark&) = delete;
  MiniBenchmark& operator=(const MiniBenchmark&) = delete;
  virtual ~MiniBenchmark() = default;

  // Starts whatever tests remain, in the background.
  virtual void TriggerMiniBenchmark() = 0;

  // Runs nothing. It has no tflite_settings until all tests are done, or if the default back end is
  // the fastest.
  virtual ComputeSettingsT GetBestAcceleration() = 0;

  // Counts the default back end too. -1 if the settings or the model cannot be used.
  virtual int NumRemainingAccelerationTests() = 0;

  // What has happened since the last call, in this process or an earlier one.
  virtual std::vector<MiniBenchmarkEventT> MarkAndGetEventsToLog() = 0;

  // Has no effect, since a test that dies is noticed at once.
  virtual void SetEventTimeoutForTesting(int64_t timeout_us) = 0;
};

// Never null. It copies `settings`, which need a model_file and a storage_file_path.
std::unique_ptr<MiniBenchmark> CreateMiniBenchmark(const MinibenchmarkSettings& settings,
                                                   const std::string& model_namespace,
                                                   const std::string& model_id);

}  // namespace gearbox_abi
}  // namespace tflite::acceleration
