// A stand-in for the part of the NDK's header that Gearbox uses.

#pragma once

extern "C" {

enum { ANDROID_LOG_INFO = 4, ANDROID_LOG_WARN = 5, ANDROID_LOG_ERROR = 6 };

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
int __android_log_write(int priority, const char* tag, const char* text);
}
