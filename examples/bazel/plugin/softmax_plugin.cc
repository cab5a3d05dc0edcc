// A whole plugin. Its delegate takes a model's last int8 SOFTMAX, and leaves the rest to others.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>

#include "configuration/delegate_registry.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/common.h"

namespace {

// What the kernel keeps of the node that it replaces. Tensors may move, so they are kept by index.
struct Step {
  int input;
  int output;
  float beta;
};

void* Init(TfLiteContext* context, const char* buffer, size_t /*length*/) {
  const auto& partition = *reinterpret_cast<const TfLiteDelegateParams*>(buffer);
  TfLiteNode* node = nullptr;
  TfLiteRegistration* op = nullptr;
  context->GetNodeAndRegistration(context, partition.nodes_to_replace->data[0], &node, &op);
  const float beta = static_cast<const TfLiteSoftmaxParams*>(node->builtin_data)->beta;
  return new Step{node->inputs->data[0], node->outputs->data[0], beta};
}

void Free(TfLiteContext* /*context*/, void* step) { delete static_cast<Step*>(step); }

TfLiteStatus Prepare(TfLiteContext* context, TfLiteNode* node) {
  const Step& step = *static_cast<const Step*>(node->user_data);
  TfLiteIntArray* shape = TfLiteIntArrayCopy(context->tensors[step.input].dims);
  return context->ResizeTensor(context, &context->tensors[step.output], shape);
}

// A probability p is stored as 256 p - 128.
void Softmax(const int8_t* in, int8_t* out, size_t width, float scale) {
  const int most = *std::max_element(in, in + width);
  const auto weight = [&](size_t i) { return std::exp(scale * static_cast<float>(in[i] - most)); };
  float sum = 0;
  for (size_t i = 0; i < width; ++i) sum += weight(i);
  for (size_t i = 0; i < width; ++i) {
    out[i] = static_cast<int8_t>(std::min(std::lround(256 * weight(i) / sum) - 128, 127L));
  }
}

TfLiteStatus Invoke(TfLiteContext* context, TfLiteNode* node) {
  const Step& step = *static_cast<const Step*>(node->user_data);
  const TfLiteTensor& input = context->tensors[step.input];
  int8_t* output = context->tensors[step.output].data.int8;
  const size_t width = input.dims->data[input.dims->size - 1];
  for (size_t row = 0; row < input.bytes; row += width) {
    Softmax(input.data.int8 + row, output + row, width, step.beta * input.params.scale);
  }
  return kTfLiteOk;
}

bool CanTake(TfLiteContext* context, int index) {
  TfLiteNode* node = nullptr;
  TfLiteRegistration* op = nullptr;
  context->GetNodeAndRegistration(context, index, &node, &op);
  if (op->builtin_code != kTfLiteBuiltinSoftmax) return false;
  const TfLiteTensor& input = context->tensors[node->inputs->data[0]];
  const TfLiteTensor& output = context->tensors[node->outputs->data[0]];
  return input.type == kTfLiteInt8 && output.type == kTfLiteInt8 && input.dims->size > 0 &&
         output.params.scale == 1.0F / 256 && output.params.zero_point == -128;
}

TfLiteStatus TakeNodes(TfLiteContext* context, TfLiteDelegate* delegate) {
  TfLiteIntArray* plan = nullptr;
  if (context->GetExecutionPlan(context, &plan) != kTfLiteOk) return kTfLiteError;
  int position = plan->size - 1;
  while (position >= 0 && !CanTake(context, plan->data[position])) --position;
  if (position < 0) return kTfLiteOk;

  TfLiteIntArray* taken = TfLiteIntArrayCreate(1);
  taken->data[0] = plan->data[position];
  TfLiteRegistration kernel = {Init, Free, Prepare, Invoke};
  kernel.custom_name = "Softmax";
  const TfLiteStatus status =
      context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, taken, delegate);
  TfLiteIntArrayFree(taken);
  return status;
}

class SoftmaxPlugin : public tflite::delegates::DelegatePluginInterface {
 public:
  static std::unique_ptr<DelegatePluginInterface> New(const tflite::TFLiteSettings& /*settings*/) {
    return std::make_unique<SoftmaxPlugin>();
  }

  tflite::TfLiteDelegatePtr Create() override {
    auto* delegate = new TfLiteDelegate(TfLiteDelegateCreate());
    delegate->Prepare = TakeNodes;
    return {delegate, [](TfLiteDelegate* done) { delete done; }};
  }

  int GetDelegateErrno(TfLiteDelegate* /*delegate*/) override { return 0; }
};

TFLITE_REGISTER_DELEGATE_FACTORY_FUNCTION(SoftmaxPlugin, SoftmaxPlugin::New)

}  // namespace
