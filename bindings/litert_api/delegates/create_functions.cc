// From LiteRT's option structs to the TFLiteSettings that say the same.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/platform.h"
#include "base/status_macros.h"
#include "bindings/litert_api/delegates/described_delegate.h"
#include "bindings/litert_api/delegates/external.h"
#include "bindings/litert_api/delegates/gpu.h"
#include "bindings/litert_api/delegates/nnapi.h"
#include "bindings/litert_api/delegates/xnnpack.h"
#include "schema/configuration_generated.h"

struct TfLiteXNNPackDelegateWeightsCache {};

namespace gearbox::litert_api {
namespace {

constexpr char kXnnpack[] = "xnnpack";
constexpr char kInMemoryPath[] = ":memory";

std::string TextOf(const char* text) { return text == nullptr ? "" : text; }

void Delete(TfLiteDelegate* delegate) { delete DescribedDelegate::From(delegate); }

// Earlier releases of LiteRT had a shorter struct, with the address of a weights cache where
// `flags` now is. Bindings such as tflite_flutter still allocate that one, so what follows `flags`
// is read only if they look like flags.
TfLiteXNNPackDelegateOptions ReadOptions(const TfLiteXNNPackDelegateOptions* given) {
  constexpr uint32_t kMostFlags = 0xFFFF;
  if (given != nullptr && given->flags != 0 && given->flags <= kMostFlags) return *given;
  TfLiteXNNPackDelegateOptions options = TfLiteXNNPackDelegateOptionsDefault();
  if (given != nullptr) options.num_threads = given->num_threads;
  return options;
}

Settings SettingsFor(const TfLiteXNNPackDelegateOptions& options) {
  tflite::TFLiteSettingsT settings;
  settings.delegate = tflite::Delegate_XNNPACK;
  auto& own = *(settings.xnnpack_settings = std::make_unique<tflite::XNNPackSettingsT>());
  own.num_threads = std::max(options.num_threads, 0);
  own.flags = static_cast<tflite::XNNPackFlags>(options.flags);
  own.weight_cache_file_path = TextOf(options.weight_cache_file_path);
  if (own.weight_cache_file_path == kInMemoryPath) own.weight_cache_file_path.clear();
  return Settings::Pack(settings);
}

class XnnpackDelegate : public DescribedDelegate {
 public:
  explicit XnnpackDelegate(const TfLiteXNNPackDelegateOptions& options)
      : DescribedDelegate({kXnnpack, SettingsFor(options)}),
        cache_path_(TextOf(options.weight_cache_file_path)),
        options_(options) {
    if (options.weight_cache_file_path) options_.weight_cache_file_path = cache_path_.c_str();
  }

  const TfLiteXNNPackDelegateOptions& options() const { return options_; }

 private:
  const std::string cache_path_;
  TfLiteXNNPackDelegateOptions options_;
};

Settings SettingsFor(const TfLiteGpuDelegateOptionsV2& options) {
  const auto has = [&options](int flag) { return (options.experimental_flags & flag) != 0; };
  tflite::TFLiteSettingsT settings;
  settings.delegate = tflite::Delegate_GPU;
  settings.max_delegated_partitions = std::max(options.max_delegated_partitions, 1);
  auto& own = *(settings.gpu_settings = std::make_unique<tflite::GPUSettingsT>());
  if (options.is_precision_loss_allowed == -1) {
    using Priority = tflite::GPUInferencePriority;
    own.inference_priority1 = static_cast<Priority>(options.inference_priority1);
    own.inference_priority2 = static_cast<Priority>(options.inference_priority2);
    own.inference_priority3 = static_cast<Priority>(options.inference_priority3);
  } else {
    own.is_precision_loss_allowed = options.is_precision_loss_allowed != 0;
  }
  if (options.inference_preference == TFLITE_GPU_INFERENCE_PREFERENCE_SUSTAINED_SPEED) {
    own.inference_preference = tflite::GPUInferenceUsage_GPU_INFERENCE_PREFERENCE_SUSTAINED_SPEED;
  }
  own.enable_quantized_inference = has(TFLITE_GPU_EXPERIMENTAL_FLAGS_ENABLE_QUANT);
  if (has(TFLITE_GPU_EXPERIMENTAL_FLAGS_CL_ONLY)) {
    own.force_backend = tflite::GPUBackend_OPENCL;
  } else if (has(TFLITE_GPU_EXPERIMENTAL_FLAGS_GL_ONLY)) {
    own.force_backend = tflite::GPUBackend_OPENGL;
  }
  if (has(TFLITE_GPU_EXPERIMENTAL_FLAGS_ENABLE_SERIALIZATION)) {
    own.cache_directory = TextOf(options.serialization_dir);
    own.model_token = TextOf(options.model_token);
  }
  return Settings::Pack(settings);
}

Settings SettingsFor(const TfLiteNnapiDelegateOptions& options) {
  tflite::TFLiteSettingsT settings;
  settings.delegate = tflite::Delegate_NNAPI;
  settings.max_delegated_partitions = std::max(options.max_number_delegated_partitions, 0);
  auto& own = *(settings.nnapi_settings = std::make_unique<tflite::NNAPISettingsT>());
  // The schema counts from UNDEFINED, and the struct from the one after it.
  own.execution_preference =
      static_cast<tflite::NNAPIExecutionPreference>(options.execution_preference + 1);
  own.accelerator_name = TextOf(options.accelerator_name);
  own.cache_directory = TextOf(options.cache_dir);
  own.model_token = TextOf(options.model_token);
  own.allow_nnapi_cpu_on_android_10_plus = options.disallow_nnapi_cpu == 0;
  own.allow_fp16_precision_for_fp32 = options.allow_fp16 != 0;
  own.support_library_handle = reinterpret_cast<intptr_t>(options.nnapi_support_library_handle);
  return Settings::Pack(settings);
}

absl::Status Describe(const TfLiteExternalDelegateOptions* options, BackEndDescription& result) {
  result.library = TextOf(options == nullptr ? nullptr : options->lib_path);
  if (options == nullptr || result.library.empty()) return Invalid("the options name no library");
  if (options->count < 0 || options->count > kExternalDelegateMaxOptions) {
    return Invalid("the count of options is ", options->count, ", and not 0 to ",
                   kExternalDelegateMaxOptions);
  }
  for (int i = 0; i < options->count; ++i) {
    const char* const key = options->keys[i];
    const char* const value = options->values[i];
    if (key == nullptr || value == nullptr) return Invalid("option ", i + 1, " is null");
    if (absl::StripAsciiWhitespace(key).empty() || absl::StrContains(key, ':') ||
        absl::StrContains(key, ';') || absl::StrContains(value, ';')) {
      return Invalid("option '", key, "': a key cannot be blank or hold a colon, and neither a ",
                     "key nor a value can hold a semicolon");
    }
    absl::StrAppend(&result.library_options, i == 0 ? "" : ";", key, ":", value);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace gearbox::litert_api

namespace api = gearbox::litert_api;

TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault() {
  TfLiteXNNPackDelegateOptions options = {};
  options.flags = TFLITE_XNNPACK_DELEGATE_FLAG_QS8 | TFLITE_XNNPACK_DELEGATE_FLAG_QU8 |
                  TFLITE_XNNPACK_DELEGATE_FLAG_DYNAMIC_FULLY_CONNECTED;
  options.weight_cache_file_descriptor = -1;
  return options;
}

TfLiteDelegate* TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions* options) {
  return new api::XnnpackDelegate(api::ReadOptions(options));
}

TfLiteDelegate* TfLiteXNNPackDelegateCreateWithThreadpool(
    const TfLiteXNNPackDelegateOptions* options, TfLiteContext* /*context*/) {
  return TfLiteXNNPackDelegateCreate(options);
}

void TfLiteXNNPackDelegateDelete(TfLiteDelegate* delegate) { api::Delete(delegate); }

const TfLiteXNNPackDelegateOptions* TfLiteXNNPackDelegateGetOptions(TfLiteDelegate* delegate) {
  api::DescribedDelegate* described = api::DescribedDelegate::From(delegate);
  if (described == nullptr || described->description().kind != api::kXnnpack) return nullptr;
  return &static_cast<api::XnnpackDelegate*>(described)->options();
}

int TfLiteXNNPackDelegateGetFlags(TfLiteDelegate* delegate) {
  const TfLiteXNNPackDelegateOptions* options = TfLiteXNNPackDelegateGetOptions(delegate);
  return options == nullptr ? 0 : static_cast<int>(options->flags);
}

void* TfLiteXNNPackDelegateGetThreadPool(TfLiteDelegate* /*delegate*/) { return nullptr; }

bool TfLiteXNNPackDelegateCanUseInMemoryWeightCacheProvider() { return false; }

const char* TfLiteXNNPackDelegateInMemoryFilePath() { return api::kInMemoryPath; }

TfLiteXNNPackDelegateWeightsCache* TfLiteXNNPackDelegateWeightsCacheCreate() {
  return new TfLiteXNNPackDelegateWeightsCache;
}

TfLiteXNNPackDelegateWeightsCache* TfLiteXNNPackDelegateWeightsCacheCreateWithSize(
    size_t /*size*/) {
  return TfLiteXNNPackDelegateWeightsCacheCreate();
}

bool TfLiteXNNPackDelegateWeightsCacheFinalizeSoft(TfLiteXNNPackDelegateWeightsCache* cache) {
  return cache != nullptr;
}

bool TfLiteXNNPackDelegateWeightsCacheFinalizeHard(TfLiteXNNPackDelegateWeightsCache* cache) {
  return cache != nullptr;
}

void TfLiteXNNPackDelegateWeightsCacheDelete(TfLiteXNNPackDelegateWeightsCache* cache) {
  delete cache;
}

TfLiteGpuDelegateOptionsV2 TfLiteGpuDelegateOptionsV2Default() {
  TfLiteGpuDelegateOptionsV2 options = {};
  options.is_precision_loss_allowed = -1;
  options.inference_priority1 = TFLITE_GPU_INFERENCE_PRIORITY_MAX_PRECISION;
  options.experimental_flags = TFLITE_GPU_EXPERIMENTAL_FLAGS_ENABLE_QUANT;
  options.max_delegated_partitions = 1;
  return options;
}

TfLiteDelegate* TfLiteGpuDelegateV2Create(const TfLiteGpuDelegateOptionsV2* options) {
  const TfLiteGpuDelegateOptionsV2 defaults = TfLiteGpuDelegateOptionsV2Default();
  return new api::DescribedDelegate({"gpu", api::SettingsFor(options ? *options : defaults)});
}

void TfLiteGpuDelegateV2Delete(TfLiteDelegate* delegate) { api::Delete(delegate); }

TfLiteExternalDelegateOptions TfLiteExternalDelegateOptionsDefault(const char* lib_path) {
  TfLiteExternalDelegateOptions options = {lib_path};
  options.insert = TfLiteExternalDelegateOptionsInsert;
  return options;
}

TfLiteStatus TfLiteExternalDelegateOptionsInsert(TfLiteExternalDelegateOptions* options,
                                                 const char* key, const char* value) {
  if (options == nullptr || options->count < 0 || options->count >= kExternalDelegateMaxOptions) {
    return kTfLiteError;
  }
  options->keys[options->count] = key;
  options->values[options->count++] = value;
  return kTfLiteOk;
}

TfLiteDelegate* TfLiteExternalDelegateCreate(const TfLiteExternalDelegateOptions* options) {
  api::BackEndDescription description = {"external"};
  const absl::Status status = gearbox::At(__func__, api::Describe(options, description));
  if (status.ok()) return new api::DescribedDelegate(std::move(description));
  gearbox::platform::Log(gearbox::platform::Severity::kError, status.message());
  return nullptr;
}

void TfLiteExternalDelegateDelete(TfLiteDelegate* delegate) { api::Delete(delegate); }

TfLiteNnapiDelegateOptions TfLiteNnapiDelegateOptionsDefault() {
  TfLiteNnapiDelegateOptions options = {TfLiteNnapiDelegateOptions::kUndefined};
  options.disallow_nnapi_cpu = 1;
  options.max_number_delegated_partitions = 3;
  return options;
}

TfLiteDelegate* TfLiteNnapiDelegateCreate(const TfLiteNnapiDelegateOptions* options) {
  const TfLiteNnapiDelegateOptions defaults = TfLiteNnapiDelegateOptionsDefault();
  return new api::DescribedDelegate({"nnapi", api::SettingsFor(options ? *options : defaults)});
}

void TfLiteNnapiDelegateDelete(TfLiteDelegate* delegate) { api::Delete(delegate); }
