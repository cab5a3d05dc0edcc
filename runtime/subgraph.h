#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "runtime/c/common.h"

namespace tflite {
inline namespace gearbox_abi {

// One subgraph of an Interpreter, to look at. It belongs to the interpreter, and its methods behave
// as their namesakes there.
class Subgraph {
 public:
  Subgraph(const Subgraph&) = delete;
  Subgraph& operator=(const Subgraph&) = delete;

  const std::string& GetName() const;
  const std::vector<int>& inputs() const;
  const std::vector<int>& outputs() const;
  const std::vector<int>& variables() const;
  size_t tensors_size() const;
  TfLiteTensor* tensor(int tensor_index) const;
  size_t nodes_size() const;
  const std::vector<int>& execution_plan() const;
  const std::pair<TfLiteNode, TfLiteRegistration>* node_and_registration(int node_index) const;
  TfLiteContext* context() const;

 protected:
  // Each one is the base of a gearbox::core::Subgraph.
  Subgraph() = default;
  ~Subgraph() = default;
};

}  // namespace gearbox_abi
}  // namespace tflite
