// The baseline of ../bindings.py: calls from C, on the runner that a binding has opened.

#include <jni.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#include "bindings/c/gearbox.h"

static double Microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

// The time of one call, which copies the first input in, runs, and copies the first output out.
double TimeCalls(GearboxRunner* runner, const void* source, void* result, int count) {
  GearboxTensor* input = GearboxRunnerInput(runner, 0);
  const GearboxTensor* output = GearboxRunnerOutput(runner, 0);
  const double start = Microseconds();
  for (int i = 0; i < count; ++i) {
    if (GearboxTensorWrite(input, source, GearboxTensorByteSize(input)) ||
        GearboxRunnerRun(runner) ||
        GearboxTensorRead(output, result, GearboxTensorByteSize(output))) {
      abort();
    }
  }
  return (Microseconds() - start) / count;
}

JNIEXPORT jdouble JNICALL Java_dev_gearbox_Calls_inC(JNIEnv* java, jclass unused, jlong runner,
                                                     jobject source, jobject result, jint count) {
  return TimeCalls((GearboxRunner*)(intptr_t)runner, (*java)->GetDirectBufferAddress(java, source),
                   (*java)->GetDirectBufferAddress(java, result), count);
}
