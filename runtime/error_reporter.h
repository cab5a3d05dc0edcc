#pragma once

#include <cstdarg>
#include <string>

namespace tflite {
inline namespace gearbox_abi {

// Receives the text of errors. It must outlive the models and interpreters that use it.
class ErrorReporter {
 public:
  virtual ~ErrorReporter() = default;

  // One call is one whole message, formatted as by printf.
  virtual int Report(const char* format, va_list arguments) = 0;
  int Report(const char* format, ...) __attribute__((format(printf, 2, 3)));
};

// Writes to standard error, and on Android to logcat. Wherever a reporter is asked for, null means
// this one.
ErrorReporter* DefaultErrorReporter();

}  // namespace gearbox_abi
}  // namespace tflite

namespace gearbox {

// Keeps messages for the app to show or log. Not thread-safe.
class ErrorCollector : public tflite::ErrorReporter {
 public:
  using tflite::ErrorReporter::Report;
  int Report(const char* format, va_list arguments) override;

  // The messages since the last call, separated by line breaks.
  std::string Take();

 private:
  std::string messages_;
};

}  // namespace gearbox
