// Products and convolutions of float16 tensors are computed in float32, between casts. Their
// weights stay as the model stores them until a back end reads them.

#include <utility>
#include <vector>

#include "delegates/graph/op_requirements.h"
#include "delegates/graph/rewrites/rules.h"

namespace gearbox::graph {

void WidenHalfProduct(Editor& editor, Node& node) {
  if (!IsHalfProduct(node)) return;
  std::vector<int> inputs = node.input_indices();
  for (int& input : inputs) {
    const Value value = editor.value(input);
    if (!value.present() || value.type() != kTfLiteFloat16) continue;
    if (value.is_constant()) {
      input = editor.Widened(input);
      continue;
    }
    const int narrow = std::exchange(input, editor.NewFloats(value.shape()));
    editor.Insert(kTfLiteBuiltinCast, {narrow}, input);
  }
  const int result = editor.NewFloats(node.output().shape());
  editor.Insert(node, std::move(inputs), result);
  editor.Become(node, kTfLiteBuiltinCast, {result});
}

}  // namespace gearbox::graph
