#include "delegates/graph/rewrites/views.h"

#include <algorithm>
#include <vector>

#include "delegates/graph/rewrites/rules.h"

namespace gearbox::graph {

bool IsView(const Node* node) {
  return IsReshape(node) || IsTranspose(node) || IsSlice(node) ||
         (node != nullptr && node->code() == kTfLiteBuiltinBroadcastTo);
}

std::optional<Placement> PlaceInput(const Chain& chain, Value source, const Shape& shape) {
  StridedView view(source.elements());
  for (auto node = chain.rbegin(); node != chain.rend(); ++node) {
    if (IsView(*node) && !view.Apply(**node)) return std::nullopt;
  }
  const std::optional<Shape> strides = view.Strides(shape);
  if (!strides) return std::nullopt;
  return Placement{*strides, view.offset()};
}

Chain PlaceOutput(const Editor& editor, const Node& producer, const Shape& shape,
                  bool needs_dense_rows, Shape& strides) {
  Chain chain;
  for (int tensor = OutputOf(producer); editor.IsPrivate(tensor) && chain.size() < kLongestChain;) {
    Node* reader = editor.Readers(tensor)[0];
    if (!IsReshape(reader) && !IsTranspose(reader)) break;
    chain.push_back(reader);
    tensor = OutputOf(*reader);
  }
  for (;; chain.pop_back()) {
    StridedView view(shape.elements());
    const auto undo = [&view](const Node* node) {
      if (node->code() != kTfLiteBuiltinTranspose) return true;
      const std::vector<int64_t> order = OrderOf(*node);
      std::vector<int64_t> inverse(order.size());
      for (size_t axis = 0; axis < order.size(); ++axis) {
        inverse[order[axis]] = static_cast<int64_t>(axis);
      }
      return view.Transpose(node->output().shape(), inverse);
    };
    if (!std::all_of(chain.rbegin(), chain.rend(), undo)) continue;
    const std::optional<Shape> found = view.Strides(shape);
    if (found && (!needs_dense_rows || found->last() <= 1)) {
      strides = *found;
      return chain;
    }
  }
}

}  // namespace gearbox::graph
