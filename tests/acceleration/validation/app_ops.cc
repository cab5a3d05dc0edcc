#include "tests/acceleration/validation/app_ops.h"

void AddAppOps(tflite::MutableOpResolver& resolver) {
  TfLiteRegistration triple = {};
  triple.invoke = [](TfLiteContext* context, TfLiteNode* node) {
    const TfLiteTensor& input = context->tensors[node->inputs->data[0]];
    for (size_t i = 0; i < input.bytes / sizeof(float); ++i) {
      context->tensors[node->outputs->data[0]].data.f[i] = 3 * input.data.f[i];
    }
    return kTfLiteOk;
  };
  resolver.AddCustom("Triple", &triple);
}
