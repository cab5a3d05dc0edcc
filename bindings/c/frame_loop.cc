// Runs that are asynchronous or can be stopped, changes of conditions, and services.

#include <chrono>
#include <map>

#include "acceleration/service.h"
#include "base/status_macros.h"
#include "bindings/c/handles.h"

struct GearboxService {
  gearbox::Service service;
};

namespace gearbox::c_api {
namespace {

RunOptions WithTimeout(int64_t microseconds) {
  // A century, which keeps the clock's arithmetic from overflowing.
  constexpr int64_t kLongest = int64_t{100} * 365 * 24 * 3600 * 1'000'000;
  if (microseconds < 0 || microseconds > kLongest) return {};
  return {std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds)};
}

using Attributes = std::map<std::string, std::string>;

GearboxError* WithAttributes(const char* function, const void* handle, const char* const* names,
                             const char* const* values, size_t count,
                             absl::FunctionRef<absl::Status(const Attributes&)> update) {
  return Call(function,
              {{"the handle", handle},
               {"names", UnlessEmpty(names, count)},
               {"values", UnlessEmpty(values, count)}},
              [&] {
                Attributes changes;
                for (size_t i = 0; i < count; ++i) {
                  if (names[i] == nullptr) return Invalid(function, ": name ", i, " is null");
                  changes[names[i]] = values[i] == nullptr ? "" : values[i];
                }
                return update(changes);
              });
}

}  // namespace

extern "C" {

GearboxError* GearboxRunnerRunWithTimeout(GearboxRunner* runner, int64_t timeout_us) {
  if (runner == nullptr) return Call(__func__, {{"runner", runner}}, absl::OkStatus);
  return ErrorOfRun(runner->entry->Run(WithTimeout(timeout_us)));
}

GearboxError* GearboxRunnerRunAsync(GearboxRunner* runner, int64_t timeout_us, GearboxRunDone done,
                                    void* user_data) {
  return Call(__func__, {{"runner", runner}, {"done", reinterpret_cast<const void*>(done)}}, [&] {
    return runner->entry->RunAsync(
        [done, user_data](const absl::Status& status) { done(user_data, ErrorOfRun(status)); },
        WithTimeout(timeout_us));
  });
}

GearboxError* GearboxRunnerWait(GearboxRunner* runner) {
  return Call(__func__, {{"runner", runner}}, [&] {
    runner->runner->Wait();
    return absl::OkStatus();
  });
}

GearboxError* GearboxRunnerCancel(GearboxRunner* runner) {
  return Call(__func__, {{"runner", runner}}, [&] {
    runner->runner->Cancel();
    return absl::OkStatus();
  });
}

GearboxError* GearboxRunnerTrimMemory(GearboxRunner* runner) {
  return Call(__func__, {{"runner", runner}}, [&] { return runner->runner->TrimMemory(); });
}

GearboxError* GearboxRunnerUpdateAttributes(GearboxRunner* runner, const char* const* names,
                                            const char* const* values, size_t count) {
  return WithAttributes(__func__, runner, names, values, count, [&](const Attributes& changes) {
    return runner->runner->UpdateAttributes(changes);
  });
}

GearboxError* GearboxServiceCreate(const GearboxSettings* settings, const GearboxOptions* options,
                                   GearboxService** service) {
  return Make(__func__, {}, service, [&] {
    ServiceOptions shared;
    if (options != nullptr) shared = static_cast<const ServiceOptions&>(options->options);
    return GearboxService{
        Service(settings != nullptr ? settings->settings : Settings(), std::move(shared))};
  });
}

void GearboxServiceDelete(GearboxService* service) { delete service; }

GearboxError* GearboxServiceOpenRunner(const GearboxService* service, const GearboxModel* model,
                                       const GearboxOptions* options, GearboxRunner** runner) {
  return Make(__func__, {{"service", service}, {"model", model}}, runner,
              [&]() -> absl::StatusOr<GearboxRunner> {
                GEARBOX_ASSIGN_OR_RETURN(
                    const std::shared_ptr<Runner> opened,
                    service->service.Open(model->model,
                                          options != nullptr ? options->options : RunnerOptions()));
                return HandleOn(opened, *opened);
              });
}

GearboxError* GearboxServiceUpdateAttributes(GearboxService* service, const char* const* names,
                                             const char* const* values, size_t count) {
  return WithAttributes(__func__, service, names, values, count, [&](const Attributes& changes) {
    return service->service.UpdateAttributes(changes);
  });
}

GearboxError* GearboxServiceReplaceSettings(GearboxService* service,
                                            const GearboxSettings* settings) {
  return Call(__func__, {{"service", service}, {"settings", settings}},
              [&] { return service->service.ReplaceSettings(settings->settings); });
}

GearboxError* GearboxServiceTrimMemory(GearboxService* service) {
  return Call(__func__, {{"service", service}}, [&] { return service->service.TrimMemory(); });
}

}  // extern "C"
}  // namespace gearbox::c_api
