#include "runtime/subgraph.h"

#include "runtime/core/subgraph.h"

namespace tflite {
namespace {

gearbox::core::Subgraph& Whole(const Subgraph* base) {
  return *static_cast<gearbox::core::Subgraph*>(const_cast<Subgraph*>(base));
}

}  // namespace

const std::string& Subgraph::GetName() const { return Whole(this).name(); }

const std::vector<int>& Subgraph::inputs() const { return Whole(this).graph().inputs; }

const std::vector<int>& Subgraph::outputs() const { return Whole(this).graph().outputs; }

const std::vector<int>& Subgraph::variables() const { return Whole(this).graph().variables; }

size_t Subgraph::tensors_size() const { return Whole(this).tensors().size(); }

TfLiteTensor* Subgraph::tensor(int tensor_index) const {
  gearbox::core::TensorTable& tensors = Whole(this).tensors();
  return tensors.contains(tensor_index) ? &tensors[tensor_index] : nullptr;
}

size_t Subgraph::nodes_size() const { return Whole(this).graph().nodes.size(); }

const std::vector<int>& Subgraph::execution_plan() const { return Whole(this).graph().plan; }

const std::pair<TfLiteNode, TfLiteRegistration>* Subgraph::node_and_registration(
    int node_index) const {
  if (static_cast<size_t>(node_index) >= nodes_size()) return nullptr;
  return &Whole(this).graph().nodes[node_index];
}

TfLiteContext* Subgraph::context() const { return Whole(this).context(); }

}  // namespace tflite
