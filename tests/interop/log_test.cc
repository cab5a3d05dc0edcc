#include <gtest/gtest.h>

#include "runtime/error_reporter.h"

namespace gearbox {
namespace {

TEST(LogTest, KeepsLinesAndLettersAndEscapesWhatWouldSteerATerminal) {
  testing::internal::CaptureStderr();
  tflite::DefaultErrorReporter()->Report("%s", "é\n\x1b[2J\r\xc2\x9b\xff");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "gearbox: é\n\\x1b[2J\\x0d\\xc2\\x9b\\xff\n");
}

}  // namespace
}  // namespace gearbox
