// What the tests of the frame loop, of services and of changing conditions share.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/folder.h"
#include "tests/acceleration/runner_support.h"
#include "tests/support/model_writer.h"

#define ASSERT_OK(call) ASSERT_EQ((call), absl::OkStatus())

namespace gearbox::testing {

// A policy's candidate on one of Gearbox's CPU plugins.
inline std::string OnThreads(const std::string& name, int threads, const std::string& fields = "") {
  return absl::StrCat("{name: '", name,
                      "', tflite_settings: {cpu_settings: {num_threads: ", threads, "}}, ", fields,
                      "}");
}

// Convolutions from float32 [1, size, size, 16] to the same shape. From a size of 64, they are
// worth sharing among threads.
inline std::shared_ptr<const tflite::FlatBufferModel> ConvModel(int size = 64, int layers = 3) {
  constexpr int kChannels = 16;
  ModelWriter writer;
  std::vector<float> weights(size_t{kChannels} * 9 * kChannels);
  for (size_t i = 0; i < weights.size(); ++i)
    weights[i] = (static_cast<float>(i * 7 % 11) - 4) / 150;
  const int filter = writer.Constant<float>({kChannels, 3, 3, kChannels}, weights);
  const int bias = writer.Constant<float>({kChannels}, std::vector<float>(kChannels, 0.5F));
  const int input = writer.Tensor({1, size, size, kChannels});
  int last = input;
  for (int layer = 0; layer < layers; ++layer) {
    last =
        writer.Op("CONV_2D", {last, filter, bias}, Options("Conv2D", "stride_w: 1, stride_h: 1"));
  }
  return ModelFrom(writer.EndSubgraph({input}, {last}).Finish());
}

inline int CountThreads() { return static_cast<int>(ListFolder("/proc/self/task").size()); }

}  // namespace gearbox::testing
