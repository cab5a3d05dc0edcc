#include "acceleration/entry_point.h"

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

}  // namespace

absl::StatusOr<EntryPoint> FindEntryPoint(const tflite::Interpreter& interpreter,
                                          const std::string& signature) {
  if (signature.empty()) {
    return EntryPoint{"", 0, Ports(interpreter, interpreter.inputs()),
                      Ports(interpreter, interpreter.outputs())};
  }
  const char* key = signature.c_str();
  if (const int index = interpreter.GetSubgraphIndexFromSignature(key); index >= 0) {
    return EntryPoint{signature, index, Ports(interpreter.signature_inputs(key)),
                      Ports(interpreter.signature_outputs(key))};
  }
  std::string known;
  for (const std::string* other : interpreter.signature_keys()) {
    absl::StrAppend(&known, known.empty() ? "'" : ", '", *other, "'");
  }
  return Invalid("the model has no signature '", signature, "'; it has ",
                 known.empty() ? "none" : known);
}

}  // namespace gearbox
