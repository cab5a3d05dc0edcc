// An external delegate that takes no node, and writes the primary subgraph to a file. Its options:
// `path`; `inputs` and `outputs`, as tensor indices between spaces; and `prepare`, which if present
// has the host's kernels prepare the nodes first, as the plug-in for LiteRT does.

#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "runtime/c/views/int_array.h"
#include "runtime/writer/model_writer.h"

namespace {

struct WritingDelegate {
  TfLiteDelegate delegate{};
  std::map<std::string, std::string> options;
};

std::vector<int> Indices(const std::string& text) {
  std::vector<int> indices;
  for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    indices.push_back(std::stoi(std::string(word)));
  }
  return indices;
}

bool HasDynamic(const TfLiteContext& context, const TfLiteIntArray* tensors) {
  for (const int index : gearbox::AsSpan(tensors)) {
    if (context.tensors[index].allocation_type == kTfLiteDynamic) return true;
  }
  return false;
}

TfLiteStatus Prepare(TfLiteContext* context, TfLiteDelegate* delegate) {
  auto& options = static_cast<WritingDelegate*>(delegate->data_)->options;
  TfLiteIntArray* plan = nullptr;
  TF_LITE_ENSURE_STATUS(context->GetExecutionPlan(context, &plan));
  bool prepares = options.count("prepare") > 0;
  // A kernel counts on the tensors that it adds not moving the others. LiteRT's array doubles when
  // it is full, so these two calls leave room for 16 a node.
  TF_LITE_ENSURE_STATUS(context->AddTensors(
      context, 16 * plan->size + static_cast<int>(context->tensors_size) + 256, nullptr));
  TF_LITE_ENSURE_STATUS(context->AddTensors(context, 1, nullptr));
  std::vector<gearbox::NodeToWrite> nodes;
  for (const int index : gearbox::AsSpan(plan)) {
    TfLiteNode* node = nullptr;
    TfLiteRegistration* registration = nullptr;
    TF_LITE_ENSURE_STATUS(context->GetNodeAndRegistration(context, index, &node, &registration));
    nodes.push_back({node, registration});
    if (prepares && registration->prepare != nullptr) {
      prepares =
          registration->prepare(context, node) == kTfLiteOk && !HasDynamic(*context, node->outputs);
    }
  }
  const absl::StatusOr<std::string> model =
      gearbox::WriteModel(*context, nodes, Indices(options["inputs"]), Indices(options["outputs"]));
  if (!model.ok()) {
    TF_LITE_KERNEL_LOG(context, "writer: %s", std::string(model.status().message()).c_str());
    return kTfLiteError;
  }
  std::ofstream(options["path"], std::ios::binary) << *model;
  return kTfLiteOk;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): LiteRT looks for these names.
extern "C" TfLiteDelegate* tflite_plugin_create_delegate(char** keys, char** values, size_t count,
                                                         void (* /*report*/)(const char*)) {
  auto* writing = new WritingDelegate;
  for (size_t index = 0; index < count; ++index) writing->options[keys[index]] = values[index];
  writing->delegate.data_ = writing;
  writing->delegate.Prepare = Prepare;
  writing->delegate.flags = kTfLiteDelegateFlagsAllowDynamicTensors;
  return &writing->delegate;
}

extern "C" void tflite_plugin_destroy_delegate(TfLiteDelegate* delegate) {
  delete static_cast<WritingDelegate*>(delegate->data_);
}
// NOLINTEND(readability-identifier-naming)
