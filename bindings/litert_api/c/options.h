#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "bindings/c/handles.h"
#include "bindings/litert_api/c/reporter.h"
#include "bindings/litert_api/delegates/described_delegate.h"

namespace gearbox::litert_api {

// From one of LiteRT's create functions, or else made by the app itself.
using AddedDelegate = std::variant<BackEndDescription, TfLiteDelegate*>;
AddedDelegate Added(TfLiteDelegate* delegate);

// Asks the app for a kernel. `custom_name` is null for a builtin op.
using KernelFinder = std::function<std::optional<TfLiteRegistration>(
    int code, const char* custom_name, int version)>;

// The settings in a file of JSON or a flatbuffer. Errors begin with the path.
absl::StatusOr<Settings> ReadSettingsFile(const char* path);

}  // namespace gearbox::litert_api

struct TfLiteInterpreterOptions {
  gearbox::litert_api::Reporter reporter;
  int threads = -1;
  std::vector<gearbox::litert_api::AddedDelegate> delegates;
  bool uses_nnapi = false;
  bool uses_default_delegate = true;
  bool is_cancellable = false;
  // In the order in which they are asked.
  std::vector<gearbox::litert_api::KernelFinder> kernel_finders;

  std::optional<gearbox::Settings> settings;
  GearboxOptions runner;  // It has the app's kernels too.
  // The first failure of a call that set something.
  absl::Status fault;
};
