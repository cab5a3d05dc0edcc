// What the tests of a model's life under a delegate share.

#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "configuration/delegate_registry.h"
#include "configuration/settings_json.h"
#include "gtest/gtest.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {

// Two fully connected layers of `width` by `width`. Its tensor 0 is the input.
inline std::string Dense(int rows, int width, int seed = 0) {
  ModelWriter writer;
  const int x = writer.Tensor({rows, width});
  int y = x;
  for (int layer = 0; layer < 2; ++layer) {
    std::vector<float> weights(size_t{1} * width * width);
    for (size_t at = 0; at < weights.size(); ++at) {
      weights[at] = static_cast<float>(static_cast<int>((at + layer) * (3 + seed) % 11) - 5) / 64;
    }
    y = writer.Op("FULLY_CONNECTED", {y, writer.Constant({width, width}, weights)});
  }
  return writer.EndSubgraph({x}, {y}).Finish();
}

struct Events : DelegateObserver {
  void OnNodeRefused(const TfLiteContext*, int, std::string_view) override { ++refusals; }
  void OnCacheUsed(std::string_view, bool hit) override { ++(hit ? hits : misses); }

  std::atomic<int> refusals = 0;
  std::atomic<int> hits = 0;
  std::atomic<int> misses = 0;
};

// A plugin and one of its delegates, which is null if it could not be made.
struct Plugged {
  Plugged(const char* name, const std::string& json, KnownModel model = {})
      : plugin(*PluginRegistry::Global().Create(name, ParseJsonSettings(json)->tflite_settings(),
                                                {{}, events, false, "", std::move(model)})) {}

  std::shared_ptr<Events> events = std::make_shared<Events>();
  std::unique_ptr<PluginRegistry::Plugin> plugin;
  tflite::TfLiteDelegatePtr delegate = plugin->Create();
};

inline bool Resize(tflite::Interpreter& interpreter, const std::vector<int>& shape) {
  return interpreter.ResizeInputTensor(0, shape) == kTfLiteOk &&
         interpreter.AllocateTensors() == kTfLiteOk;
}

// Runs `test` in a child of fork(), which is killed if it hangs.
inline pid_t StartChild(absl::FunctionRef<void()> test) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(120);
  test();
  std::fflush(nullptr);
  std::_Exit(::testing::Test::HasFailure() ? 1 : 0);
}

inline void ExpectSuccessOf(pid_t child) {
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

inline void InChild(absl::FunctionRef<void()> test) { ExpectSuccessOf(StartChild(test)); }

}  // namespace gearbox::testing
