#include "acceleration/running/model_facts.h"

#include "base/fingerprint.h"
#include "runtime/c/views/op_name.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox {

ModelFacts DescribeModel(const tflite::FlatBufferModel& model, const tflite::Interpreter& built) {
  ModelFacts facts = {Fingerprint(model.bytes())};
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

}  // namespace gearbox
