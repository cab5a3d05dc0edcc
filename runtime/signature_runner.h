#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/c/common.h"

namespace gearbox::core {
class Subgraph;
}

namespace tflite {
inline namespace gearbox_abi {

// One named entry point of a model, with tensors by name. It belongs to its Interpreter, and its
// methods behave as their namesakes there.
class SignatureRunner {
 public:
  SignatureRunner(const SignatureRunner&) = delete;
  SignatureRunner& operator=(const SignatureRunner&) = delete;

  const std::string& signature_key() const { return key_; }
  size_t input_size() const { return inputs_.size(); }
  size_t output_size() const { return outputs_.size(); }
  // In alphabetical order.
  const std::vector<const char*>& input_names() const { return input_names_; }
  const std::vector<const char*>& output_names() const { return output_names_; }

  // Null, after a report, for an unknown name.
  TfLiteTensor* input_tensor(const char* name);
  const TfLiteTensor* output_tensor(const char* name) const;

  TfLiteStatus ResizeInputTensor(const char* name, const std::vector<int>& dims);
  TfLiteStatus ResizeInputTensorStrict(const char* name, const std::vector<int>& dims);
  TfLiteStatus AllocateTensors();
  TfLiteStatus Invoke();
  TfLiteStatus Cancel();

 private:
  friend class Interpreter;
  using TensorsByName = std::map<std::string, uint32_t>;

  SignatureRunner(std::string key, gearbox::core::Subgraph& subgraph, TensorsByName inputs,
                  TensorsByName outputs);
  // -1, after a report, for an unknown name.
  int Find(const TensorsByName& tensors, const char* name) const;

  std::string key_;
  gearbox::core::Subgraph& subgraph_;
  TensorsByName inputs_;
  TensorsByName outputs_;
  std::vector<const char*> input_names_;
  std::vector<const char*> output_names_;
};

}  // namespace gearbox_abi
}  // namespace tflite
