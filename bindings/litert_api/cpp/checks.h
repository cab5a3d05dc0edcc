// LiteRT's assertions for custom ops. They end the process; TF_LITE_ENSURE gives an error instead.

#pragma once

#include <cstdio>
#include <cstdlib>

#define TFLITE_ABORT std::abort()
#define TF_LITE_FATAL(message) (std::fprintf(stderr, "%s\n", (message)), TFLITE_ABORT)

#define TFLITE_CHECK(condition) ((condition) ? (void)0 : TF_LITE_FATAL("expected " #condition))
#define TFLITE_CHECK_EQ(a, b) TFLITE_CHECK((a) == (b))
#define TFLITE_CHECK_NE(a, b) TFLITE_CHECK((a) != (b))
#define TFLITE_CHECK_LT(a, b) TFLITE_CHECK((a) < (b))
#define TFLITE_CHECK_LE(a, b) TFLITE_CHECK((a) <= (b))
#define TFLITE_CHECK_GT(a, b) TFLITE_CHECK((a) > (b))
#define TFLITE_CHECK_GE(a, b) TFLITE_CHECK((a) >= (b))
#define TF_LITE_ASSERT(condition) TFLITE_CHECK(condition)
#define TF_LITE_ASSERT_EQ(a, b) TFLITE_CHECK_EQ(a, b)

// These only in a debug build. The condition is evaluated in any.
#ifdef NDEBUG
#define TFLITE_DCHECK(condition) ((void)(condition))
#else
#define TFLITE_DCHECK(condition) TFLITE_CHECK(condition)
#endif
#define TFLITE_DCHECK_EQ(a, b) TFLITE_DCHECK((a) == (b))
#define TFLITE_DCHECK_NE(a, b) TFLITE_DCHECK((a) != (b))
#define TFLITE_DCHECK_LT(a, b) TFLITE_DCHECK((a) < (b))
#define TFLITE_DCHECK_LE(a, b) TFLITE_DCHECK((a) <= (b))
#define TFLITE_DCHECK_GT(a, b) TFLITE_DCHECK((a) > (b))
#define TFLITE_DCHECK_GE(a, b) TFLITE_DCHECK((a) >= (b))
#define TFLITE_ASSERT_FALSE TFLITE_DCHECK(false)
