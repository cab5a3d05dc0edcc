// How a plugin tells Gearbox of the driver or library behind it.

#pragma once

#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "configuration/plugin_context.h"

namespace tflite {
inline namespace gearbox_abi {
struct TFLiteSettings;
}  // namespace gearbox_abi
}  // namespace tflite

namespace gearbox {

// Values by variable name, such as "tflite.gpu_model".
using DeviceFacts = std::map<std::string, std::string>;

// Either function may be empty. Both may be called on any thread. Fields may be added.
struct Driver {
  // Text that changes when the driver does, such as its files' sizes and dates. Quarantines,
  // verdicts and remembered facts lapse with it. It is asked at every launch, so it must be quick
  // and must not load the driver.
  std::function<std::string(const tflite::TFLiteSettings&, const PluginContext&)> stamp;

  // What the names of this driver's facts begin with, such as "gearbox.opencl.".
  std::string facts_prefix;
  // Loads the driver and asks it, which may crash. Called only when one of its facts is needed.
  std::function<absl::StatusOr<DeviceFacts>()> probe;
};

}  // namespace gearbox
