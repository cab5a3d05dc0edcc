// From LiteRT's options to what a Runner is opened with.

#pragma once

#include <memory>

#include "acceleration/runner.h"
#include "bindings/litert_api/c/options.h"

namespace gearbox::litert_api {

struct RunnerSetup {
  Settings settings;
  RunnerOptions options;
  // Null unless `options` need one. It must outlive the runner.
  std::unique_ptr<PluginRegistry> registry;
};

// Without settings of their own, the options become a policy: their delegates in order, then
// XNNPACK, then the CPU kernels. `has_reference` says that every op of the model has a kernel.
RunnerSetup SetupFor(const TfLiteInterpreterOptions& options, bool has_reference);

}  // namespace gearbox::litert_api
