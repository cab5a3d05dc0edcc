// What a runner is opened from: a model, settings and options.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "bindings/c/handles.h"
#include "bindings/c/json.h"
#include "configuration/limits.h"
#include "configuration/policy_check.h"
#include "configuration/policy_tables.h"
#include "configuration/settings_json.h"
#include "configuration/settings_reading.h"
#include "configuration/signing/keys.h"
#include "configuration/signing/signature.h"
#include "configuration/variables.h"

namespace gearbox::c_api {
namespace {

constexpr int kMaxThreads = 256;
constexpr int kMaxOpVersion = 1000;

absl::StatusOr<GearboxSettings> ReadSettings(absl::string_view bytes, const char* type_name) {
  if (bytes.size() > kMaxSettingsBytes) {
    return OverLimit("settings may take at most ", kMaxSettingsBytes, " bytes");
  }
  std::optional<SettingsType> type;
  if (type_name != nullptr) {
    GEARBOX_ASSIGN_OR_RETURN(type, ParseSettingsType(type_name));
  }
  GEARBOX_ASSIGN_OR_RETURN(Settings settings, IsFlatBuffer(bytes)
                                                  ? Settings::FromFlatBuffer(bytes, type)
                                                  : ParseJsonSettings(bytes, type));
  if (settings.policy() != nullptr) GEARBOX_RETURN_IF_ERROR(CheckPolicy(*settings.policy()));
  return GearboxSettings{std::move(settings)};
}

// All that a model refers to. The members are destroyed from the last.
struct LoadedModel {
  HeldBytes buffer;
  ErrorCollector errors;
  std::unique_ptr<tflite::FlatBufferModel> model;
};

absl::StatusOr<GearboxModel> Share(const std::shared_ptr<LoadedModel>& loaded) {
  if (loaded->model == nullptr) return Invalid(loaded->errors.Take());
  return GearboxModel{{loaded, loaded->model.get()}};
}

DeviceFacts AskReader(GearboxPowerReader reader, void* user_data) {
  DeviceFacts facts;
  for (const char* variable : {kThermalStatus, kBatteryPercent}) {
    if (const int32_t value = reader(user_data, variable); value >= 0)
      facts[variable] = absl::StrCat(value);
  }
  for (const char* variable : {kPowerSaving, kOnBattery}) {
    if (const int32_t value = reader(user_data, variable); value >= 0)
      facts[variable] = value > 0 ? "true" : "false";
  }
  return facts;
}

absl::StatusOr<int> ParseCount(absl::string_view key, const char* value, int most) {
  int count = 0;
  if (absl::SimpleAtoi(value, &count) && count >= 1 && count <= most) return count;
  return Invalid(key, " is a number from 1 to ", most, ", and not '", value, "'");
}

absl::Status SetOption(absl::string_view key, const char* value, GearboxOptions& handle) {
  RunnerOptions& options = handle.options;
  const std::pair<absl::string_view, std::string*> texts[] = {
      {"state_dir", &options.state_dir},
      {"signature", &options.signature},
      {"model_name", &options.model_name},
      {"unit_id", &options.unit_id},
      {"compatibility_db", &options.compatibility_db},
      {"validation_child", &options.validation.child_program},
      {"validation_revision", &options.validation.revision}};
  std::string known;
  for (const auto& [name, text] : texts) {
    if (key == name) {
      *text = value;
      return absl::OkStatus();
    }
    absl::StrAppend(&known, name, ", ");
  }
  if (key == "threads") {
    GEARBOX_ASSIGN_OR_RETURN(options.num_threads, ParseCount(key, value, kMaxThreads));
  } else if (key == "max_threads") {
    GEARBOX_ASSIGN_OR_RETURN(options.max_threads, ParseCount(key, value, kMaxThreads));
  } else if (key == "target_run_us") {
    GEARBOX_ASSIGN_OR_RETURN(const int time, ParseCount(key, value, INT32_MAX));
    options.target_run_time = std::chrono::microseconds(time);
  } else if (key == "power_state_ms") {
    GEARBOX_ASSIGN_OR_RETURN(const int time, ParseCount(key, value, INT32_MAX));
    options.power_state_period = std::chrono::milliseconds(time);
  } else if (key == "trace") {
    GEARBOX_ASSIGN_OR_RETURN(options.trace, Trace::ToFile(value));
  } else if (key == "update_key") {
    // A malformed key is kept, so that an app which ignores the error accepts no update at all.
    handle.update_keys.emplace_back(value);
    options.updates.verify = RequireSignature(handle.update_keys);
    return At(key, signing::ParsePublicKey(value).status());
  } else if (key == "update_library") {
    options.updates.libraries.emplace_back(value);
  } else if (key == "update_folder") {
    options.updates.folders.emplace_back(value);
  } else if (absl::StartsWith(key, "app.")) {
    options.attributes[std::string(key)] = value;
  } else if (absl::ConsumePrefix(&key, "device.")) {
    options.device_facts[std::string(key)] = value;
  } else if (absl::ConsumePrefix(&key, "arm.")) {
    options.forced_arms[std::string(key)] = value;
  } else if (absl::ConsumePrefix(&key, "dimension.")) {
    options.dimensions[std::string(key)] = value;
  } else if (absl::ConsumePrefix(&key, "variant.")) {
    options.model_variants.Add(std::string(key), value);
  } else {
    return Invalid("there is no option '", key, "'; there are ", known,
                   "threads, max_threads, target_run_us, power_state_ms, trace, update_key, "
                   "update_library, update_folder, app.NAME, device.VARIABLE, "
                   "arm.KEY, dimension.NAME and variant.NAME");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<HeldBytes> HoldBuffer(const void* data, size_t size, void (*release)(void*),
                                     void* user_data) {
  HeldBytes held = {{static_cast<const char*>(data), data == nullptr ? 0 : size}};
  if (release != nullptr) held.owner = std::shared_ptr<void>(user_data, release);
  if (held.bytes.size() > kMaxCopiedBytes) {
    return OverLimit("a model in a buffer may take at most ", kMaxCopiedBytes, " bytes");
  }
  if (release != nullptr) return held;
  const auto copy = std::make_shared<std::string>(held.bytes);
  return HeldBytes{*copy, copy};
}

extern "C" {

GearboxError* GearboxSettingsFromFile(const char* path, const char* type,
                                      GearboxSettings** settings) {
  return Make(__func__, {{"path", path}}, settings, [&]() -> absl::StatusOr<GearboxSettings> {
    GEARBOX_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxSettingsBytes));
    absl::StatusOr<GearboxSettings> read = ReadSettings(bytes, type);
    if (!read.ok()) return At(path, read.status());
    return read;
  });
}

GearboxError* GearboxSettingsFromBuffer(const void* data, size_t size, const char* type,
                                        GearboxSettings** settings) {
  return Make(__func__, {{"data", data}}, settings, [&] {
    return ReadSettings({static_cast<const char*>(data), std::min(size, kMaxSettingsBytes + 1)},
                        type);
  });
}

void GearboxSettingsDelete(GearboxSettings* settings) { delete settings; }

GearboxError* GearboxModelFromFile(const char* path, GearboxModel** model) {
  return Make(__func__, {{"path", path}}, model, [&]() -> absl::StatusOr<GearboxModel> {
    const auto loaded = std::make_shared<LoadedModel>();
    loaded->model = tflite::FlatBufferModel::BuildFromFile(path, &loaded->errors);
    if (loaded->model == nullptr && !IsReadable(path)) return Unavailable(loaded->errors.Take());
    return Share(loaded);
  });
}

GearboxError* GearboxModelFromDescriptor(int descriptor, uint64_t offset, uint64_t length,
                                         GearboxModel** model) {
  return Make(__func__, {}, model, [&]() -> absl::StatusOr<GearboxModel> {
    if (std::max(offset, length) > static_cast<uint64_t>(PTRDIFF_MAX)) {
      return Invalid("the offset ", offset, " or the length ", length, " is past any file's end");
    }
    const auto loaded = std::make_shared<LoadedModel>();
    loaded->model = tflite::FlatBufferModel::BuildFromFileDescriptor(descriptor, offset, length,
                                                                     &loaded->errors);
    return Share(loaded);
  });
}

GearboxError* GearboxModelFromBuffer(const void* data, size_t size,
                                     void (*release)(void* user_data), void* user_data,
                                     GearboxModel** model) {
  const auto loaded = std::make_shared<LoadedModel>();
  absl::StatusOr<HeldBytes> held = HoldBuffer(data, size, release, user_data);
  return Make(__func__, {{"data", data}}, model, [&]() -> absl::StatusOr<GearboxModel> {
    GEARBOX_ASSIGN_OR_RETURN(loaded->buffer, std::move(held));
    const std::string_view bytes = loaded->buffer.bytes;
    loaded->model =
        tflite::FlatBufferModel::BuildFromBuffer(bytes.data(), bytes.size(), &loaded->errors);
    return Share(loaded);
  });
}

void GearboxModelDelete(GearboxModel* model) { delete model; }

GearboxOptions* GearboxOptionsCreate() { return new GearboxOptions; }

void GearboxOptionsDelete(GearboxOptions* options) { delete options; }

GearboxError* GearboxOptionsSet(GearboxOptions* options, const char* key, const char* value) {
  return Call(__func__, {{"options", options}, {"key", key}, {"value", value}},
              [&] { return SetOption(key, value, *options); });
}

GearboxError* GearboxOptionsAddModelVariant(GearboxOptions* options, const char* name,
                                            const GearboxModel* model, int32_t has_own_interface) {
  return Call(__func__, {{"options", options}, {"name", name}, {"model", model}}, [&] {
    using Interface = ModelVariants::Interface;
    options->options.model_variants.Add(
        name, model->model, has_own_interface != 0 ? Interface::kOwn : Interface::kSame);
    return absl::OkStatus();
  });
}

GearboxError* GearboxOptionsSetInputShape(GearboxOptions* options, size_t position,
                                          const int32_t* dims, size_t rank) {
  return Call(__func__, {{"options", options}, {"dims", UnlessEmpty(dims, rank)}}, [&] {
    GEARBOX_ASSIGN_OR_RETURN(options->options.input_shapes[position], ReadDims(dims, rank));
    return absl::OkStatus();
  });
}

GearboxError* GearboxOptionsAddCustomOp(GearboxOptions* options, const char* name,
                                        const TfLiteRegistration* kernel, int32_t min_version,
                                        int32_t max_version) {
  return Call(__func__, {{"options", options}, {"name", name}, {"kernel", kernel}}, [&] {
    if (min_version < 1 || min_version > max_version || max_version > kMaxOpVersion) {
      return Invalid("custom op ", name, ": versions ", min_version, " to ", max_version,
                     " are not a range within 1 to ", kMaxOpVersion);
    }
    if (kernel->invoke == nullptr) return Invalid("custom op ", name, ": its kernel has no invoke");
    options->options.custom_ops.AddCustom(name, kernel, min_version, max_version);
    return absl::OkStatus();
  });
}

GearboxError* GearboxOptionsSetPowerReader(GearboxOptions* options, GearboxPowerReader reader,
                                           void* user_data) {
  return Call(__func__, {{"options", options}}, [&] {
    options->options.read_power_state = nullptr;
    if (reader == nullptr) return absl::OkStatus();
    options->options.read_power_state = [reader, user_data] {
      return AskReader(reader, user_data);
    };
    return absl::OkStatus();
  });
}

GearboxError* GearboxOptionsSetListener(GearboxOptions* options, GearboxListener listener,
                                        void* user_data) {
  return Call(__func__, {{"options", options}}, [&] {
    options->options.on_event = nullptr;
    if (listener == nullptr) return absl::OkStatus();
    options->options.on_event = [listener, user_data](const Event& event) {
      listener(user_data, new GearboxText{ToJson(event)});
    };
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace gearbox::c_api
