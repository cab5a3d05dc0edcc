#include "bindings/litert_api/c/reporter.h"

#include <string>

#include "absl/strings/str_replace.h"

namespace gearbox::litert_api {

int Reporter::Report(const char* format, va_list arguments) {
  if (function_ == nullptr) return tflite::DefaultErrorReporter()->Report(format, arguments);
  ErrorCollector formatter;
  const int length = formatter.Report(format, arguments);
  // The whole text goes in the format, since not every binding can read a va_list.
  CallFunction(absl::StrReplaceAll(formatter.Take(), {{"%", "%%"}}).c_str());
  return length;
}

TfLiteStatus Reporter::ReportFailure(const absl::Status& status) {
  if (absl::IsCancelled(status)) return kTfLiteCancelled;
  ErrorReporter::Report("%s", std::string(status.message()).c_str());
  return absl::IsUnimplemented(status) ? kTfLiteUnresolvedOps : kTfLiteError;
}

// NOLINTNEXTLINE(cert-dcl50-cpp): nothing else makes a va_list.
void Reporter::CallFunction(const char* format, ...) const {
  va_list arguments;
  va_start(arguments, format);
  function_(user_data_, format, arguments);
  va_end(arguments);
}

}  // namespace gearbox::litert_api
