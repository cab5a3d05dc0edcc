// The C API's options.

#include "bindings/litert_api/c/options.h"

#include <algorithm>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "bindings/litert_api/c/c_api_experimental.h"

namespace gearbox::litert_api {
namespace {

constexpr int kMostVersions = 1000;

// Takes the error over.
absl::Status StatusOf(GearboxError* error) {
  absl::Status status = error == nullptr ? absl::OkStatus() : Invalid(GearboxErrorMessage(error));
  GearboxErrorDelete(error);
  return status;
}

// `read` is one of Gearbox's C functions, lacking only its out-parameter.
template <typename Read>
absl::StatusOr<Settings> ReadSettings(const Read& read) {
  GearboxSettings* handle = nullptr;
  GEARBOX_RETURN_IF_ERROR(StatusOf(read(&handle)));
  return std::move(std::unique_ptr<GearboxSettings>(handle)->settings);
}

TfLiteStatus Note(TfLiteInterpreterOptions& options, const absl::Status& status) {
  options.fault.Update(status);
  return options.reporter.Check(status);
}

TfLiteStatus SetSettings(TfLiteInterpreterOptions& options, absl::StatusOr<Settings> settings) {
  if (!settings.ok()) return Note(options, settings.status());
  options.settings = *std::move(settings);
  return kTfLiteOk;
}

TfLiteRegistration RegistrationOf(const TfLiteOperator& op) {
  TfLiteRegistration registration = {};
  registration.registration_external = const_cast<TfLiteOperator*>(&op);
  return registration;
}

// From any version of the struct. Bindings leave its later members unset, or lack them.
template <typename Given>
TfLiteRegistration RegistrationOf(const Given& given) {
  if constexpr (!std::is_same_v<Given, TfLiteRegistration_V1>) {
    const bool has_functions = given.init || given.prepare || given.invoke;
    if (!has_functions && given.registration_external != nullptr) {
      return RegistrationOf(*given.registration_external);
    }
  }
  return {given.init, given.free, given.prepare, given.invoke};
}

template <typename Kernel, typename Code>
KernelFinder FinderOf(const Kernel* (*find_builtin)(void*, Code, int),
                      const Kernel* (*find_custom)(void*, const char*, int), void* user_data) {
  return [=](int code, const char* name, int version) -> std::optional<TfLiteRegistration> {
    const Kernel* kernel = nullptr;
    if (name == nullptr && find_builtin != nullptr) {
      kernel = find_builtin(user_data, static_cast<Code>(code), version);
    } else if (name != nullptr && find_custom != nullptr) {
      kernel = find_custom(user_data, name, version);
    }
    if (kernel == nullptr) return std::nullopt;
    return RegistrationOf(*kernel);
  };
}

// `custom_name` counts only for the code of a custom op.
void AddKernel(TfLiteInterpreterOptions& options, int code, const char* custom_name,
               const TfLiteRegistration& kernel, int min_version, int max_version) {
  tflite::MutableOpResolver& kernels = options.runner.options.custom_ops;
  min_version = std::max(min_version, 0);
  max_version = std::min(max_version, kMostVersions);
  if (code == kTfLiteBuiltinCustom) {
    kernels.AddCustom(custom_name, &kernel, min_version, max_version);
  } else {
    kernels.AddBuiltin(static_cast<tflite::BuiltinOperator>(code), &kernel, min_version,
                       max_version);
  }
}

}  // namespace

AddedDelegate Added(TfLiteDelegate* delegate) {
  if (const auto* described = DescribedDelegate::From(delegate)) return described->description();
  return delegate;
}

absl::StatusOr<Settings> ReadSettingsFile(const char* path) {
  return ReadSettings(
      [path](GearboxSettings** result) { return GearboxSettingsFromFile(path, nullptr, result); });
}

}  // namespace gearbox::litert_api

namespace api = gearbox::litert_api;

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCreate() { return new TfLiteInterpreterOptions; }

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions* options) {
  return options == nullptr ? nullptr : new TfLiteInterpreterOptions(*options);
}

void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions* options) { delete options; }

void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions* options, int32_t threads) {
  if (options != nullptr) options->threads = threads;
}

void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions* options,
                                         TfLiteOpaqueDelegate* delegate) {
  if (options != nullptr && delegate != nullptr) options->delegates.push_back(api::Added(delegate));
}

void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions* options,
                                              GearboxReportFunction report, void* user_data) {
  if (options != nullptr) options->reporter = {report, user_data};
}

TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions* options,
                                                        bool enable) {
  if (options == nullptr) return kTfLiteError;
  options->is_cancellable = enable;
  return kTfLiteOk;
}

void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions* options, bool enable) {
  if (options != nullptr) options->uses_nnapi = enable;
}

void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions* /*options*/,
                                                       bool /*enable*/) {}

// Kernels.

void TfLiteInterpreterOptionsAddOperator(TfLiteInterpreterOptions* options, TfLiteOperator* op) {
  if (options == nullptr || op == nullptr) return;
  const int version = TfLiteOperatorGetVersion(op);
  api::AddKernel(*options, TfLiteOperatorGetBuiltInCode(op), TfLiteOperatorGetCustomName(op),
                 api::RegistrationOf(*op), version, version);
}

void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions* options,
                                          TfLiteBuiltinOperator op,
                                          const TfLiteRegistration* registration,
                                          int32_t min_version, int32_t max_version) {
  if (options == nullptr || registration == nullptr) return;
  api::AddKernel(*options, op, nullptr, api::RegistrationOf(*registration), min_version,
                 max_version);
}

void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions* options, const char* name,
                                         const TfLiteRegistration* registration,
                                         int32_t min_version, int32_t max_version) {
  if (options == nullptr || registration == nullptr) return;
  api::AddKernel(*options, kTfLiteBuiltinCustom, name, api::RegistrationOf(*registration),
                 min_version, max_version);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define GEARBOX_DEFINE_SET_OP_RESOLVER(function, Kernel, Code)                            \
  void function(TfLiteInterpreterOptions* options,                                        \
                const Kernel* (*find_builtin)(void*, Code, int),                          \
                const Kernel* (*find_custom)(void*, const char*, int), void* user_data) { \
    if (options == nullptr) return;                                                       \
    options->kernel_finders = {api::FinderOf(find_builtin, find_custom, user_data)};      \
  }
// NOLINTEND(bugprone-macro-parentheses)

GEARBOX_DEFINE_SET_OP_RESOLVER(TfLiteInterpreterOptionsSetOpResolver, TfLiteRegistration,
                               TfLiteBuiltinOperator)
GEARBOX_DEFINE_SET_OP_RESOLVER(TfLiteInterpreterOptionsSetOpResolverV1, TfLiteRegistration_V1,
                               TfLiteBuiltinOperator)
GEARBOX_DEFINE_SET_OP_RESOLVER(TfLiteInterpreterOptionsSetOpResolverV2, TfLiteRegistration_V2,
                               TfLiteBuiltinOperator)
GEARBOX_DEFINE_SET_OP_RESOLVER(TfLiteInterpreterOptionsSetOpResolverV3, TfLiteRegistration_V3,
                               TfLiteBuiltinOperator)
GEARBOX_DEFINE_SET_OP_RESOLVER(TfLiteInterpreterOptionsSetOpResolverExternal, TfLiteOperator, int)

void TfLiteInterpreterOptionsSetOpResolverExternalWithFallback(
    TfLiteInterpreterOptions* options,
    const TfLiteOperator* (*find_builtin_operator)(void*, int, int),
    const TfLiteOperator* (*find_custom_operator)(void*, const char*, int),
    const TfLiteRegistration* (*find_builtin)(void*, TfLiteBuiltinOperator, int),
    const TfLiteRegistration* (*find_custom)(void*, const char*, int), void* user_data) {
  if (options == nullptr) return;
  options->kernel_finders = {api::FinderOf(find_builtin_operator, find_custom_operator, user_data),
                             api::FinderOf(find_builtin, find_custom, user_data)};
}

// Gearbox's additions.

TfLiteStatus GearboxInterpreterOptionsSetSettingsFile(TfLiteInterpreterOptions* options,
                                                      const char* path) {
  return options == nullptr ? kTfLiteError
                            : api::SetSettings(*options, api::ReadSettingsFile(path));
}

TfLiteStatus GearboxInterpreterOptionsSetSettings(TfLiteInterpreterOptions* options,
                                                  const void* data, size_t size) {
  if (options == nullptr) return kTfLiteError;
  return api::SetSettings(*options, api::ReadSettings([&](GearboxSettings** result) {
    return GearboxSettingsFromBuffer(data, size, nullptr, result);
  }));
}

TfLiteStatus GearboxInterpreterOptionsSet(TfLiteInterpreterOptions* options, const char* key,
                                          const char* value) {
  if (options == nullptr) return kTfLiteError;
  const absl::string_view name = absl::NullSafeStringView(key);
  // The app holds the tensors of the model that it gave.
  if (name == "signature" || absl::StartsWith(name, "variant.")) {
    return api::Note(*options, gearbox::Invalid("LiteRT's API cannot use the option '", name, "'"));
  }
  return api::Note(*options, api::StatusOf(GearboxOptionsSet(&options->runner, key, value)));
}
