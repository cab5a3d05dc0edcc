#include "runtime/error_reporter.h"

#include <cstdio>
#include <utility>

#include "base/platform.h"

namespace {

std::string Format(const char* format, va_list arguments) {
  va_list copy;
  va_copy(copy, arguments);
  const int length = std::vsnprintf(nullptr, 0, format, copy);
  va_end(copy);
  if (length < 0) return format;
  std::string text(length, '\0');
  std::vsnprintf(text.data(), text.size() + 1, format, arguments);
  return text;
}

class LogReporter : public tflite::ErrorReporter {
 public:
  int Report(const char* format, va_list arguments) override {
    const std::string text = Format(format, arguments);
    gearbox::platform::Log(gearbox::platform::Severity::kError, text);
    return static_cast<int>(text.size());
  }
};

}  // namespace

namespace tflite {
inline namespace gearbox_abi {

int ErrorReporter::Report(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = Report(format, arguments);
  va_end(arguments);
  return result;
}

ErrorReporter* DefaultErrorReporter() {
  static auto* const kReporter = new LogReporter;
  return kReporter;
}

}  // namespace gearbox_abi
}  // namespace tflite

namespace gearbox {

int ErrorCollector::Report(const char* format, va_list arguments) {
  const std::string text = Format(format, arguments);
  if (!messages_.empty()) messages_ += '\n';
  messages_ += text;
  return static_cast<int>(text.size());
}

std::string ErrorCollector::Take() { return std::exchange(messages_, {}); }

}  // namespace gearbox
