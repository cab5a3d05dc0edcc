#include "runtime/signature_runner.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "runtime/core/program.h"

namespace tflite {

SignatureRunner::SignatureRunner(std::string key, gearbox::core::Subgraph& subgraph,
                                 TensorsByName inputs, TensorsByName outputs)
    : key_(std::move(key)),
      subgraph_(subgraph),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)) {
  for (const auto& [name, index] : inputs_) input_names_.push_back(name.c_str());
  for (const auto& [name, index] : outputs_) output_names_.push_back(name.c_str());
}

int SignatureRunner::Find(const TensorsByName& tensors, const char* name) const {
  if (name == nullptr) name = "";
  if (const auto found = tensors.find(name); found != tensors.end()) {
    return static_cast<int>(found->second);
  }
  const bool is_input = &tensors == &inputs_;
  subgraph_.program().Report(
      gearbox::Invalid("signature '", key_, "' has no ", is_input ? "input" : "output", " '", name,
                       "', only: ", absl::StrJoin(is_input ? input_names_ : output_names_, ", ")));
  return -1;
}

TfLiteTensor* SignatureRunner::input_tensor(const char* name) {
  const int index = Find(inputs_, name);
  return index < 0 ? nullptr : &subgraph_.tensors()[index];
}

const TfLiteTensor* SignatureRunner::output_tensor(const char* name) const {
  const int index = Find(outputs_, name);
  return index < 0 ? nullptr : &subgraph_.tensors()[index];
}

TfLiteStatus SignatureRunner::ResizeInputTensor(const char* name, const std::vector<int>& dims) {
  const int index = Find(inputs_, name);
  return index < 0 ? kTfLiteError : subgraph_.program().Report(subgraph_.ResizeInput(index, dims));
}

TfLiteStatus SignatureRunner::ResizeInputTensorStrict(const char* name,
                                                      const std::vector<int>& dims) {
  const int index = Find(inputs_, name);
  if (index < 0) return kTfLiteError;
  return subgraph_.program().Report(subgraph_.ResizeInputStrict(index, dims));
}

TfLiteStatus SignatureRunner::AllocateTensors() {
  return subgraph_.program().Report(subgraph_.program().AllocateTensors(subgraph_));
}

TfLiteStatus SignatureRunner::Invoke() {
  return subgraph_.program().Report(subgraph_.program().Invoke(subgraph_));
}

TfLiteStatus SignatureRunner::Cancel() {
  subgraph_.program().Cancel();
  return kTfLiteOk;
}

}  // namespace tflite
