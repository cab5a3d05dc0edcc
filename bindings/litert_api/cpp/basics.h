// What nearly every C++ header of LiteRT's brings with it.

#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "bindings/litert_api/common.h"
#include "runtime/error_reporter.h"

namespace tflite {

using std::string;

inline namespace gearbox_abi {

class StderrReporter : public ErrorReporter {
 public:
  using ErrorReporter::Report;
  int Report(const char* format, va_list arguments) override {
    return DefaultErrorReporter()->Report(format, arguments);
  }
};

}  // namespace gearbox_abi
}  // namespace tflite

#define TF_LITE_REPORT_ERROR(reporter, ...) \
  static_cast<::tflite::ErrorReporter*>(reporter)->Report(__VA_ARGS__)
