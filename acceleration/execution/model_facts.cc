#include "acceleration/execution/model_facts.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/fingerprint.h"
#include "base/mapped_file.h"
#include "runtime/c/views/op_name.h"
#include "runtime/c/views/tensor_view.h"
#include "schema/model_generated.h"

namespace gearbox {

std::string FileFingerprint(const tflite::FlatBufferModel& model) {
  return Fingerprint(model.bytes(), MappedFile::Release);
}

ModelFacts DescribeModel(const tflite::FlatBufferModel& model, const tflite::Interpreter& built) {
  ModelFacts facts = {FileFingerprint(model)};
  for (int subgraph = 0; subgraph < static_cast<int>(built.subgraphs_size()); ++subgraph) {
    for (int index = 0; const auto* node = built.node_and_registration(subgraph, index); ++index) {
      if (node->first.delegate != nullptr) break;
      facts.ops.insert(OpName(node->second));
      for (const int output : AsSpan(node->first.outputs)) {
        const TensorView tensor(built.tensor(subgraph, output));
        facts.quantized |= tensor.type() != kTfLiteFloat32 && tensor.scale() > 0;
      }
    }
  }
  return facts;
}

std::string StructureFingerprint(const tflite::FlatBufferModel& model) {
  const auto each = [](const auto* list, const auto& visit) {
    for (size_t i = 0; i < flatbuffers::VectorLength(list); ++i) visit(list->Get(i));
  };
  const auto* codes = model.GetModel()->operator_codes();
  std::string text;
  each(model.GetModel()->subgraphs(), [&](const tflite::SubGraph* subgraph) {
    // By use and not by index, since converters number and share constants by their values.
    const auto add_tensor = [&](uint32_t index) {
      text += ' ';
      if (index >= flatbuffers::VectorLength(subgraph->tensors())) return;
      const tflite::Tensor& tensor = *subgraph->tensors()->Get(index);
      absl::StrAppend(&text, tensor.type());
      each(tensor.shape(), [&](int dim) { absl::StrAppend(&text, ",", dim); });
    };
    each(subgraph->inputs(), add_tensor);
    each(subgraph->operators(), [&](const tflite::Operator* op) {
      if (op->opcode_index() >= flatbuffers::VectorLength(codes)) return;
      const tflite::OperatorCode& code = *codes->Get(op->opcode_index());
      absl::StrAppend(&text, "\n",
                      std::max<int>(code.builtin_code(), code.deprecated_builtin_code()),
                      flatbuffers::GetStringView(code.custom_code()));
      each(op->inputs(), add_tensor);
      each(op->outputs(), add_tensor);
    });
    each(subgraph->outputs(), add_tensor);
  });
  return Fingerprint(text);
}

}  // namespace gearbox
