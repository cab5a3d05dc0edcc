#include "acceleration/execution/entry_point.h"

#include "base/status_macros.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox {
namespace {

std::vector<Port> Ports(const tflite::Interpreter& interpreter, const std::vector<int>& indices) {
  std::vector<Port> ports;
  for (const int index : indices) {
    const TensorView tensor(interpreter.tensor(index));
    if (tensor.present()) ports.push_back({std::string(tensor.name()), index});
  }
  return ports;
}

std::vector<Port> Ports(const std::map<std::string, uint32_t>& tensors) {
  std::vector<Port> ports;
  ports.reserve(tensors.size());
  for (const auto& [name, index] : tensors) ports.push_back({name, static_cast<int>(index)});
  return ports;
}

using SignatureNames =
    const std::map<std::string, uint32_t>& (tflite::Interpreter::*)(const char*) const;

std::map<std::string, size_t, std::less<>> Positions(const tflite::Interpreter& interpreter,
                                                     int subgraph, const std::vector<Port>& ports,
                                                     SignatureNames names_in) {
  std::map<std::string, size_t, std::less<>> positions;
  std::map<int, size_t> by_tensor;
  for (size_t i = 0; i < ports.size(); ++i) positions.emplace(ports[i].name, i);
  for (size_t i = 0; i < ports.size(); ++i) {
    positions.emplace(TensorView(interpreter.tensor(subgraph, ports[i].tensor_index)).name(), i);
    by_tensor.emplace(ports[i].tensor_index, i);
  }
  for (const std::string* key : interpreter.signature_keys()) {
    if (interpreter.GetSubgraphIndexFromSignature(key->c_str()) != subgraph) continue;
    for (const auto& [name, index] : (interpreter.*names_in)(key->c_str())) {
      const auto port = by_tensor.find(static_cast<int>(index));
      if (port != by_tensor.end()) positions.emplace(name, port->second);
    }
  }
  return positions;
}

EntryPoint WithPositions(const tflite::Interpreter& interpreter, EntryPoint entry) {
  entry.input_positions = Positions(interpreter, entry.subgraph_index, entry.inputs,
                                    &tflite::Interpreter::signature_inputs);
  entry.output_positions = Positions(interpreter, entry.subgraph_index, entry.outputs,
                                     &tflite::Interpreter::signature_outputs);
  return entry;
}

}  // namespace

absl::StatusOr<EntryPoint> FindEntryPoint(const tflite::Interpreter& interpreter,
                                          const std::string& signature) {
  if (signature.empty()) {
    return WithPositions(interpreter, {"", 0, Ports(interpreter, interpreter.inputs()),
                                       Ports(interpreter, interpreter.outputs())});
  }
  const char* key = signature.c_str();
  if (const int index = interpreter.GetSubgraphIndexFromSignature(key); index >= 0) {
    return WithPositions(interpreter, {signature, index, Ports(interpreter.signature_inputs(key)),
                                       Ports(interpreter.signature_outputs(key))});
  }
  std::string known;
  for (const std::string* other : interpreter.signature_keys()) {
    absl::StrAppend(&known, known.empty() ? "'" : ", '", *other, "'");
  }
  return Invalid("the model has no signature '", signature, "'; it has ",
                 known.empty() ? "none" : known);
}

}  // namespace gearbox
