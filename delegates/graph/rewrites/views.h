// Runs of nodes that only arrange elements, which a fused node can replace with strides.

#pragma once

#include <optional>

#include "absl/container/inlined_vector.h"
#include "delegates/graph/rewrites/editor.h"
#include "delegates/graph/strided_view.h"

namespace gearbox::graph {

inline constexpr size_t kLongestChain = 10;

using Chain = absl::InlinedVector<Node*, kLongestChain>;

// A reshape, a transposition, a slice or a broadcast. False for null.
bool IsView(const Node* node);

// The strides and the offset, in `source`, of the result of `chain` taken in `shape`. Each node of
// the chain reads the next, and the last reads `source`.
struct Placement {
  Shape strides;
  int64_t offset;
};
std::optional<Placement> PlaceInput(const Chain& chain, Value source, const Shape& shape);

// The reshapes and transpositions after `producer` that strides can describe, in order. `strides`
// then places the producer's result, taken in `shape`, in the output of the last of them.
Chain PlaceOutput(const Editor& editor, const Node& producer, const Shape& shape,
                  bool needs_dense_rows, Shape& strides);

}  // namespace gearbox::graph
