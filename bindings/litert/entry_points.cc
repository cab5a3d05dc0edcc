// All that libgearbox_delegate.so exports. docs/litert-plugin.md describes the options.

#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "acceleration/device/device.h"
#include "base/c_symbols.h"
#include "base/platform.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "bindings/event_log/log_event.h"
#include "bindings/litert/delegate.h"
#include "configuration/policy_check.h"
#include "configuration/settings_json.h"
#include "runtime/c/opaque/stable_delegate.h"
#include "schema/configuration_generated.h"

namespace gearbox::litert {
namespace {

struct Options {
  std::string settings;
  bool verbose = false;
  ServiceOptions service;
};

absl::Status SetOption(const std::string& key, const std::string& value, Options& options) {
  if (key == "settings") {
    options.settings = value;
  } else if (key == "state_dir") {
    options.service.state_dir = value;
  } else if (key == "unit_id") {
    options.service.unit_id = value;
  } else if (key == "compatibility_db") {
    options.service.compatibility_db = value;
  } else if (key == "verbose") {
    if (!absl::SimpleAtob(value, &options.verbose)) return Invalid("verbose is true or false");
  } else if (absl::StartsWith(key, "app.")) {
    options.service.attributes[key] = value;
  } else if (absl::StartsWith(key, "dimension.")) {
    options.service.dimensions[key.substr(key.find('.') + 1)] = value;
  } else {
    return Invalid("there is no option '", key, "'; there are settings, state_dir, unit_id, ",
                   "compatibility_db, verbose, app.NAME and dimension.NAME");
  }
  return absl::OkStatus();
}

absl::StatusOr<Settings> ReadSettings(const std::string& path) {
  if (absl::EndsWithIgnoreCase(path, ".fb")) return Settings::FromFlatBufferFile(path);
  if (!absl::EndsWithIgnoreCase(path, ".json") && !absl::EndsWithIgnoreCase(path, ".jsonc")) {
    return Unsupported(path, ": the plug-in reads .json and .fb files; ",
                       "'gearbox settings convert' makes one from the other encodings");
  }
  return LoadJsonSettings(path);
}

TfLiteDelegate* Create(Settings settings, Options options) {
  options.service.on_event = [verbose = options.verbose](const Event& event) {
    LogEvent(event, verbose);
  };
  return NewDelegate(std::move(settings), std::move(options.service));
}

// Faulty files are refused now, when the app can be told which option named them.
absl::StatusOr<TfLiteDelegate*> CreateExternal(const char* const* keys, const char* const* values,
                                               size_t count) {
  Options options;
  for (size_t i = 0; i < count; ++i) {
    if (keys == nullptr || values == nullptr || keys[i] == nullptr || values[i] == nullptr) {
      return Invalid("option ", i + 1, " is null");
    }
    GEARBOX_RETURN_IF_ERROR(SetOption(keys[i], values[i], options));
  }
  Settings settings;
  if (!options.settings.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(settings, ReadSettings(options.settings));
  }
  if (settings.policy() != nullptr) {
    GEARBOX_RETURN_IF_ERROR(At(options.settings, CheckPolicy(*settings.policy())));
  }
  Device::Options device;
  device.compatibility_db = options.service.compatibility_db;
  GEARBOX_RETURN_IF_ERROR(Device::Open(std::move(device)).status());
  return Create(std::move(settings), std::move(options));
}

TfLiteDelegate* CreateStable(const void* given) {
  tflite::TFLiteSettingsT settings;
  if (given != nullptr) static_cast<const tflite::TFLiteSettings*>(given)->UnPackTo(&settings);
  settings.stable_delegate_loader_settings.reset();  // They name this library.
  return Create(Settings::Pack(settings), {});
}

constexpr TfLiteDelegatePlugin kPlugin = {CreateStable, DeleteDelegate,
                                          [](TfLiteDelegate*) { return 0; }};

}  // namespace
}  // namespace gearbox::litert

// NOLINTBEGIN(readability-identifier-naming): loaders look for these names.
extern "C" {

GEARBOX_EXPORTED TfLiteDelegate* tflite_plugin_create_delegate(const char* const* keys,
                                                               const char* const* values,
                                                               size_t count,
                                                               void (*report_error)(const char*)) {
  const absl::StatusOr<TfLiteDelegate*> delegate =
      gearbox::litert::CreateExternal(keys, values, count);
  if (delegate.ok()) return *delegate;
  const std::string message = gearbox::Printable(delegate.status().message());
  if (report_error != nullptr) {
    report_error(message.c_str());
  } else {
    gearbox::platform::Log(gearbox::platform::Severity::kError, message);
  }
  return nullptr;
}

GEARBOX_EXPORTED void tflite_plugin_destroy_delegate(TfLiteDelegate* delegate) {
  gearbox::litert::DeleteDelegate(delegate);
}

GEARBOX_EXPORTED extern const TfLiteStableDelegate TFL_TheStableDelegate = {
    TFL_STABLE_DELEGATE_ABI_VERSION, "gearbox", gearbox::kVersion, &gearbox::litert::kPlugin};
}
// NOLINTEND(readability-identifier-naming)
