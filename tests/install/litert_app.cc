// A C++ program as it is written for LiteRT, for the demo's model.

#include <algorithm>
#include <cstdio>

#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"
#include "tensorflow/lite/interpreter.h"
#include "tensorflow/lite/kernels/kernel_util.h"
#include "tensorflow/lite/kernels/register.h"
#include "tensorflow/lite/model.h"
#include "tensorflow/lite/profiling/profiler.h"

int main(int /*argc*/, char** argv) {
  const auto model = tflite::FlatBufferModel::VerifyAndBuildFromFile(argv[1]);
  if (model == nullptr) return 1;
  tflite::profiling::Profiler profiler(100);
  const tflite::TfLiteDelegatePtr xnnpack(TfLiteXNNPackDelegateCreate(nullptr),
                                          TfLiteXNNPackDelegateDelete);
  const tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates resolver;
  std::unique_ptr<tflite::Interpreter> interpreter;
  TF_LITE_ENSURE_STATUS(tflite::InterpreterBuilder(*model, resolver)(&interpreter));
  interpreter->SetAllowFp16PrecisionForFp32(true);
  interpreter->SetProfiler(&profiler);
  TF_LITE_ENSURE_STATUS(interpreter->ModifyGraphWithDelegate(xnnpack.get()));
  TF_LITE_ENSURE_STATUS(interpreter->AllocateTensors());
  std::fill_n(interpreter->typed_input_tensor<int8_t>(0),
              tflite::NumElements(interpreter->input_tensor(0)), 0);
  profiler.StartProfiling();
  TF_LITE_ENSURE_STATUS(interpreter->Invoke());
  std::printf("%d scores in %zu step\n", tflite::SizeOfDimension(interpreter->output_tensor(0), 1),
              profiler.GetProfileEvents().size());
  return 0;
}
