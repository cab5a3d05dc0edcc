#pragma once

#include <cstdarg>
#include <string>
#include <utility>

namespace tflite {
inline namespace gearbox_abi {

// Receives the text of errors. It must outlive the models and interpreters that use it.
class ErrorReporter {
 public:
  virtual ~ErrorReporter() = default;

  // One call is one whole message, formatted as by printf.
  virtual int Report(const char* format, va_list arguments) = 0;
  int Report(const char* format, ...) __attribute__((format(printf, 2, 3)));

  // Follows the message of a failure whose kind is known. `code` is an absl::StatusCode.
  virtual void NoteCode(int /*code*/) {}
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
  void NoteCode(int code) override { code_ = code; }

  // The messages since the last call, separated by line breaks.
  std::string Take();
  // The absl::StatusCode of the last failure since the last call, or 0.
  int TakeCode() { return std::exchange(code_, 0); }

 private:
  std::string messages_;
  int code_ = 0;
};

}  // namespace gearbox
