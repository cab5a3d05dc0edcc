#include "acceleration/execution/model_interface.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "configuration/policy_tables.h"
#include "schema/model_generated.h"

namespace gearbox {
namespace {

// Each input and output in words, by its place. The file is verified, but its indices are not.
using Interface = std::map<std::string, std::string>;

std::string Describe(const tflite::Model& model, uint32_t subgraph, uint32_t index) {
  if (subgraph >= All(model.subgraphs()).size()) return "";
  const auto& tensors = All(model.subgraphs()->Get(subgraph)->tensors());
  if (index >= tensors.size()) return "";
  const tflite::Tensor& tensor = *tensors[index];
  std::string text = absl::StrCat(tflite::EnumNameTensorType(tensor.type()), " [");
  const auto& declared = All(tensor.shape_signature());
  for (size_t axis = 0; axis < All(tensor.shape()).size(); ++axis) {
    absl::StrAppend(&text, axis > 0 ? ", " : "", tensor.shape()->Get(axis),
                    axis < declared.size() && declared[axis] < 0 ? " (free)" : "");
  }
  text += ']';
  const tflite::QuantizationParameters* quantization = tensor.quantization();
  if (quantization == nullptr || All(quantization->scale()).size() == 0 ||
      tensor.type() == tflite::TensorType_FLOAT32) {
    return text;
  }
  for (const float scale : *quantization->scale())
    absl::StrAppendFormat(&text, " scale %.9g", scale);
  for (const int64_t zero : All(quantization->zero_point())) absl::StrAppend(&text, " zero ", zero);
  return text;
}

void AddPorts(const tflite::Model& model, bool inputs, Interface& ports) {
  const char* kind = inputs ? "input " : "output ";
  std::map<uint32_t, absl::string_view> names;  // Of the primary subgraph's tensors.
  for (const tflite::SignatureDef* signature : All(model.signature_defs())) {
    for (const auto* port : All(inputs ? signature->inputs() : signature->outputs())) {
      ports[absl::StrCat(kind, "'", View(port->name()), "' of signature '",
                         View(signature->signature_key()), "'")] =
          Describe(model, signature->subgraph_index(), port->tensor_index());
      if (signature->subgraph_index() == 0) names.emplace(port->tensor_index(), View(port->name()));
    }
  }
  if (All(model.subgraphs()).size() == 0) return;
  const tflite::SubGraph& primary = *model.subgraphs()->Get(0);
  int position = 0;
  for (const uint32_t index : All(inputs ? primary.inputs() : primary.outputs())) {
    if (index < All(primary.tensors()).size()) {
      names.emplace(index, View(primary.tensors()->Get(index)->name()));
    }
    ports[absl::StrCat(kind, position++)] =
        absl::StrCat("'", names[index], "' ", Describe(model, 0, index));
  }
}

Interface InterfaceOf(const tflite::FlatBufferModel& model) {
  Interface ports;
  for (const bool inputs : {true, false}) AddPorts(*model.GetModel(), inputs, ports);
  return ports;
}

}  // namespace

absl::Status CheckSameInterface(const tflite::FlatBufferModel& variant,
                                const tflite::FlatBufferModel& original) {
  Interface found = InterfaceOf(variant);
  for (const auto& [place, wanted] : InterfaceOf(original)) {
    const auto port = found.extract(place);
    if (port.empty()) return Invalid("it lacks the model's ", place);
    if (port.mapped() != wanted) {
      return Invalid(place, " is ", port.mapped(), ", where the model has ", wanted);
    }
  }
  if (found.empty()) return absl::OkStatus();
  return Invalid("the model lacks its ", found.begin()->first);
}

}  // namespace gearbox
