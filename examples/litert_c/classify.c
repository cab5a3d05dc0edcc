// Classifies a picture through LiteRT's C API. Nothing in it is Gearbox's.
//
//   classify MODEL PIXELS

#include <stdio.h>

#include "tensorflow/lite/c/c_api.h"
#include "tensorflow/lite/delegates/gpu/delegate.h"

// Returns the best class, or -1.
static int Classify(TfLiteInterpreter* interpreter, const char* pixels_path) {
  if (TfLiteInterpreterAllocateTensors(interpreter) != kTfLiteOk) return -1;
  TfLiteTensor* input = TfLiteInterpreterGetInputTensor(interpreter, 0);
  FILE* pixels = fopen(pixels_path, "rb");
  if (pixels == NULL) return -1;
  const size_t read = fread(TfLiteTensorData(input), TfLiteTensorByteSize(input), 1, pixels);
  fclose(pixels);
  if (read != 1 || TfLiteInterpreterInvoke(interpreter) != kTfLiteOk) return -1;

  const TfLiteTensor* output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  if (TfLiteTensorType(output) != kTfLiteInt8) return -1;
  const int8_t* scores = TfLiteTensorData(output);
  int best = 0;
  for (int i = 1; i < (int)TfLiteTensorByteSize(output); ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  return best;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("Usage: classify MODEL PIXELS\n", stderr);
    return 2;
  }
  TfLiteModel* model = TfLiteModelCreateFromFile(argv[1]);
  TfLiteDelegate* gpu = TfLiteGpuDelegateV2Create(NULL);
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsAddDelegate(options, gpu);
  TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, options);
  const int best = interpreter == NULL ? -1 : Classify(interpreter, argv[2]);
  if (best >= 0) {
    printf("class %d\n", best);
  } else {
    fputs("Could not get int8 scores for these pixels.\n", stderr);
  }
  TfLiteInterpreterDelete(interpreter);
  TfLiteInterpreterOptionsDelete(options);
  TfLiteGpuDelegateV2Delete(gpu);
  TfLiteModelDelete(model);
  return best < 0;
}
