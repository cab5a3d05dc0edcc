#pragma once

#include "absl/status/status.h"
#include "bindings/litert_api/c/c_api.h"
#include "runtime/error_reporter.h"

namespace gearbox::litert_api {

// Passes messages to the app's function, or without one to the default reporter.
class Reporter : public tflite::ErrorReporter {
 public:
  Reporter() = default;
  Reporter(GearboxReportFunction function, void* user_data)
      : function_(function), user_data_(user_data) {}

  int Report(const char* format, va_list arguments) override;

  // Reports a failure, and gives LiteRT's code for `status`.
  TfLiteStatus Check(const absl::Status& status) {
    return status.ok() ? kTfLiteOk : ReportFailure(status);
  }

 private:
  TfLiteStatus ReportFailure(const absl::Status& status);
  void CallFunction(const char* format, ...) const;

  GearboxReportFunction function_ = nullptr;
  void* user_data_ = nullptr;
};

}  // namespace gearbox::litert_api
