#include "delegates/cpu/stages/lookup.h"

#include <cstring>

#include "base/status_macros.h"
#include "delegates/graph/op_requirements.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::cpu {
namespace {

graph::Value IndicesOf(const graph::Node& node) {
  return node.input(node.code() == kTfLiteBuiltinGather ? 1 : 0);
}

class Lookup : public Stage {
 public:
  Lookup(const graph::Node& node, Operands& operands)
      : node_(node),
        count_(IndicesOf(node).elements()),
        indices_(operands.Read(IndicesOf(node))),
        output_(operands.Write(node.output())) {
    name = "Lookup";
  }

  absl::Status Run(int /*task*/, bool /*resumes*/, char* /*scratch*/) override {
    const graph::Value table = graph::MainOperand(node_);
    const int64_t width = table.elements() / table.dim(0);
    for (int64_t at = 0; at < count_; ++at) {
      int32_t row;
      std::memcpy(&row, indices_->data + at * sizeof(row), sizeof(row));
      if (row < 0 || row >= table.dim(0)) {
        return Invalid("the index ", row, " is outside a table of ", table.dim(0), " rows");
      }
      table.DequantizePart(row * width, width,
                           reinterpret_cast<float*>(output_->data) + at * width);
    }
    return absl::OkStatus();
  }

 private:
  const graph::Node& node_;
  int64_t count_;
  const Buffer* indices_;
  const Buffer* output_;
};

}  // namespace

bool LooksUpQuantizedRows(const graph::Node& node) {
  const bool gathers_rows = node.code() == kTfLiteBuiltinGather &&
                            node.options<TfLiteGatherParams>().axis == 0 &&
                            node.options<TfLiteGatherParams>().batch_dims == 0;
  if (!gathers_rows && node.code() != kTfLiteBuiltinEmbeddingLookup) return false;
  const graph::Value table = graph::MainOperand(node);
  return table.type() == kTfLiteFloat32 && table.source().present() &&
         !table.source().is_sparse() && table.source().type() != kTfLiteFloat32 &&
         table.rank() > 0 && table.elements() > 0 && IndicesOf(node).type() == kTfLiteInt32 &&
         node.output().type() == kTfLiteFloat32;
}

std::unique_ptr<Stage> MakeLookup(const graph::Node& node, Operands& operands) {
  return std::make_unique<Lookup>(node, operands);
}

}  // namespace gearbox::cpu
